from collections import defaultdict
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from gymnasium import make
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from policies.chaining.chain import Chain, Decision
from policies.chaining.instances import from_networkx, random_problem
from policies.chaining.queues import advance, empty_queues
from policies.chaining.search import Search
from skyslice.errors import InputError


def line(*chains, cpu_hz=4e6, **options):
    network = nx.Graph()
    network.add_edges_from(["ab", "bc"], delay_s=0.01, rate_bps=3e6)
    return from_networkx(network, {"b": cpu_hz}, chains, **options)


def test_one_chain_is_a_row_of_mm1_queues():
    problem = line(Chain("x", "a", "c", 1000, 1000, (2000,)), fronthaul_bps=5e6)
    (delay,) = problem.explain(problem.decide([[1]]))
    assert delay.processing_s == pytest.approx([1 / (2000 - 1000)])
    assert [leg.link_s for leg in delay.legs] == pytest.approx([1 / (3000 - 1000)] * 2)
    assert [leg.fronthaul_s for leg in delay.legs] == pytest.approx([1 / (5000 - 1000), 0])
    assert [leg.path for leg in delay.legs] == [(3, 0, 1), (1, 2)]
    assert delay.total_s == pytest.approx(0.02 + 0.001 + 0.001 + 0.00025)


def test_cpu_shares_are_those_that_a_numerical_optimiser_finds():
    rates, cycles = np.array([300.0, 900, 100]), np.array([2000.0, 1000, 9000])
    problem = line(*(Chain("x", "a", "c", r, 8, (w,)) for r, w in zip(rates, cycles, strict=True)))
    best = minimize(
        lambda mhz: rates @ (1 / (1e6 * mhz / cycles - rates)),
        np.full(3, 4 / 3),
        bounds=[(1.01 * each / 1e6, 4) for each in rates * cycles],
        constraints={"type": "eq", "fun": lambda mhz: mhz.sum() - 4},
        tol=1e-12,
    )
    shares_hz = [delay.cpu_hz[0] for delay in problem.explain(problem.decide([[1]] * 3))]
    assert shares_hz == pytest.approx(1e6 * best.x, rel=1e-4)


@given(seed=st.integers(0, 10**6), duplex=st.booleans())
def test_delay_agrees_with_a_plain_sum_over_networkx_paths(abilene, seed, duplex):
    rng = np.random.default_rng(seed)
    problem = random_problem(abilene, 3, 4, rng, load=0.2, duplex=duplex)
    graph, decision = problem.substrate.graph, Decision(rng.integers(4, size=9))
    network = nx.Graph()
    network.add_weighted_edges_from(zip(*graph.links.T.tolist(), graph.delay_s, strict=True))
    users, total = defaultdict(list), 0.0
    for chain, nodes in zip(problem.chains, problem.nodes(decision.place), strict=True):
        for node, cycles in zip(nodes, chain.cycles, strict=True):
            users[node, problem.substrate.cpu_hz[0]].append(chain.rate_pps * cycles)
        for start, end in pairwise([chain.source, *nodes, chain.destination]):
            length_s, path = nx.single_source_dijkstra(network, start, end)
            total += chain.rate_pps * length_s
            for hop in pairwise(path):
                users[hop if duplex else frozenset(hop), 1e9].append(chain.rate_pps * 12_000)
    total += sum(np.sqrt(d).sum() ** 2 / (size - sum(d)) for (_, size), d in users.items())
    expected_s = total / sum(chain.rate_pps for chain in problem.chains)
    assert problem.delay_s(decision) == pytest.approx(expected_s)
    assert problem.cost(decision.place) == pytest.approx(expected_s)


def test_an_overloaded_queue_grows_by_the_excess():
    problem = line(Chain("x", "a", "c", 1000, 100, (5000,)))
    decision, queues, rng = problem.decide([[1]]), empty_queues(problem), np.random.default_rng(1)
    assert problem.delay_s(decision) == np.inf
    claims = problem.claims(decision)
    for _ in range(2000):
        advance(problem.tables, queues, decision.place, claims, problem.most_shares, rng)
    assert queues.backlog.sum() == pytest.approx((1000 - 800) * 20, rel=0.1)
    assert queues.delivered[0] == pytest.approx(8)


def test_a_slot_with_empty_queues_has_the_steady_delay(abilene):
    rng = np.random.default_rng(1)
    problem = random_problem(abilene, 3, 4, rng)
    decision = Decision(Search().place(problem).place, rng.uniform(1, 2, 24))
    state = problem.tables, empty_queues(problem), decision.place, decision.claims
    assert advance(*state, problem.most_shares, rng) == pytest.approx(problem.delay_s(decision))


def test_the_environment_passes_the_checker_and_conserves_packets():
    env = make("skyslice/Chaining-v0", slots=50)
    check_env(env.unwrapped, skip_render_check=True)
    env.reset(seed=1)
    env.action_space.seed(1)
    inside = 0
    for slot in range(50):
        observation, _, _, truncated, info = env.step(env.action_space.sample())
        inside += info["arrived_packets"] - info["delivered_packets"]
        assert info["queued_packets"] == pytest.approx(inside)
        assert observation in env.observation_space
        assert truncated == (slot == 49)
    with pytest.raises(ValueError, match="finite numbers"):
        env.step(np.zeros(3))


@pytest.mark.parametrize(
    ("chain", "cause"),
    [
        (Chain("x", "a", "z", 1, 1, (1,)), "no node 'z'"),
        (Chain("x", "a", "c", 0, 1, (1,)), "positive"),
        (Chain("x", "a", "c", 1, 1, ()), "with functions"),
    ],
)
def test_bad_chains_on_a_graph_are_refused(chain, cause):
    with pytest.raises(InputError, match=cause):
        line(chain)


def test_an_edge_needs_its_delay_and_rate():
    with pytest.raises(InputError, match="edge 0-1 needs a delay_s"):
        from_networkx(nx.path_graph(2), {0: 1}, [Chain("x", 0, 1, 1, 1, (1,))])
