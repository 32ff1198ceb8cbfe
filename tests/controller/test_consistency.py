"""The core and the reconciler together, under random interleavings of updates across switches."""

import random
from itertools import pairwise

import networkx as nx
import pytest

from controller.openflow import pipeline
from controller.openflow.shapes import Table
from skyslice.addresses import ONBOARD_PORT, host_ip, host_mac, node_ip
from skyslice.network import Network
from skyslice.routes import Routing, WeightedPath
from skyslice.scenario import load_scenario, parse_scenario
from tests.controller.switch_model import Model, Switch, number
from tests.scenarios import seeds

STATIONS = [
    {"name": "London", "lat": 51.5, "lon": 0},
    {"name": "Tokyo", "lat": 35.7, "lon": 139.7},
    {"name": "Lima", "lat": -12, "lon": -77},
]
CHAIN = {"source": "London", "destination": "Tokyo", "functions": [{"kind": "monitor"}] * 3}


class Restless:
    """Three new paths for each pair, each second."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def route(self, graph, demands, load_bps):
        found = []
        for ends in zip(demands.sources.tolist(), demands.destinations.tolist(), strict=True):
            links = [(a, b) for a, b in graph.links.tolist() if b < graph.satellites or b in ends]
            network = nx.Graph(links)
            if not (set(ends) <= set(network) and nx.has_path(network, *ends)):
                found.append([])
                continue
            paths = {
                tuple(nx.shortest_path(network, *ends, weight=lambda *_: self.random.random()))
                for _ in range(3)
            }
            found.append([WeightedPath(path, 1 / len(paths)) for path in paths])
        return Routing(found)


class Fitful(Restless):
    """Leaves every other second to the base."""

    def route(self, graph, demands, load_bps):
        self.rests = not getattr(self, "rests", False)
        routing = super().route(graph, demands, load_bps)
        return Routing([[] for _ in routing.paths]) if self.rests else routing


def model(seed, slices=None, run_from_s=-2.0, **keys):
    slices = slices or [
        {"name": "base"},
        {"name": "restless", "routing": f"{__name__}:Restless"},
        {"name": "chained", "chain": CHAIN},
    ]
    table = {
        "seed": seed,
        "start": f"2025-01-01T{seed % 24:02}:00:00Z",
        "time_scale": 25,
        "constellation": load_scenario().constellation.model_dump(exclude_unset=True),
        "ground": {"stations": STATIONS, "antennas": 2},
        "handover": {"choice": "nearest", "interval_s": 5},
        "slicing": {"allocator": "static"},
        "slices": slices,
    }
    made = Model(Network(parse_scenario(table | keys)), random.Random(seed), now=run_from_s)
    made.run(-run_from_s)
    return made


def carry(made, seconds, slices=None):
    """Send packets between random hosts for a while. Returns them once they have all landed."""

    def send():
        for index in slices or range(len(made.network.scenario.slices)):
            made.send(*made.random.sample(range(3), 2), index)

    made.run(seconds, send)
    while made.flying:
        made.run(0.05)
    landed, made.landed = made.landed, []
    for packet in landed:
        _, source, destination, index = packet["sent"]
        assert packet["host"] in (None, (destination, index))
        if packet["host"]:
            chained = made.network.scenario.slices[index].chain and {source, destination} == {0, 1}
            assert packet["functions"] == ([[1, 2, 3], [3, 2, 1]][source] if chained else [])
    return landed


def lost(packets):
    return [packet for packet in packets if packet["host"] is None]


@pytest.mark.parametrize("seed", seeds(0, 1, 2))
def test_no_loop_and_no_black_hole_through_handovers_and_migrations(seed):
    made = model(seed)
    packets = carry(made, 25)
    handovers = made.network.plan.handovers(0, 25)
    assert len(handovers) >= 2
    assert all(each.overlapped for each in handovers)
    assert lost(packets) == []


@pytest.mark.parametrize("seed", seeds(0, 1))
def test_no_packet_is_lost_with_the_default_antennas_and_choice(seed):
    made = model(seed, [{"name": "base"}], ground={"stations": STATIONS}, handover={})
    packets = carry(made, 40)
    assert len(made.network.plan.handovers(0, 40)) >= 2
    assert lost(packets) == []


@pytest.mark.parametrize("started_s", [-2.0, -1.75, -1.5, -1.25])
def test_an_outage_is_no_longer_than_asked_whenever_its_rules_were_sent(started_s):
    made = model(0, [{"name": "base"}], handover={"outage_ms": 300}, run_from_s=started_s)
    made.most_lag_s = 0.05
    handover = made.network.plan.handovers(3, 30)[0]
    station = handover.station - 48
    made.run(handover.t_s + 2 - made.now, lambda: made.send((station + 1) % 3, station, 0))
    sent_s = [packet["sent"][0] - handover.t_s for packet in lost(made.landed)]
    near_s = [t_s for t_s in sent_s if abs(t_s) < 1]
    # Those that are on their way as the link goes are lost too.
    assert -0.25 < min(near_s) < max(near_s) < 0.3


def test_nothing_crosses_slices_or_borrows_an_address_or_a_label():
    made = model(0)
    label = made.session.desired.routes[0].entries[0].label
    forgeries = [
        {"to_slice": 1},
        {"to_slice": 1, "from_slice": 1},
        {"to_slice": 1, "labels": [label]},
        {"to_slice": 1, "ip_proto": 17, "udp_dst": 28790},
        {"eth_dst": number(host_mac(0, 1))},
    ]
    for fields in forgeries:
        for _ in ("IPv6", "IPv4"):
            made.send(1, 0, 0, **fields)
    made.run(1)
    assert [(packet["host"], len(packet["trail"])) for packet in made.landed] == [(None, 1)] * 10


def test_a_satellites_computer_reaches_every_host_and_back_through_handovers():
    made = model(0, slices=[{"name": "a"}, {"name": "b"}])
    serving = next(each.a for each in made.network.plan.routable(0, 5) if each.b >= 48)
    satellites = serving, 17

    def send():
        station, index = made.random.randrange(3), made.random.randrange(2)
        host, satellite = host_ip(station, index), made.random.choice(satellites)
        made.send(station, station, index, ends=(host, node_ip(satellite)), wanted=satellite)
        down = {"node": satellite, "in_port": ONBOARD_PORT, "wanted": (station, index)}
        made.send(station, station, index, ends=(node_ip(satellite), host), **down)
        if made.random.random() < 0.5:  # So that each way has both families.
            made.send(station, station, index, ends=(host, node_ip(2)), wanted=None)

    for each in satellites:
        made.open_computer(each)
    made.run(1)
    made.run(20, send)
    made.run(1)
    assert len(made.network.plan.handovers(1, 21)) >= 3
    assert len(made.landed) > 800
    assert [each for each in made.landed if each["host"] != each["wanted"]] == []


@pytest.mark.parametrize("seed", seeds(0, 1, 2))
def test_failures_never_loop_and_are_mended(seed):
    made = model(seed)
    lasers = [tuple(link) for link in made.network.sky.constellation.links.tolist()]
    serving = {c.a for c in made.network.plan.contacts(0, 30) if c.b >= 48}
    for _ in range(3):
        made.cut = set(made.random.sample(lasers, 6))
        made.cut.add((made.random.choice(sorted(set(range(48)) - serving)),))
        carry(made, 1.5)
        assert lost(carry(made, 2)) == []
    made.cut = set()
    carry(made, 1)
    assert lost(carry(made, 2)) == []


@pytest.mark.parametrize("seed", seeds(0, 3, 7))
def test_switches_that_stop_hearing_lose_nothing(seed):
    slices = [{"name": "base"}, {"name": "restless", "routing": f"{__name__}:Restless"}]
    made = model(seed, slices)
    made.deaf = {*made.random.sample(range(48), 4), 48 + seed % 3}
    packets = carry(made, 9)
    made.deaf = set()
    assert lost(packets + carry(made, 7)) == []


@pytest.mark.parametrize("seed", seeds(0, 1))
def test_a_station_whose_satellite_stops_hearing_keeps_its_routes_through_other_faults(seed):
    made = model(seed, [{"name": "base"}], time_scale=1, handover={})
    made.deaf = {next(c.a for c in made.network.plan.routable(0, 30) if c.b == 48)}
    hop = next(hop for hop in made.session.desired.routes[1].hops if hop.detour)
    link = tuple(sorted((hop.node, made.peers[hop.node, hop.port][0])))
    for cut in ({link}, set(), {link}):
        made.cut = cut
        made.run(0.5)
        assert lost(carry(made, 3)) == []
    made.deaf = set()
    assert lost(carry(made, 5)) == []


def serving(made, station, t_s):
    return next(c.a for c in made.network.plan.routable(t_s, t_s) if c.b == 48 + station)


def test_a_station_that_cannot_be_told_reaches_one_whose_satellite_has_restarted():
    made = model(0, [{"name": "base"}], time_scale=1, handover={})
    satellite = serving(made, 0, 0)
    made.cut, made.deaf = {(satellite,)}, {satellite}
    made.run(8)
    made.deaf = {satellite, 49}
    made.run(6)
    made.switches[satellite] = Switch()
    made.cut, made.deaf = set(), {49}
    made.run(1)
    assert lost(carry(made, 4)) == []


def test_a_deaf_satellite_that_loses_one_laser_still_serves_its_station():
    made = model(0, [{"name": "base"}], time_scale=1, handover={})
    satellite = serving(made, 0, 0)
    made.deaf = {satellite}
    made.run(6)
    made.cut = {tuple(sorted((satellite, made.peers[satellite, 1][0])))}
    assert lost(carry(made, 5)[30:]) == []


def test_an_overlay_leaves_a_deaf_satellite_to_the_base():
    made = model(0, [{"name": "fitful", "routing": f"{__name__}:Fitful"}])
    handover = made.network.plan.handovers(7, 30)[0]
    made.deaf = {handover.new}
    assert lost(carry(made, handover.t_s + 4)) == []


def test_a_deaf_satellite_of_the_next_minute_does_not_hold_up_a_repair():
    made = model(0, [{"name": "base"}], time_scale=12, handover={})
    now = {serving(made, station, t_s) for station in range(3) for t_s in range(20)}
    made.deaf = {h.new for h in made.network.plan.handovers(20, 60)} - now
    assert made.deaf
    made.run(6)
    made.send(0, 1, 0)
    made.run(0.5)
    path = made.landed.pop()["trail"][1:-1]
    # Every way out of the path's second satellite but back, so that no detour serves.
    ports = made.network.plan.ports[path[1]]
    beside = {made.peers.get((path[1], port), (path[0],))[0] for port in ports} - {path[0]}
    made.cut = {tuple(sorted((path[1], node))) for node in beside}
    made.run(1)
    assert lost(carry(made, 3)) == []


def test_one_stations_deaf_satellite_does_not_hold_up_the_repair_of_other_pairs():
    made = model(0, [{"name": "base"}], time_scale=1, handover={})
    made.send(0, 1, 0)
    made.run(0.5)
    path = made.landed.pop()["trail"][1:-1]
    deaf = serving(made, 2, 0)
    assert deaf not in path
    made.deaf = {deaf, path[1]}
    made.cut = {(path[1],)}
    made.run(6)
    # It comes back with empty tables and cannot be told, so its neighbours' detours no longer act.
    made.switches[path[1]], made.cut = Switch(), set()
    made.run(3, lambda: (made.send(0, 1, 0), made.send(1, 0, 0)))
    assert lost(made.landed) == []
    made.deaf = set()
    made.run(3)
    assert lost(carry(made, 4)) == []


def test_detours_carry_the_base_past_any_one_link_or_transit_satellite_without_a_controller():
    made = model(1, [{"name": "base"}], time_scale=1, handover={})
    made.session = None
    made.send(0, 1, 0)
    made.run(0.5)
    path = made.landed.pop()["trail"][1:-1]
    assert len(path) >= 4
    links = [tuple(sorted(pair)) for pair in pairwise(path)]
    for broken in [*links, *((node,) for node in path[1:-1])]:
        made.cut = {broken}
        made.run(0.05)
        made.send(0, 1, 0)
        made.run(0.5)
        assert made.landed.pop()["host"] == (1, 0)


def test_the_base_outlives_the_controller_and_a_restart_rewrites_nothing():
    made = model(2, [{"name": "base"}, {"name": "restless", "routing": f"{__name__}:Restless"}])
    carry(made, 3)
    made.session = None
    began_s = made.now
    packets = carry(made, 30)
    assert len(made.network.plan.handovers(began_s, made.now)) >= 3
    before = [dict(switch.flows) for switch in made.switches]
    made.start_controller()
    packets += carry(made, 1)
    for old, switch in zip(before, made.switches, strict=True):
        kept = [(old[k], flow) for k, flow in switch.flows.items() if k in old]
        assert all(a is b for a, b in kept if a.cookie == b.cookie)
    assert lost(packets + carry(made, 6)) == []
    # What the first controller left, and the second does not want, is gone.
    made.most_lag_s = 0
    made.run(0.3)
    states = made.session.installer.switches
    for old, switch, state in zip(before, made.switches, states, strict=True):
        left = [
            f for key, f in switch.flows.items() if f is old.get(key) and f.expires_s > made.now
        ]
        assert {flow.cookie for flow in left} <= set(state.rules)


def test_a_slow_restart_sweeps_no_entry_before_its_own_are_in():
    made = model(2, [{"name": "base"}])
    carry(made, 3)
    made.start_controller()
    made.run(0.05)  # The switches have been read.
    made.deaf = set(range(made.network.satellites))
    packets = carry(made, 3)
    made.deaf = set()
    assert lost(packets + carry(made, 6)) == []


def test_an_audit_mends_rules_that_were_removed_or_changed():
    made = model(0, [{"name": "base"}])
    for switch in made.switches:
        switch.flows = {key: flow for key, flow in switch.flows.items() if key[0] != 0}
    station = made.switches[-1]
    key = next(key for key in station.flows if key[0] == Table.DELIVER and key[1] == 10)
    station.flows[key].instructions, station.flows[key].data = [], station.flows[key].data[:72]
    assert lost(carry(made, 0.2))
    made.run(15)
    assert lost(carry(made, 3)) == []
    assert made.session.counts["repaired"] == made.network.nodes + 1


def test_an_audit_mends_timeouts_that_began_late_behind_a_short_cut():
    made = model(0, slices=[{"name": "base"}])
    stations = made.network.station_nodes.tolist()

    def most_overdue_s():
        return max(
            flow.expires_s - rule.until_s
            for node in stations
            for flow in made.switches[node].flows.values()
            if (rule := made.session.installer.switches[node].rules.get(flow.cookie))
            and rule.until_s > made.now
        )

    made.run(12)
    assert most_overdue_s() < 0.7
    made.deaf = set(stations)
    made.run(3)
    made.deaf = set()
    made.run(0.3)
    assert most_overdue_s() > 1.5
    made.run(20)
    assert most_overdue_s() < 1.25


def test_priorities_start_again_in_a_new_era_without_loss(monkeypatch):
    monkeypatch.setattr(pipeline, "ERA_S", 100)
    made = model(3, [{"name": "base"}])
    made.session, made.now = None, 90.0
    made.start_controller()
    made.run(2)
    assert lost(carry(made, 20)) == []


@pytest.mark.thorough
def test_rule_counts_stay_flat():
    made = model(4, [{"name": "base"}, {"name": "restless", "routing": f"{__name__}:Restless"}])
    counts = []
    for _ in range(4):
        made.run(15)
        counts.append(sum(len(switch.flows) for switch in made.switches))
    assert counts[-1] < 1.3 * counts[0]
