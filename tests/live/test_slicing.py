"""Meters, isolation, cells and congestion control, on real packets."""

import pytest

STILL = {"time_scale": 1}


def flood(mbps, **keys):
    return {
        "kind": "periodic",
        "interval_ms": 8 * 1200 / (1e3 * mbps),
        "packet_bytes": 1200,
        **keys,
    }


def delivered_mbps(run, name, station, since_s):
    query = (
        "SELECT total(bytes), count(*) FROM deliveries WHERE slice = ? AND station = ? AND t_s > ?"
    )
    ((total, seconds),) = run.rows(query, name, station, since_s)
    return 8e-6 * total / seconds * 1200 / 1158


def test_a_slice_sending_five_times_its_maximum_costs_the_others_nothing(start, ring):
    ends = {"sources": ["Quito"], "destinations": ["Nairobi"]}
    slices = [
        {"name": "greedy", "max_mbps": 1, "priority": 5, "traffic": [flood(5, **ends)]},
        {"name": "modest", "guaranteed_mbps": 0.8, "traffic": [flood(0.3, **ends)]},
        {"name": "idle", "congestion": "reno"},
    ]
    run = start(ring(slices=slices, slicing={"allocator": "mbrl", "shadow": ["headroom"]}, **STILL))
    # Hosts of different slices cannot reach each other, even if they try.
    for words in ("route add 10.2.0.0/16", "neighbour add 10.2.0.3 lladdr 02:00:0a:02:00:03"):
        assert run.on("quito-idle", "ip", *words.split(), "dev", "eth0").returncode == 0
    run.on("quito-idle", "ping", "-c", "2", "-i", "0.1", "-W", "0.5", "10.2.0.3")
    counters = run.on("nairobi-modest", "nstat", "-asz", "IcmpInEchos").stdout
    assert counters.split()[-3:-1] == ["IcmpInEchos", "0"]
    assert "congctl reno" in run.on("quito-idle", "ip", "route").stdout
    run.wait_for("SELECT max(t_s) FROM windows", run.emulation.status.ready_s + 9)
    assert delivered_mbps(run, "greedy", "Nairobi", run.now() - 6) == pytest.approx(1, rel=0.15)
    offered = "SELECT avg(offered_bps) FROM windows WHERE slice = 'greedy' AND station = 'Quito' "
    offered += "AND direction = 'uplink' AND t_s > ?"
    assert run.one(offered, run.now() - 6) == pytest.approx(5e6, rel=0.15)
    summary = run.finish()
    ((sent, received),) = run.rows(
        "SELECT sent_bytes, received_bytes FROM flows WHERE slice = 'modest'"
    )
    assert received == sent > 200_000
    assert summary["slice.modest.probe_loss"] == summary["slice.idle.probe_loss"] == 0
    assert summary["slice.greedy.probe_loss"] > 0
    assert summary["shadow.headroom.mean_resource_blocks"] > 0


@pytest.mark.alone
@pytest.mark.thorough
def test_a_surface_raises_the_goodput_of_indoor_users(start, ring):
    users = {"outdoors": 0, "indoors": 2}
    cells = [
        {"station": "Libreville", "policy": "optimiser", **users},
        {"station": "Nairobi", "policy": "off", **users},
    ]
    traffic = [flood(2, sources=["Quito"])]
    strong = {"uplink": {"eirp_dbw_per_block": 50}, "downlink": {"eirp_dbw_per_block": 50}}
    slices = [{"name": "indoor", "guaranteed_mbps": 0, "traffic": traffic}]
    slicing = {"allocator": "static", "resource_blocks": 2}
    run = start(ring(cells=cells, slices=slices, slicing=slicing, radio=strong, **STILL))
    run.wait_for("SELECT max(t_s) FROM windows", run.emulation.status.ready_s + 5)
    received = "SELECT total(bytes) FROM deliveries WHERE station = ?"
    assert run.one(received, "Libreville") > 3 * run.one(received, "Nairobi")
    assert run.one(received, "Libreville") > 300_000
    assert run.finish()["policy_fallbacks"] == 0
