import subprocess
import sys
from dataclasses import replace
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.routing.optimum import concurrent_flow_lp, peak_and_delay
from policies.routing import REGISTRY, RoutingError, check_routing, make_router
from policies.routing.fl_a2c.networks import initial_weights, save_arrays
from policies.routing.fl_a2c.router import FlA2c
from policies.routing.flows.solver import Flows
from policies.routing.packets.features import FEATURES
from policies.routing.shells import gravity, scaled
from skyslice.routes import Routing, WeightedPath
from tests.scenarios import without_model

DIAMOND = [(0, 1), (1, 3), (0, 2), (2, 3)]


def route(router, graph, demands, load=None):
    router = make_router(router) if isinstance(router, str) else router
    routing = router.route(
        graph, demands, np.zeros((len(graph.links), 2)) if load is None else load
    )
    check_routing(graph, demands, routing)
    return routing


@pytest.mark.parametrize("name", without_model(REGISTRY))
@given(seed=st.integers(0, 10**6), relays=st.booleans(), density=st.sampled_from([0, 0.2, 0.5]))
def test_every_pair_with_a_way_gets_valid_paths(
    name, make_graph, make_demands, seed, relays, density
):
    rng = np.random.default_rng(seed)
    links = [(a, b) for a in range(7) for b in range(a + 1, 10) if rng.random() < density]
    graph = make_graph(links, 7, rng.uniform(0.001, 0.02, len(links)), relays=relays, nodes=10)
    pairs = [(a, b) for a in range(5, 10) for b in range(5, 10)]
    demands = make_demands(*[(a, b, rng.choice([0, 1e5, 2e6])) for a, b in pairs])
    router = make_router(name)
    route(router, graph.keep(rng.random(len(links)) < 0.8), demands)
    routing = route(router, graph, demands, rng.choice([0, 2e6], (len(links), 2)))
    whole = nx.empty_graph(10)
    whole.add_weighted_edges_from((*link, d) for link, d in zip(links, graph.delay_s, strict=True))
    for (a, b), paths in zip(pairs, routing.paths, strict=True):
        allowed = whole.subgraph({*range(10 if relays else 7), a, b})
        assert bool(paths) == nx.has_path(allowed, a, b)
        assert len(paths) <= 8
        for path in paths:
            if name == "min-delay":
                least = nx.dijkstra_path_length(allowed, a, b)
                assert graph.path_delay_s(path.nodes) == pytest.approx(least)
            if name in ("min-hop", "ecmp"):
                assert len(path.nodes) - 1 == nx.shortest_path_length(allowed, a, b)


@pytest.mark.parametrize("name", without_model(REGISTRY))
def test_no_demands(name, make_graph, make_demands):
    assert route(name, make_graph(DIAMOND), make_demands()).paths == []


def test_ecmp_splits_evenly(make_graph, make_demands):
    (paths,) = route("ecmp", make_graph(DIAMOND), make_demands((0, 3, 0))).paths
    assert sorted(paths) == [((0, 1, 3), 0.5), ((0, 2, 3), 0.5)]


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        ([[WeightedPath((0, 1, 0, 1, 3), 1.0)]], "loops"),
        ([[WeightedPath((0, 3), 1.0)]], "dead link"),
        ([[WeightedPath((0, 1), 1.0)]], "end at the destination"),
        ([[WeightedPath((0, 2, 3), 1.0)]], "crosses station 2"),
        ([[WeightedPath((0, 1, 3), np.nan)]], "a weight must"),
        ([[WeightedPath((0, 1, 3), 0.5)]], "add up to 0.5"),
        ([[WeightedPath((0, 1.0, 3), 1.0)]], "node numbers"),
        ([[(0, 1, 3)]], "list of WeightedPath"),
        ([], "one list for each"),
    ],
)
def test_check_names_the_fault(paths, message, make_graph, make_demands):
    with pytest.raises(RoutingError, match=message):
        check_routing(make_graph(DIAMOND, 2), make_demands((0, 3, 1)), Routing(paths))


@pytest.mark.parametrize("seed", range(4))
def test_the_optimum_of_highs_lies_between_flow_and_bound(network, seed):
    rng, graph = np.random.default_rng(seed), network.graph(0)
    graph = graph.keep(graph.links[:, 1] < graph.satellites)
    graph = replace(graph, rate_bps=rng.uniform(1e6, 3e6, len(graph.links)))
    demands = gravity(rng.permutation(48)[:20], *rng.lognormal(0, seed / 3, (2, 20)))
    flows = Flows(graph, demands)
    flows.level()
    least = 1 / concurrent_flow_lp(graph, demands)
    assert peak_and_delay(graph, demands, Routing(flows.paths()))[0] / flows.peak == pytest.approx(
        1
    )
    assert 0.98 * flows.peak <= flows.bound <= least * (1 + 1e-6)


def test_balanced_leaves_the_shortest_path_only_under_load(make_graph, make_demands):
    graph = make_graph(DIAMOND, delay_s=np.array([1, 1, 2, 2]) / 100)
    light, direct = make_demands((0, 3, 6e5)), [WeightedPath((0, 1, 3), 1.0)]
    assert route("balanced", graph, light).paths == [direct]
    assert len(route("balanced", graph, scaled(light, 1.5)).paths[0]) == 2
    load = np.zeros((4, 2))
    load[0, 1] = 1e6
    assert route("balanced", graph, light, load).paths == [direct]
    assert route("balanced", graph, light, load[:, ::-1]).paths == [[((0, 2, 3), 1.0)]]


@pytest.mark.parametrize("t_s", [0, 40, 90])
def test_balanced_uncovers_censored_demand_and_then_holds_still(network, make_demands, t_s):
    """Greedy flows fill whichever paths they are given, and only that is measured."""
    graph, rng = network.graph(t_s), np.random.default_rng(t_s)
    graph = replace(graph, rate_bps=np.where(graph.links[:, 1] < 48, 2e6, 1e9))
    router, rates, answers, carried = make_router("balanced"), [0, 0], [], []
    for _ in range(14):
        demands = make_demands((48, 53, rates[0]), (51, 50, rates[1]))
        answers.append(route(router, graph, demands).paths)
        flows = [(i, p) for i, paths in enumerate(answers[-1]) for p in paths if p.weight > 1 / 64]
        got, room, free = np.zeros(2), {}, dict(enumerate(flows))
        while free:
            share = {}
            for _, path in free.values():
                for hop in pairwise(path.nodes[1:-1]):
                    share[hop] = share.get(hop, 0) + path.weight
            step = min(room.setdefault(hop, 1.9e6) / share[hop] for hop in share)
            room |= {hop: room[hop] - step * share[hop] for hop in share}
            for key, (pair, path) in list(free.items()):
                got[pair] += step * path.weight
                if any(room[hop] < 1 for hop in pairwise(path.nodes[1:-1])):
                    del free[key]
        rates = got * rng.uniform(0.99, 1.01, 2)
        carried.append(got.sum())
    assert carried[4] > 2.5 * carried[0]
    assert answers[-1] == answers[-2] == answers[-3]


def test_fl_a2c_stays_near_the_shortest_path_until_it_is_full(network):
    graph = network.graph(7)
    graph = replace(graph, rate_bps=np.where(graph.links[:, 1] < 48, 2e6, 1e9))
    demands = gravity(network.station_nodes, np.ones(6), np.ones(6))
    idle, shortest = route("fl-a2c", graph, demands), route("min-delay", graph, demands)
    peak, least_s = peak_and_delay(graph, demands, shortest)
    assert idle.fallbacks == 0
    assert peak_and_delay(graph, demands, idle)[1] < 1.1 * least_s
    heavy = scaled(demands, 1.3 / peak)
    assert peak_and_delay(graph, heavy, route("fl-a2c", graph, heavy))[0] < 1


def test_walks_that_strand_fall_back_and_are_counted(make_graph, make_demands, tmp_path):
    """An actor without a preference takes each node's first port. From 0, that is a dead end."""
    save_arrays(
        tmp_path / "a.npz", actor=0 * initial_weights(FEATURES, np.random.default_rng(0))[None]
    )
    graph, demands = make_graph([(0, 1), (0, 2), (2, 3)]), make_demands((0, 3, 1), (3, 0, 1))
    routing = route(FlA2c(tmp_path / "a.npz"), graph, demands)
    assert [[path.nodes for path in each] for each in routing.paths] == [[(0, 2, 3)], [(3, 2, 0)]]
    assert routing.fallbacks == 1


def test_the_shipped_actor_needs_no_torch():
    code = (
        "import sys, policies.routing as r; r.make_router('fl-a2c'); exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
