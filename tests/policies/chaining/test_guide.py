import numpy as np
import pytest

from benchmarks.chaining.orbit import fly, random_network
from policies.chaining.chain import Decision
from policies.chaining.guide import GREEDY, guided_place
from policies.chaining.guide_training import flown, guided_cost_s, train_guide
from policies.chaining.taca_placer import new_learner
from policies.chaining.weights import SHIPPED, Source, load_weights, save_weights
from skyslice.errors import InputError


@pytest.fixture(scope="module")
def problems():
    return list(flown(random_network("default", 20, seed=7), range(0, 80, 5)))


def test_the_learner_starts_from_the_guides_placement_with_the_best_shares(problems):
    source = load_weights(SHIPPED, ())
    for problem in problems[:4]:
        decision = new_learner(problem, source, np.random.default_rng(0)).decide()
        assert decision.place.tolist() == guided_place(problem, source.guide).tolist()
        assert problem.delay_s(decision) == pytest.approx(problem.delay_s(Decision(decision.place)))


def test_training_finds_a_guide_that_beats_greed_at_other_moments(problems):
    guide = train_guide(problems[::2], generations=12, seed=0)
    trained, greedy = ([guided_cost_s(p, each) for p in problems[1::2]] for each in (guide, GREEDY))
    assert np.mean(trained) < 0.99 * np.mean(greedy)


def test_the_shipped_guide_is_near_the_search_in_orbit():
    guided, searched = (
        fly(random_network("default", 20, seed=8, placer=name), 8) for name in ("taca", "search")
    )
    assert guided.fallbacks == 0
    assert np.mean(guided.delay_s) < 1.05 * np.mean(searched.delay_s)


@pytest.mark.parametrize("guide", [GREEDY[1:], GREEDY * np.nan])
def test_a_damaged_guide_is_refused(tmp_path, guide):
    save_weights(tmp_path / "guide", Source(guide, {}), {})
    with pytest.raises(InputError, match="its guide is not 9 numbers"):
        load_weights(tmp_path / "guide", ())
