import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.chaining import REGISTRY, ScenarioChains
from policies.chaining.chain import Decision
from policies.chaining.weights import Source, save_weights
from skyslice.errors import InputError

MONITOR = {"kind": "monitor"}
#: What one satellite carries through one function, at the defaults.
CPU_BPS = 19.2e6


def place(network, rate_bps=None):
    return ScenarioChains(network).place(network.graph(0), rate_bps or {}, {})


@pytest.mark.parametrize("placer", REGISTRY.builtin)
def test_placements_are_stable_and_follow_the_stations(orbit, placer):
    network = orbit({}, placer=placer, learning_steps=500)
    chains, rng = ScenarioChains(network), np.random.default_rng(1)
    current, changes, detours_s = {}, 0, []
    for t_s in range(0, 240, 3):
        graph, measured = network.graph(t_s, t_s + 1), {1: rng.uniform(0, 2e6)}
        placed = chains.place(graph, measured, current)
        assert list(placed) == [1]
        assert min(placed[1].rate_bps) > placed[1].load_bps == pytest.approx(max(1e6, measured[1]))
        changes += placed[1].satellites != current.get(1)
        current = {1: placed[1].satellites}
        delay = placed[1].delay
        detours_s.append(sum(leg.propagation_s for leg in delay.legs) - delay.direct_s)
    assert 2 <= changes <= 16
    assert np.mean(detours_s) < 0.003


@pytest.mark.parametrize("placer", ["search", "taca", "least-loaded"])
@given(seed=st.integers(0, 10**6), kept=st.floats(0, 1), relays=st.booleans())
def test_only_reachable_satellites_host_functions(orbit, placer, seed, kept, relays):
    pairs = [("London", "Tokyo"), ("Nairobi", "London"), ("London", "New York City")]
    chains = [{"source": a, "destination": b, "rate_mbps": 0.5} for a, b in pairs]
    ground = orbit().scenario.ground.model_copy(update={"antennas": "unlimited", "relays": relays})
    network = orbit(*chains, tables={"ground": ground}, placer=placer, learning_steps=100)
    rng, graph, scenario = np.random.default_rng(seed), network.graph(0), ScenarioChains(network)
    graph = graph.keep(rng.random(len(graph.links)) < kept)
    current = {index: tuple(rng.integers(48, size=3).tolist()) for index in scenario.chains}
    placed = scenario.place(graph, {}, current)
    whole = nx.empty_graph(graph.nodes)
    whole.add_edges_from(graph.links.tolist())
    for index, chain in scenario.chains.items():
        usable = whole if relays else whole.subgraph([*range(48), chain.source, chain.destination])
        assert (index in placed) == nx.has_path(usable, chain.source, chain.destination)
        if index in placed:
            stops = [chain.source, *placed[index].satellites, chain.destination]
            legs = placed[index].delay.legs
            assert [leg.path[0] for leg in legs] + [legs[-1].path[-1]] == stops
            assert all(nx.is_path(usable, leg.path) for leg in legs)
            assert np.isfinite(placed[index].delay.total_s)


@pytest.mark.parametrize("placer", ["search", "taca", "least-loaded"])
@pytest.mark.parametrize("measured_bps", [15e6, 1e12, np.inf])
def test_overload_is_no_error_and_leaves_every_chain_its_plan(orbit, placer, measured_bps):
    tables = {"links": {"ground": {"rate_mbps": 20}}}
    network = orbit({}, {"rate_mbps": 5}, {}, tables=tables, placer=placer)
    placed = place(network, {1: measured_bps, 3: measured_bps})
    assert min(placed[2].rate_bps) > 5e6
    assert 1e6 < placed[1].load_bps < min(placed[1].rate_bps)
    given_bps = Counter()
    for chain in placed.values():
        for satellite, rate_bps in zip(chain.satellites, chain.rate_bps, strict=True):
            given_bps[satellite] += rate_bps
    assert list(given_bps.values()) == pytest.approx([CPU_BPS] * len(given_bps))


def test_a_flood_cuts_only_the_chains_that_share_its_bottleneck(orbit):
    elsewhere = {"source": "Sydney", "destination": "São Paulo"}
    placed = place(
        orbit({}, {}, elsewhere, tables={"links": {"ground": {"rate_mbps": 10}}}),
        {1: 1e9, 2: 1e9, 3: 6e6},
    )
    assert [each.load_bps for each in placed.values()] == pytest.approx([4.5e6, 4.5e6, 6e6])


def test_a_flood_of_every_chain_does_not_keep_them_moving(orbit):
    network = orbit(*[{}] * 20)
    chains, graph, rng = ScenarioChains(network), network.graph(0), np.random.default_rng(1)
    history = [{}]
    for _ in range(8):
        placed = chains.place(graph, dict(enumerate(rng.uniform(2e7, 1e8, 21))), history[-1])
        history.append({index: each.satellites for index, each in placed.items()})
    assert sum(history[-1][index] != history[-3][index] for index in history[-1]) <= 2


def test_a_large_shell_finds_a_satellite_for_every_heavy_function(orbit):
    walker = {"inclination_deg": 53, "satellites": 240, "planes": 16, "altitude_km": 1200}
    heavy = {"rate_mbps": 15, "functions": [MONITOR] * 8}
    placed = place(orbit(heavy, heavy, heavy, tables={"constellation": {"walker": walker}}))
    assert len({satellite for chain in placed.values() for satellite in chain.satellites}) == 24


@pytest.mark.parametrize(
    ("chains", "tables", "cause"),
    [
        ([{"source": "Londn"}], {}, "slices.1.chain.source: .*did you mean 'London'"),
        ([{"rate_mbps": 20}], {}, "functions.0: .* needs 104.2 MHz, .* CPU has 100"),
        ([{"rate_mbps": 15, "functions": [MONITOR] * 7}] * 7, {}, "the CPU of .* needs 156.2 MHz"),
        ([{}, {}], {"links": {"ground": {"rate_mbps": 1.5}}}, "ground link .* 's1', 's2'"),
        ([{}], {"links": {"isl": {"rate_mbps": 0.5}}}, "the link from .* has 0.5"),
        ([{}], {"chaining": {"placer": "serch"}}, "chaining.placer: .*did you mean 'search'"),
        ([{"destination": "London"}], {}, "two stations"),
        ([{"functions": []}], {}, "at least 1"),
        ([{"functions": [MONITOR] * 9}], {}, "at most 8"),
        ([{"functions": [{"kind": "firewall"}]}], {}, "needs ports"),
        ([{"functions": [{"kind": "firewall", "block_ports": [70_000]}]}], {}, "65535"),
        ([{"functions": [{"kind": "command"}]}], {}, "name the program"),
        ([{"functions": [{"kind": "command", "command": "cat -u"}]}], {}, "list of arguments"),
        ([{"functions": [MONITOR | {"command": ["cat"]}]}], {}, "remove it from this monitor"),
        ([{"functions": [MONITOR | {"block_ports": [23]}]}], {}, "remove it from this monitor"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(orbit, chains, tables, cause):
    with pytest.raises(InputError, match=cause):
        place(orbit(*chains, tables=tables))


@pytest.fixture
def own_placer(monkeypatch):
    def install(answer):
        placer = type("Mine", (), {"place": lambda self, problem: answer(problem)})
        monkeypatch.setitem(sys.modules, "mine", SimpleNamespace(Mine=placer))
        return "mine:Mine"

    return install


def test_load_that_a_users_placement_cannot_carry_is_cut(orbit, own_placer):
    placed = place(orbit({}, placer=own_placer(lambda problem: [[5, 5, 5]])), {1: 15e6})
    assert placed[1].load_bps == pytest.approx(0.9 * CPU_BPS / 3)


def test_a_users_placer_is_obeyed(orbit, own_placer):
    placed = place(orbit({}, placer=own_placer(lambda problem: [[5, 40, 5]])))
    assert placed[1].satellites == (5, 40, 5)
    assert placed[1].rate_bps == pytest.approx([CPU_BPS / 2, CPU_BPS, CPU_BPS / 2])


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (None, "a list of nodes for each chain"),
        ([[1.5, 2, 3]], "a list of nodes for each chain"),
        ([[1, 2]], r"need \[3\] nodes"),
        ([[1, 2, 48]], "node 48 cannot host"),
        ([[1, 2, -1]], "node -1 cannot host"),
        (Decision(np.array([0, 1, 99])), "a place among the hosts"),
        (Decision(np.arange(3), np.zeros(8)), "8 positive claims"),
        ([[1, 1, 1]], 'the CPU of .* try the placer "search"'),
    ],
)
def test_a_users_answer_is_checked(orbit, own_placer, answer, cause):
    with pytest.raises(InputError, match=f"'mine:Mine'.*{cause}"):
        place(orbit({"rate_mbps": 8}, placer=own_placer(lambda problem: answer)))


def test_taca_acts_from_its_weights_and_says_when_it_falls_back(orbit, tmp_path):
    weights, file = np.zeros((40, 3)), tmp_path / "weights"
    weights[24 + 2, 0] = 1
    save_weights(file, Source(None, {"s1": weights}), {})
    network = orbit({}, placer="taca", weights=file, learning_steps=0)
    third = ScenarioChains(network).problem(network.graph(0), {})[1].candidates[0][2]
    assert (place(network)[1].satellites, place(network)[1].fallback) == ((third,) * 3, False)
    assert place(network, {1: 10e6})[1].fallback
    with pytest.raises(InputError, match="no weights for a chain 's1' with 1 functions"):
        ScenarioChains(orbit({"functions": [MONITOR]}, placer="taca", weights=file))
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(InputError, match="cannot be read"):
        ScenarioChains(network)


def test_checking_a_scenario_loads_no_compiler():
    code = """
import sys
from policies.chaining import ScenarioChains
from skyslice.network import Network
from skyslice.scenario import load_scenario
chain = 'slices.0.chain={source="London", destination="Tokyo", functions=[{kind="monitor"}]}'
ScenarioChains(Network(load_scenario("default", [chain, "chaining.placer=taca"])))
print(sorted({"numba", "torch"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
