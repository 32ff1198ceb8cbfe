import pytest

from skyslice.scenario import load_scenario

LOST = "SELECT * FROM probes WHERE kind = 'path' AND lost IS NOT NULL"
HANDOVERS = "SELECT count(*) FROM handovers"


@pytest.mark.thorough
def test_a_corridor_of_starlink_hands_over_without_loss(start):
    # Near stations and frequent handovers keep the corridor small and the test short.
    overrides = [
        'ground.stations=[{name="West", lat=38.7, lon=-9.1}, {name="East", lat=40.4, lon=-3.7}]',
        "time_scale=10",
        "emulation.fast_path=false",
        "handover.interval_s=4",
        "constellation.corridor.horizon_s=30",
        "probes.path_interval_ms=20",
        "slicing.allocator=static",
    ]
    run = start(load_scenario("starlink", overrides))
    assert run.network.satellites < 100
    run.wait_for(HANDOVERS, 3)
    summary = run.finish()
    assert summary["path_probes"] > 100
    assert summary["handovers_without_overlap"] == summary["openflow_errors"] == 0
    assert run.rows(LOST) == []


@pytest.mark.thorough
def test_without_lasers_packets_cross_a_station_and_survive_handovers(start, ring):
    walker = {"inclination_deg": 0, "satellites": 20, "planes": 1, "altitude_km": 1400}
    stations = [{"name": f"s{lon}", "lat": 0, "lon": lon} for lon in (0, 25, 50)]
    scenario = ring(
        time_scale=50,
        constellation={"walker": walker, "lasers": False},
        ground={"stations": stations, "antennas": 3, "relays": True},
        probes={"path_interval_ms": 20},
    )
    run = start(scenario)
    run.wait_for(HANDOVERS, 4)
    summary = run.finish()
    assert summary["handovers_without_overlap"] == 0
    assert run.rows(LOST) == []
    ends = "kind = 'path' AND source = 's0' AND destination = 's50'"
    assert run.one(f"SELECT count(*) FROM probes WHERE {ends} AND path LIKE '%s25%'") > 50
