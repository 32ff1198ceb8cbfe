import pytest

HANDOVERS = "SELECT count(*) FROM handovers"
FAST_PROBES = {"path_interval_ms": 20}


def test_overlapping_handovers_lose_nothing(start, ring_both_ways):
    slices = [{"name": "base"}, {"name": "own", "routing": "ecmp"}]
    run = start(ring_both_ways(probes=FAST_PROBES, slices=slices))
    run.wait_for(HANDOVERS, 4)
    summary = run.finish()
    assert summary["handovers_without_overlap"] == 0
    assert summary["path_probes"] > 500
    assert run.rows("SELECT * FROM probes WHERE kind = 'path' AND lost IS NOT NULL") == []
    assert summary["handover_lost_packets"] == summary["openflow_errors"] == 0
    # Each pair's probes went by several satellites in turn, and none went unrecorded.
    by_pair = "count(DISTINCT path), max(sequence) - count(*) FROM probes WHERE kind = 'path'"
    pairs = run.rows(f"SELECT {by_pair} GROUP BY slice, source, destination")
    assert len(pairs) == 6
    assert all(paths > 1 and missing == 0 for paths, missing in pairs)


@pytest.mark.thorough
def test_without_the_overlap_handovers_lose_packets(start, ring_both_ways):
    run = start(ring_both_ways(probes=FAST_PROBES, handover={"overlap_s": 0}))
    run.wait_for(HANDOVERS, 2)
    summary = run.finish()
    assert summary["handover_lost_packets"] > 0
