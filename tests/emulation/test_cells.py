"""Terminals, beams and satellites in the fluid model."""

import numpy as np
import pytest

import skyslice
from skyslice.addresses import host_at
from skyslice.hosts import list_hosts, list_terminals
from skyslice.links.beams import beams_of
from skyslice.network import Network

#: Every block carries 90 kbit/s, so a pool carries 18 Mbit/s.
POOL_MBPS = 18
FAR = {"name": "far", "lat": 0, "lon": 60}


def scenario(stations, **keys):
    walker = {"inclination_deg": 0, "satellites": 12, "planes": 1, "altitude_km": 1400}
    return {
        "constellation": {"walker": walker},
        "ground": {"stations": stations},
        "radio": {"max_bits_per_hz": 0.5},
        "slicing": {"allocator": "static"},
        "probes": {"path_interval_ms": 0, "slice_interval_ms": 0},
        **keys,
    }


def uplink_mbps(tmp_path, count, apart_deg, **overrides):
    """What stations in a row can send together, each to a far station of its own."""
    near = [{"name": f"n{n}", "lat": n * apart_deg, "lon": 0} for n in range(count)]
    far = [{"name": f"f{n}", "lat": 0, "lon": 60 + 30 * n} for n in range(count)]
    traffic = {"kind": "permutation", "rate_mbps": 30}
    traffic |= {"sources": [s["name"] for s in near], "destinations": [s["name"] for s in far]}
    keys = scenario(near + far, slices=[{"name": "a", "traffic": [traffic]}])
    run = skyslice.simulate(keys, 10, overrides=overrides, out=tmp_path)
    return run.summary["delivered_mbps"] * 1200 / 1158


@pytest.mark.parametrize(
    ("apart_deg", "overrides", "pools"),
    [
        (0.02, {}, 1),
        (0.02, {"radio.beam_km": 0}, 5),
        (1, {}, 5),
        (1, {"radio.satellite_beams": 2}, 2),
        (1, {"slicing.pools": {"n0": 100}}, 4.5),
    ],
)
def test_stations_share_their_beam_and_their_satellite(tmp_path, apart_deg, overrides, pools):
    mbps = uplink_mbps(tmp_path, 5, apart_deg, **overrides)
    assert mbps == pytest.approx(pools * POOL_MBPS, rel=0.02)


def test_a_shared_beam_serves_what_is_asked_before_any_margin(tmp_path):
    twins = [{"name": name, "lat": 0, "lon": 0} for name in ("busy", "idle")]
    traffic = {"kind": "permutation", "rate_mbps": 15, "sources": ["busy"], "destinations": ["far"]}
    keys = scenario([*twins, FAR], slices=[{"name": "a", "traffic": [traffic]}])
    windows = skyslice.simulate(keys, 6, out=tmp_path).table("windows")
    shared = windows.query("station != 'far' and direction == 'uplink'")
    assert shared.groupby("t_s")["blocks"].sum().tolist() == pytest.approx([200] * 6)
    assert not shared.query("t_s > 0")["violated"].any()


@pytest.mark.parametrize("seed", range(5))
def test_no_beam_is_wider_than_it_may_be_and_no_two_could_be_one(seed):
    sites = np.random.default_rng(seed).uniform(0, 60, (40, 3))
    beams = beams_of(sites, 24)
    widths = np.linalg.norm(sites[:, None] - sites, axis=-1)
    for one in set(beams):
        for other in set(beams):
            assert (widths[beams == one][:, beams == other].max() < 24) == (one == other)


def test_terminals_share_evenly_and_each_active_one_wants_what_it_is_owed(tmp_path):
    rows = [f"0,near,far,tcp,99,{n},{n}" for n in range(1, 9) for _ in range(n)]
    header = "start,source,destination,protocol,duration_s,source_terminal,destination_terminal"
    (flows := tmp_path / "flows.csv").write_text("\n".join([header, *rows]))
    keys = scenario(
        [{"name": "near", "lat": 0, "lon": 0}, FAR],
        slices=[{"name": "a", "user_mbps": 0.9}],
        workloads=[{"kind": "flows", "file": flows}],
    )
    overrides = {"ground.terminals": 20, "slicing.pools": {"near": 40}}
    run = skyslice.simulate(keys, 20, overrides=overrides, out=tmp_path / "run")
    received = run.table("flows").groupby("source_terminal")["received_bytes"].sum()
    assert received.max() < 1.1 * received.min()
    uplink = run.table("windows").query("station == 'near' and direction == 'uplink' and t_s > 4")
    assert uplink["peak_blocks"].tolist() == pytest.approx([8 * 10] * 15)
    assert 250 < uplink["queued_ms"].mean() <= 500

    (tmp_path / "flows.csv").write_text(f"{header}\n0,near,far,tcp,9,21,1")
    with pytest.raises(skyslice.InputError, match="source_terminal is 21, and near has 1 to 20"):
        skyslice.simulate(keys, 1, overrides=overrides, out=tmp_path / "bad")


@pytest.mark.parametrize(("stations", "terminals"), [(255, 250), (1000, 63)])
def test_every_terminal_has_an_address_and_a_name_of_its_own(stations, terminals):
    sites = [{"name": f"s-{n}", "lat": 0, "lon": n / 3} for n in range(stations)]
    sites[0]["terminals"] = sites[-1]["terminals"] = terminals
    network = Network(skyslice.load(scenario(sites)))
    everyone = list_hosts(network) + list_terminals(network)
    assert len(everyone) == stations + 2 * (terminals - 1)
    assert (
        len({each.name for each in everyone}) == len({e.address for e in everyone}) == len(everyone)
    )
    for each in everyone:
        assert (host_at(each.address).station + 1) & network.station_mask == each.station + 1
    sites[0]["terminals"] += 1
    with pytest.raises(skyslice.InputError, match="terminals"):
        Network(skyslice.load(scenario(sites)))


def test_the_default_run_meets_its_slas_and_needs_its_router(tmp_path):
    summary = skyslice.simulate("default", 900, out=tmp_path / "a").summary
    assert (summary["sla_met"], summary["delivered_mbps"] > 40) == (1, True)
    assert max(summary["sla_violation_rate"], summary["shadow.forecast.sla_violation_rate"]) <= 0.01
    assert summary["shadow.forecast.mean_resource_blocks"] < summary["mean_resource_blocks"] / 2
    plain = skyslice.simulate("default", 900, router="min-delay", out=tmp_path / "b").verdicts
    assert set(plain.query("not met")["cause"]) == {"queue"}
    # The most urgent slice is not the one that a full laser drops.
    assert plain.query("slice == 'iot'")["met"].all()
