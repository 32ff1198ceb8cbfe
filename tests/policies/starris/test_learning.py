import gymnasium
import numpy as np
import pytest
import safetensors.numpy
from gymnasium.utils.env_checker import check_env

from policies.starris import REGISTRY, Answer, Rules
from policies.starris.env import Batch
from policies.starris.scene import Scene
from policies.starris.training import (
    Hyperparameters,
    actor_layers,
    learn,
    make_agent,
    mean_sum_rate,
)
from policies.starris.weights import load_weights, save_weights
from skyslice.errors import InputError
from skyslice.scenario.cells import SurfaceSettings

SMALL = Hyperparameters(rollout=512, minibatch=128)


def unseen(design="aligned", **settings):
    scene = Scene(SurfaceSettings(**settings))
    return scene, Batch(scene, design, np.random.default_rng(9), 50)


def score(policy, batch):
    draws = [batch.channels[index] for index in range(50)]
    return np.mean([policy.configure(each, Rules()).rates(each).sum() for each in draws])


@pytest.mark.parametrize("design", ["raw", "aligned"])
def test_the_environment_passes_the_checker(design):
    check_env(gymnasium.make("skyslice/StarRis-v0", design=design, elements=9).unwrapped)


def test_the_reward_is_the_sum_rate_unless_a_user_is_short():
    # Element 0 transmits at 90°, element 1 reflects at −90°, and the powers are equal.
    action = np.array([1, -1, 0, -0.5, 0.5, 0, 0, 0, 0, 0], np.float32)
    answer = Answer(np.array([1j, 0]), np.array([0, -1j]), np.full(4, 0.25))
    for min_rate in (0, 20):
        env = gymnasium.make("skyslice/StarRis-v0", elements=2, min_rate=min_rate)
        env.reset(seed=1)
        expected = -1 if min_rate else answer.rates(env.unwrapped.channels).sum()
        assert env.step(action)[1:3] == (pytest.approx(expected), True)


def test_training_learns_and_the_saved_network_acts_as_the_agent_does(tmp_path):
    scene, batch = unseen(elements=16)
    agent = make_agent(scene, "aligned", 0, SMALL)
    before = mean_sum_rate(agent, batch)
    assert learn(agent, 8000, lambda done: None)
    after, best = mean_sum_rate(agent, batch), score(REGISTRY.create("optimiser"), batch)
    assert after - before > 0.4 * (best - before)
    save_weights(tmp_path / "w", actor_layers(agent), {})
    assert score(REGISTRY.create("ppo", weights=tmp_path / "w"), batch) == pytest.approx(after)


def test_training_repeats_under_a_seed():
    scene, batch = unseen("raw", elements=4)

    def trained(seed):
        agent = make_agent(scene, "raw", seed, SMALL)
        learn(agent, 512, lambda done: None)
        return mean_sum_rate(agent, batch)

    assert trained(1) == trained(1) != trained(2)


def test_divergence_is_reported():
    agent = make_agent(unseen(elements=4)[0], "aligned", 0, Hyperparameters(learning_rate=1e30))
    assert not learn(agent, 4096, lambda done: None)


@pytest.mark.parametrize(
    ("settings", "least"),
    [({}, 0.99), ({"elements": 200, "antennas": 1}, 0.98), ({"indoors": 5, "outdoors": 0}, 0.9)],
)
def test_the_shipped_weights_serve_any_scene(settings, least):
    batch = unseen(**settings)[1]
    assert score(REGISTRY.create("ppo"), batch) > least * score(REGISTRY.create("optimiser"), batch)


def test_other_files_are_not_taken_for_weights(tmp_path):
    safetensors.numpy.save_file({"a": np.ones(1)}, tmp_path / "other")
    with pytest.raises(InputError, match="its format is None"):
        load_weights(tmp_path / "other")
    layers = load_weights(None)
    layers[1][0][0, 0] = np.nan
    save_weights(tmp_path / "broken", layers, {})
    with pytest.raises(InputError, match="holds NaN"):
        load_weights(tmp_path / "broken")
