from dataclasses import replace
from itertools import product

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.chaining.chain import Chain, Decision
from policies.chaining.exact import Exact
from policies.chaining.instances import from_networkx, random_problem
from policies.chaining.least_loaded import LeastLoaded
from policies.chaining.problem import Problem
from policies.chaining.search import Search
from policies.chaining.taca import Taca
from skyslice.errors import InputError

seeds = st.integers(0, 10**6)


def running(problem, place, migration_s):
    pairs = zip(problem.chains, problem.nodes(place), strict=True)
    return Problem(problem.substrate, [replace(c, current=n) for c, n in pairs], migration_s)


@given(seed=seeds, load=st.floats(0.1, 0.9), migration_s=st.sampled_from([0, 3e-4]))
def test_exact_equals_trying_everything(abilene, seed, load, migration_s):
    rng = np.random.default_rng(seed)
    problem = running(
        random_problem(abilene, 2, 3, rng, load), rng.integers(3, size=6), migration_s
    )
    least = min(problem.cost(np.array(place)) for place in product(range(3), repeat=6))
    assert problem.cost(Exact().place(problem).place) == pytest.approx(least)


def test_exact_refuses_a_large_problem(abilene):
    with pytest.raises(InputError, match='use the placer "search"'):
        Exact(branches=1000).place(random_problem(abilene, 8, 6, np.random.default_rng(1)))


def test_search_is_near_the_optimum_and_fits_if_anything_does(abilene):
    """Annealing promises nothing for one problem, so its gaps are judged together."""
    rng, gaps = np.random.default_rng(0), []
    for migration_s in (0, 3e-4) * 75:
        fresh = random_problem(abilene, 3, 4, rng, rng.uniform(0.1, 0.9))
        problem = running(fresh, rng.integers(4, size=9), migration_s)
        best, found = Exact().place(problem), Search().place(problem)
        if problem.fits(best):
            assert problem.fits(found)
            gaps.append(problem.cost(found.place) / problem.cost(best.place) - 1)
    assert min(gaps) > -1e-9
    assert np.median(gaps) < 1e-9
    assert np.quantile(gaps, 0.95) < 0.03
    assert np.mean(gaps) < 0.003


@pytest.mark.parametrize("placer", [Search, Exact, LeastLoaded])
def test_functions_move_only_if_that_pays_for_the_migration(abilene, placer):
    problem = random_problem(abilene, 3, 4, np.random.default_rng(2), load=0.2)
    poor = np.arange(9) % 4
    assert (placer().place(running(problem, poor, 1.0)).place == poor).all()
    assert problem.cost(placer().place(running(problem, poor, 0.0)).place) < problem.cost(poor)


def test_least_loaded_balances_the_cpus(abilene):
    problem = random_problem(abilene, 20, 5, np.random.default_rng(3))
    load_hz = np.bincount(LeastLoaded().place(problem).place, problem.tables.demand)
    assert np.ptp(load_hz) <= problem.tables.demand.max()


def test_taca_learns_and_transfer_gives_it_a_start(abilene):
    rng = np.random.default_rng(4)
    rows = []
    for _ in range(21):
        problem = random_problem(abilene, 3, 4, rng)
        source = Taca(problem.at_rates(problem.tables.rate_pps / 1.5), rng)
        source.learn(8000)
        row = []
        for learner in (Taca(problem, rng), Taca(problem, rng, source.policy)):
            row += [np.median(learner.learn(8000)[:200]), problem.delay_s(learner.decide())]
        rows.append(np.array(row) / problem.delay_s(Exact().place(problem)))
    scratch_start, scratch_end, transfer_start, transfer_end = np.median(rows, axis=0)
    assert transfer_start < 1.5 < scratch_start
    assert 1 <= scratch_end < 1.25
    assert 1 <= transfer_end < 1.15


def test_taca_learns_shares_too():
    """One host and short links, so that the delay is all in how its CPU is shared."""
    network = nx.Graph()
    network.add_edges_from(["ab", "bc"], delay_s=1e-4, rate_bps=1e9)
    uneven = Chain("x", "a", "c", 1000, 12_000, (50.0, 50.0, 3000.0))
    problem = from_networkx(network, {"b": 6e6}, [uneven])
    learner = Taca(problem, np.random.default_rng(5))
    best_s = problem.delay_s(Decision(learner.decide().place))
    assert problem.delay_s(learner.decide()) > 1.5 * best_s
    learner.learn(5000)
    assert problem.delay_s(learner.decide()) < 1.05 * best_s


def test_taca_repeats_under_a_seed_and_checks_its_source(abilene):
    problem = random_problem(abilene, 3, 4, np.random.default_rng(6))
    one, other = (Taca(problem, np.random.default_rng(1)) for _ in range(2))
    assert one.learn(300).tolist() == [*other.learn(130), *other.learn(170)]
    with pytest.raises(InputError, match="other lengths"):
        Taca(problem, np.random.default_rng(1), one.policy[1:])
