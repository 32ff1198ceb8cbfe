"""Gateways, PoPs and the access model, in `paths` and in the twin."""

import csv
import io
from datetime import UTC, datetime

import numpy as np
import pytest
from scipy import stats

import skyslice as api
from skyslice.surveys.round_trips import laser_hops, round_trips
from tests.scenarios import ACCESS
from workbench.engines import open_network

C_KM_S, EARTH_KM = 299_792.458, 6378.137
DOWNLOAD = {
    "kind": "permutation",
    "rate_mbps": 8,
    "direction": "downlink",
    "destinations": ["near"],
}
PROBES = {"path_interval_ms": 10, "slice_interval_ms": 0}


def added_ms(run, station="near"):
    """Each probe's time, and its round trip beyond light's."""
    query = "SELECT t_s, rtt_ms - geometric_ms FROM probes WHERE source = ? ORDER BY t_s"
    return np.array(run.rows(query, station), float).T


def test_a_station_goes_by_bent_pipe_where_it_can_and_by_laser_where_not():
    network = open_network(ACCESS)
    near, far = round_trips(network, network.graph(0))
    assert [network.names[node] for node in near.path[2:]] == ["west", "pop"]
    positions = network.positions(0)[list(near.path)]
    radio_km = np.linalg.norm(np.diff(positions[:3], axis=0), axis=1).sum()
    fibre_km = 1.5 * EARTH_KM * np.radians(1)
    assert near.rtt_s == pytest.approx(2 * (radio_km + 1.5 * fibre_km) / C_KM_S, rel=1e-3)
    assert laser_hops(network, far.path) >= 4


def test_a_station_takes_the_nearest_pop_unless_it_names_one():
    pops = [{"name": "pop", "lat": 0, "lon": 2}, {"name": "other", "lat": 0, "lon": 80}]

    def pops_used(keys):
        network = open_network(ACCESS, {"ground.pops": pops} | keys)
        return [network.stations[each].name for each in network.pop_of]

    assert pops_used({}) == ["pop", "other"]
    assert pops_used({"ground.stations.1.pop": "pop"}) == ["pop", "pop"]
    with pytest.raises(api.InputError, match=r"no PoP 'othre'.*other"):
        pops_used({"ground.stations.1.pop": "othre"})


def test_a_pop_far_from_every_gateway_can_be_given_one():
    keys = {"ground.pops": [{"name": "pop", "lat": 0, "lon": 88}], "ground.pop_gateway_km": 500}
    network = open_network(ACCESS, keys)
    _, far = round_trips(network, network.graph(0))
    assert [network.names[node] for node in far.path[2:]] == ["pop gateway", "pop"]


def test_the_built_in_needs_only_a_citys_name(skyslice):
    done = skyslice("paths", "starlink-access", "--set", 'ground.stations=["Berlin"]')
    (row,) = csv.DictReader(io.StringIO(done.stdout))
    assert (row["source"], row["destination"]) == ("Berlin", "Frankfurt")
    assert 25 < float(row["rtt_ms"]) < 45


def test_each_direction_waits_as_its_keys_say(tmp_path):
    access = {
        "uplink": {"least_ms": 2, "wait_ms": 6, "wait_shape": 3},
        "downlink": {"least_ms": 1, "wait_ms": 2, "wait_shape": 1},
    }
    run = api.simulate(ACCESS | {"access": access, "probes": PROBES}, 30, out=tmp_path)
    # Two gamma distributions of one scale add up to a third.
    assert stats.kstest(added_ms(run)[1], stats.gamma(4, loc=3, scale=2).cdf).statistic < 0.05


def test_spikes_and_steps_come_at_the_operators_seconds(tmp_path):
    quiet = {"least_ms": 0, "wait_ms": 0, "step_ms": 2}
    keys = {
        "start": datetime(2025, 1, 1, 0, 0, 5, tzinfo=UTC),
        "access": {"model": "starlink", "uplink": quiet, "downlink": quiet, "spike_ms": 60},
        "probes": PROBES,
    }
    t_s, extra_ms = added_ms(api.simulate(ACCESS | keys, 55, out=tmp_path))
    assert set(np.round(t_s[extra_ms > 20]) + 5) == {12, 27, 42, 57}
    periods = [extra_ms[(t_s > start + 1) & (t_s < start + 14)] for start in (7, 22, 37)]
    assert max(np.ptp(each) for each in periods) < 0.1
    assert len({round(each.mean(), 1) for each in periods}) == 3


def test_a_dish_changes_satellite_as_often_as_starlinks_do():
    def share(*keys):
        handovers = open_network("starlink-access", keys).plan.handovers(0, 600)
        assert {each.t_s % 15 for each in handovers} == {12}
        return len(handovers) / 40

    assert share("access.change_share=0") < 0.59 <= share() <= 0.86
    assert share("access.change_share=1") == 1


def test_traffic_runs_to_the_pop_and_a_feeder_link_limits_it(tmp_path):
    scenario = ACCESS | {"slices": [{"name": "web", "traffic": [DOWNLOAD]}]}
    free = api.simulate(scenario, 20, out=tmp_path / "free")
    held = api.simulate(
        scenario, 20, overrides={"links.feeder.rate_mbps": 4}, out=tmp_path / "held"
    )
    assert free.rows("SELECT source, destination FROM flows") == [("pop", "near")]
    assert free.summary["delivered_mbps"] == pytest.approx(8, rel=0.06)
    assert held.summary["delivered_mbps"] == pytest.approx(4, rel=0.08)


def test_a_duration_may_be_a_numpy_number(tmp_path):
    assert api.simulate(ACCESS, np.float64(2), out=tmp_path).summary["complete"] == 1


def test_a_router_may_spread_load_over_gateways(tmp_path):
    slices = [{"name": "web", "routing": "balanced", "traffic": [DOWNLOAD]}]
    keys = {"slices": slices, "links": {"feeder": {"rate_mbps": 5}}}
    assert api.simulate(ACCESS | keys, 10, out=tmp_path).summary["delivered_mbps"] > 7


def test_the_packet_engine_refuses_delays_that_it_would_leave_out():
    with pytest.raises(api.InputError, match="packet engine has no access delays"):
        api.simulate(ACCESS | {"access": {"model": "starlink"}}, 2, engine="packet")
