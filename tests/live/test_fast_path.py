"""The fast path in whole runs. `test_offload_rules.py` compares it frame by frame."""

import re

import pytest

from emulation.live.ovs import ofctl
from skyslice.addresses import switch_name
from skyslice.scenario import load_scenario

LOST = "SELECT * FROM probes WHERE kind = 'path' AND lost IS NOT NULL"
PROBES = "SELECT count(*) FROM probes WHERE kind = 'path'"
SWITCHED = "SELECT sum(switched_hops) FROM emulator"


def tell(run, node, *words):
    name = switch_name(node)
    return ofctl(run.emulation.runtime / name / f"{name}.mgmt", *words)


@pytest.mark.parametrize("ring_both_ways", [True, False], indirect=True)
def test_the_share_says_which_way_the_frames_went(start, ring_both_ways):
    run = start(scenario := ring_both_ways())
    run.wait_for(PROBES, 30)
    summary = run.finish()
    assert summary["fast_path_share"] == scenario["emulation"]["fast_path"]
    assert summary["live_satellites"] == 10


@pytest.mark.thorough
def test_rules_changed_under_traffic_lose_nothing_and_count_their_frames(start, ring_both_ways):
    run = start(ring_both_ways(time_scale=10, probes={"path_interval_ms": 10}))
    nodes, rule = range(run.network.nodes), "table=0,priority=50,mpls"
    for _ in range(2):
        before = run.one(SWITCHED) or 0
        for node in nodes:
            tell(run, node, "add-flow", f"{rule},actions=goto_table:1")
        run.wait_for(SWITCHED, before + 200)
        run.wait_for(PROBES, run.one(PROBES) + 100)
        listed = "".join(tell(run, node, "dump-flows", "table=0,mpls") for node in nodes)
        assert sum(map(int, re.findall(r"n_packets=(\d+)", listed))) > 0
        for node in nodes:
            tell(run, node, "del-flows", "--strict", rule)
        run.wait_for(PROBES, run.one(PROBES) + 100)
    summary = run.finish()
    assert run.rows(LOST) == []
    assert summary["openflow_errors"] == 0
    # No satellite's ports seemed to go away as they became real interfaces.
    assert run.rows("SELECT * FROM events WHERE kind IN ('switch', 'fast_path_off')") == []


def test_a_switch_that_cannot_be_followed_is_counted_and_still_forwards(start, ring):
    run = start(ring(time_scale=10))
    for node in range(run.network.satellites):
        tell(run, node, "set-frags", "drop")
    run.wait_for(SWITCHED, 50)
    summary = run.finish()
    assert summary["fast_path_fallbacks"] == 10
    assert 0 < summary["fast_path_share"] < 1
    assert run.rows(LOST) == []


@pytest.mark.alone
def test_a_whole_shell_hands_over_without_loss(start):
    overrides = {"time_scale": 10, "probes.path_interval_ms": 20, "slicing.allocator": "static"}
    run = start(load_scenario("starlink", overrides))
    run.wait_for("SELECT count(*) FROM handovers", 2)
    summary = run.finish()
    assert (summary["live_satellites"], summary["fast_path_share"]) == (1584, 1)
    assert summary["path_probes"] > 50
    assert summary["openflow_errors"] == 0
    assert run.rows(LOST) == []
