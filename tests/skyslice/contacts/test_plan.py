import math
import tracemalloc
from collections import Counter, defaultdict
from dataclasses import astuple
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skyslice.network import Network
from skyslice.paths import shortest_trees
from skyslice.scenario import load_scenario, parse_scenario
from skyslice.surveys.coverage import coverage

SPAN_S = 150
#: A pass's ends are interpolated between samples, which is good to this in the sine of elevation.
SIGHT = 2e-3
EQUATOR = [(0, 0), (0, 100)]


def network(planes=8, per_plane=6, sites=EQUATOR, antennas=2, time_scale=10, **keys):
    walker = {
        "inclination_deg": keys.get("inclination_deg", 50),
        "altitude_km": keys.get("altitude_km", 1400),
        "planes": planes,
        "satellites": planes * per_plane,
        "phasing": 1 % planes,
    }
    stations = [{"name": f"s{n}", "lat": lat, "lon": lon} for n, (lat, lon) in enumerate(sites)]
    table = {
        "time_scale": time_scale,
        "constellation": {"walker": walker, "lasers": keys.get("lasers", True)},
        "ground": {"stations": stations, "antennas": antennas, "relays": keys.get("relays", False)},
        "handover": keys.get("handover", {}),
    }
    return Network(parse_scenario(table))


def networks(lasers=st.booleans()):  # noqa: B008
    handover = {
        "choice": st.sampled_from(["routes", "longest", "nearest"]),
        "overlap_s": st.sampled_from([2, 2, 0, 0.7, 3, 8]),
        "interval_s": st.sampled_from([None, 3, 15]),
        "outage_ms": st.sampled_from([0, 0, 0, 50, 2000]),
    }
    shapes = st.sampled_from([(8, 6), (12, 12), (6, 11), (1, 10), (2, 2), (1, 1), (5, 1)])
    sites = st.lists(st.tuples(st.integers(-10, 45), st.integers(0, 30)), min_size=1, max_size=4)
    keys = {
        "sites": sites,
        "antennas": st.integers(1, 5),
        "time_scale": st.sampled_from([10, 3, 40, 100]),
        "inclination_deg": st.sampled_from([50, 87, 0]),
        "lasers": lasers,
        "handover": st.fixed_dictionaries(handover),
    }
    return st.builds(
        lambda shape, keys: network(*shape, **keys), shapes, st.fixed_dictionaries(keys)
    )


def ground(net, span_s=SPAN_S):
    return [each for each in net.plan.contacts(0, span_s) if each.b >= net.satellites]


def guard_s(net):
    asked = net.scenario.handover
    return asked.overlap_s / 2 if net.scenario.ground.antennas > 1 and not asked.outage_ms else 0


def check_ports(net):
    bookings = defaultdict(list)
    for each in net.plan.contacts(0, SPAN_S):
        for node in (each.a, each.b):
            assert each.port(node) in net.plan.ports[node]
            bookings[node, each.port(node)].append((each.up_s, each.down_s))
    for spans in bookings.values():
        assert all(first[1] <= second[0] for first, second in pairwise(sorted(spans)))
    for second in range(0, SPAN_S, 7):
        links = net.graph(second).links
        assert len(np.unique(links, axis=0)) == len(links)


def check_sight(net):
    times_s = np.arange(0, SPAN_S, 0.37)
    orbits = net.sky.orbits(times_s)
    margin, lasers = net.sky.ground_margin(orbits), net.sky.constellation.link_margin(orbits)
    rows = {(a, b): row for row, (a, b) in enumerate(net.sky.constellation.links.tolist())}
    for each in net.plan.contacts(0, SPAN_S):
        lit = (each.up_s <= times_s) & (times_s < each.down_s)
        if each.b >= net.satellites:
            assert (margin[lit, each.b - net.satellites, each.a] > -SIGHT).all()
        else:
            assert (lasers[lit, rows[each.a, each.b]] > -0.2).all()


def check_overlaps(net, span_s=SPAN_S):
    half_s, contacts = net.scenario.handover.overlap_s / 2, ground(net, span_s)
    for handover in net.plan.handovers(0, span_s):
        if handover.overlapped:
            t_s = handover.t_s
            assert handover.resumed_s == t_s
            assert half_s >= 1
            for satellite in (handover.old, handover.new):
                own = [c for c in contacts if (c.a, c.b) == (satellite, handover.station)]
                assert any(c.up_s <= t_s - half_s and t_s + half_s <= c.down_s for c in own)


@settings(max_examples=60)
@given(networks())
def test_links_are_in_sight_on_ports_of_their_own_and_overlap_as_marked(net):
    check_ports(net)
    check_sight(net)
    check_overlaps(net)


@given(networks(), st.permutations([0, 30, 63, 64, 65, 128, 200]))
def test_the_plan_is_the_same_however_it_is_asked(net, seconds):
    def seen(plan, t_s):
        lit = [c for c in plan.contacts(t_s, t_s) if c.up_s <= t_s < c.down_s]
        links = [[astuple(c)[:5] for c in each] for each in (lit, plan.routable(t_s, t_s + 5))]
        return links, plan.handovers(t_s, t_s + 1)

    far = Network(net.scenario).plan
    far.contacts(400, 400)
    assert [seen(net.plan, t_s) for t_s in seconds] == [seen(far, t_s) for t_s in seconds]


@settings(max_examples=60)
@given(networks())
def test_a_station_has_a_link_whenever_a_usable_satellite_is_in_sight(net):
    outage_s = net.scenario.handover.outage_ms / 1000
    needed_s = max(math.ceil(2 * guard_s(net)), math.ceil(outage_s + 0.5)) + guard_s(net)
    steps = math.ceil(4 * needed_s) + 1
    margin = net.sky.ground_margin(net.sky.orbits(np.arange(4 * SPAN_S + steps) / 4))
    linked = np.zeros((SPAN_S, len(net.stations)), bool)
    for each in ground(net):
        linked[int(each.start_s) : int(each.end_s), each.b - net.satellites] = True
    for second in range(SPAN_S):
        usable = (margin[4 * second : 4 * second + steps] > SIGHT).all(axis=0).any(axis=1)
        assert linked[second, usable].all(), second


@pytest.mark.parametrize("antennas", [2, 3, 4, 5])
@pytest.mark.parametrize(
    "handover",
    [{}, {"interval_s": 15}, {"choice": "longest"}, {"choice": "nearest", "interval_s": 15}],
)
def test_under_a_dense_shell_every_handover_overlaps(antennas, handover):
    net = network(24, 20, [(40, 0), (10, 50)], antennas, handover=handover)
    handovers = net.plan.handovers(0, 400)
    assert len(handovers) > 5 * (antennas - 1)
    assert all(each.overlapped for each in handovers)
    check_overlaps(net, 400)
    held = [len(net.graph(t_s).links) - len(net.sky.constellation.links) for t_s in range(400)]
    assert max(held) == np.median(held) == 2 * (antennas - 1)


def test_an_interval_keeps_handovers_on_its_grid():
    net = network(24, 20, time_scale=3, handover={"choice": "nearest", "interval_s": 15})
    times_s = [each.t_s for each in net.plan.handovers(0, 400)]
    assert len(times_s) > 10
    assert all(t_s % 15 == 0 for t_s in times_s)


def test_an_outage_leaves_the_station_dark_for_just_that_long():
    net = network(12, 12, [(20, 0)], handover={"outage_ms": 80})
    gaps_s = [new.up_s - old.down_s for old, new in pairwise(ground(net, 400))]
    assert len(gaps_s) > 3
    assert gaps_s == pytest.approx([0.08] * len(gaps_s))


@pytest.mark.parametrize(
    "keys",
    [
        {"antennas": 1},
        *({"handover": {"overlap_s": s}} for s in (0, 1)),
        {"handover": {"outage_ms": 9}},
    ],
)
def test_a_handover_that_breaks_first_is_not_called_overlapped(keys):
    handovers = network(12, 12, **keys).plan.handovers(0, 300)
    assert {(each.overlapped, each.had_room) for each in handovers} == {(False, True)}


def test_a_lone_satellite_covers_the_share_that_geometry_gives():
    net = network(1, 1, [(0, 0)], inclination_deg=0)
    mask = np.radians(10)
    share = (np.arccos(6378.137 / 7771 * np.cos(mask)) - mask) / np.pi
    handovers = net.plan.handovers(0, 4000)
    (station,) = coverage(net, handovers[-1].resumed_s - handovers[0].resumed_s)
    assert station.covered == pytest.approx(share, abs=0.005)
    assert all(each.resumed_s > each.t_s + 500 and not each.had_room for each in handovers)


def test_stations_without_lasers_stay_joined_through_relays():
    sites = [(45, lon) for lon in range(0, 40, 10)]
    net = network(24, 20, sites, antennas=3, lasers=False, relays=True)
    for second in range(300):
        # A route's links have carrier for a second on either side of it.
        lit = [c for c in net.plan.routable(second, second + 1) if c.up_s <= second - 1]
        graph = net.graph_of([c for c in lit if c.down_s >= second + 2], second)
        assert shortest_trees(graph, net.station_nodes[:1]).path(0, net.nodes - 1)
    assert len(net.plan.handovers(0, 300)) > 12


def test_a_relay_handover_is_overlapped_only_if_both_ends_make_it_together():
    sites = [(0, 0), (0, 20), (0, 40)]
    net = network(1, 20, sites, 3, 50, inclination_deg=0, lasers=False, relays=True)
    made = [(each.t_s, each.new) for each in net.plan.handovers(0, 60) if each.overlapped]
    assert set(Counter(made).values()) == {2}
    assert len(made) < len(net.plan.handovers(0, 60))


def test_real_iridium_hands_over_with_the_whole_overlap(reference_data):
    elements = reference_data / "elements" / "iridium_next_2025.tle"
    net = Network(load_scenario("iridium", [f"constellation={{elements='{elements}'}}"]))
    handovers = net.plan.handovers(0, 600)
    assert sum(each.overlapped for each in handovers) > 0.9 * len(handovers) > 30
    check_ports(net)
    check_sight(net)
    check_overlaps(net, 600)


@pytest.mark.thorough
def test_work_and_memory_grow_in_step_with_the_horizon():
    def cost(span_s):
        net, samples = network(), []
        orbits = net.sky.orbits
        net.sky.orbits = lambda times_s: samples.append(len(times_s)) or orbits(times_s)
        tracemalloc.start()
        net.plan.contacts(span_s, span_s)
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return np.array([sum(samples), held])

    assert (cost(8000) < 9 * cost(1000)).all()
