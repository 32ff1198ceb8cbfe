"""The default choice of satellites: short routes, shells joined, and beams left for others."""

from dataclasses import astuple

import numpy as np
import pytest

from skyslice.contacts.islands import find_islands, needed_islands
from skyslice.files.writing import write_csv
from skyslice.network import Network
from skyslice.paths import shortest_trees
from skyslice.scenario import load_scenario, parse_scenario
from skyslice.scenario.schema import EmulationSettings
from skyslice.surveys.corridor import for_live
from skyslice.surveys.stretch import survey_routes

MEDIAN, P90 = 1.25, 1.6
STARLINK = {
    "walker": {
        "inclination_deg": 53,
        "satellites": 1584,
        "planes": 72,
        "phasing": 39,
        "altitude_km": 550,
    }
}
LONDON_NEW_YORK = [(51.51, -0.13), (40.71, -74.01)]
FOUR_CITIES = [(48.85, 2.35), (41.85, -87.65), (35.69, 139.69), (40.42, -3.7)]
SVALBARD = (78.2, 15.6)


def network(constellation, sites, choice=None, **ground):
    stations = [{"name": f"s{n}", "lat": lat, "lon": lon} for n, (lat, lon) in enumerate(sites)]
    table = {"constellation": constellation, "ground": {"stations": stations, **ground}}
    return Network(parse_scenario(table | ({"handover": {"choice": choice}} if choice else {})))


def random_sites(count, seed=0):
    rng = np.random.default_rng(seed)
    return np.column_stack([rng.uniform(-45, 52, count), rng.uniform(-180, 180, count)]).tolist()


def shells(folder, *shapes):
    """Every shell of a file. Each shape is an inclination and the revolutions in a day."""
    rows = [
        ("2025-01-01T00:00:00", motion, 1e-4, tilt, 36 * plane, 0, 36 * slot + 3.6 * plane)
        for tilt, motion in shapes
        for plane in range(10)
        for slot in range(10)
    ]
    header = "EPOCH MEAN_MOTION ECCENTRICITY INCLINATION RA_OF_ASC_NODE ARG_OF_PERICENTER"
    with (folder / "shells.csv").open("w") as stream:
        write_csv(stream, [*header.split(), "MEAN_ANOMALY"], rows)
    return {"elements": folder / "shells.csv", "shell": "all"}


def meets_the_target(survey):
    median, p90 = np.quantile(survey.stretches, [0.5, 0.9])
    return 1 <= median <= MEDIAN and p90 <= P90 and survey.avoidable_share == 0


def test_london_to_new_york_does_not_go_the_long_way_round():
    def rtt_ms(net):
        return 2000 * shortest_trees(net.graph(600), net.station_nodes).delay_s[0, -1]

    assert 40 < rtt_ms(network(STARLINK, LONDON_NEW_YORK)) < 46
    # Reports draw their maps from stored scenarios, so the plan of these keys must not change.
    stored = network(STARLINK, LONDON_NEW_YORK, "longest", antennas=2)
    assert rtt_ms(stored) == pytest.approx(222, abs=1)


@pytest.mark.parametrize("stations", [6, 40])
def test_default_routes_are_short_and_their_handovers_overlap(stations):
    net = network(STARLINK, random_sites(stations))
    assert meets_the_target(survey_routes(net, 600, 20))
    assert {each.overlapped for each in net.plan.handovers(0, 600)} == {True}
    one_link = network(STARLINK, random_sites(stations), "longest", antennas=2)
    assert not meets_the_target(survey_routes(one_link, 600, 20))


@pytest.mark.parametrize(
    "name", ["default", "showcase", "starlink", "kuiper", "telesat", "oneweb", "iridium"]
)
def test_built_in_scenarios_have_short_routes_and_overlapped_handovers(name):
    net = Network(load_scenario(name))
    until_s = 3000 / net.scenario.time_scale
    assert meets_the_target(survey_routes(net, until_s, 40))
    assert {each.overlapped for each in net.plan.handovers(0, until_s)} == {True}


@pytest.mark.parametrize("shell", [1, "all"])
def test_routes_over_real_starlink_are_short(reference_data, shell):
    elements = {"elements": reference_data / "elements" / "starlink_2022.tle", "shell": shell}
    assert meets_the_target(survey_routes(network(elements, random_sites(8)), 900, 30))


@pytest.mark.parametrize("antennas", [2, 3, 4])
def test_two_shells_leave_no_pair_apart(tmp_path, antennas):
    both = shells(tmp_path, (53, 13.16), (60, 12.9))
    assert survey_routes(network(both, FOUR_CITIES, antennas=antennas), 3000).unreachable_pairs == 0
    apart = survey_routes(network(both, FOUR_CITIES, "longest", antennas=2), 3000)
    assert apart.unreachable_pairs > 0
    assert apart.avoidable_share == apart.unreachable_share > 0


def test_a_station_that_sees_only_the_polar_shell_reaches_the_others(tmp_path):
    net = network(shells(tmp_path, (40, 13.16), (88, 12.5)), [*FOUR_CITIES, SVALBARD])
    seen = net.sky.ground_margin(net.sky.orbits(np.arange(0, 3000, 30.0)))[:, -1] > 0
    islands = find_islands(net.satellites, net.sky.constellation.links)
    assert len(set(islands[seen.any(axis=0)])) == 1 < len(set(islands))
    assert survey_routes(net, 3000).unreachable_pairs == 0


def test_stations_need_the_islands_that_join_them_and_no_more():
    # The first two stations see islands 0 and 1, and the third sees 1 and 2.
    in_sight = np.array([[[1, 1, 0], [1, 1, 0], [0, 1, 1]]], bool)
    assert needed_islands(in_sight, 3).tolist() == [[False, True, False]] * 3
    # Each pair shares an island of its own, which takes two links at every station.
    in_sight = ~np.eye(3, dtype=bool)[None]
    assert (needed_islands(in_sight, 2) == in_sight[0]).all()
    assert needed_islands(in_sight, 1).sum(axis=1).tolist() == [0, 1, 1]


def test_spare_links_leave_beams_for_a_crowd_of_stations():
    sparse = load_scenario().constellation
    crowd = [(lat, lon) for lat in range(30, 38) for lon in range(6)]
    assert survey_routes(network(sparse, crowd), 900, 20).unreachable_pairs == 0
    assert survey_routes(network(sparse, crowd, "longest"), 900, 20).unreachable_pairs > 0


def test_a_corridor_of_several_shells_has_the_same_ground_links(tmp_path):
    whole = network(shells(tmp_path, (53, 13.16), (88, 12.5)), [*LONDON_NEW_YORK, SVALBARD])
    per_hop = whole.scenario.model_copy(update={"emulation": EmulationSettings(fast_path=False)})
    corridor = for_live(Network(per_hop), 400)

    def links(net):
        ground = (each for each in net.plan.contacts(0, 400) if each.b >= net.satellites)
        return [(net.names[c.a], net.names[c.b], c.up_s, min(c.end_s, 400)) for c in ground]

    assert corridor.nodes < whole.nodes
    assert links(corridor) == links(whole)


def test_a_plan_over_several_shells_is_the_same_however_it_is_asked(tmp_path):
    near, far = (network(shells(tmp_path, (53, 13.16), (88, 12.5)), FOUR_CITIES) for _ in "ab")
    far.plan.contacts(900, 900)
    for t_s in range(0, 600, 7):
        ours, theirs = (
            [astuple(each)[:5] for each in net.plan.routable(t_s, t_s + 5)] for net in (near, far)
        )
        assert ours == theirs
