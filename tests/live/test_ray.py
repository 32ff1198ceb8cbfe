"""A live sweep on a real Ray cluster of two nodes, on loopback."""

import csv

import pytest

from skyslice import open_run
from skyslice.scenario import parse_scenario
from tests.workbench.test_cluster import cluster  # noqa: F401


@pytest.mark.alone
@pytest.mark.thorough
def test_each_node_has_one_live_run_at_a_time(cluster, ring, skyslice, tmp_path):  # noqa: F811
    scenario = parse_scenario(ring(probes={"path_interval_ms": 0, "slice_interval_ms": 0}))
    (tmp_path / "ring.json").write_text(scenario.model_dump_json())
    words = "sweep", "ring.json", "--live", "--seeds", 3, "--duration", 2, "--out", "out"
    done = skyslice(*words, "--ray", cluster[0])
    assert done.returncode == 0, done.stderr
    with (tmp_path / "out/runs.csv").open(encoding="utf-8-sig") as table:
        assert [row["complete"] for row in csv.DictReader(table)] == ["1"] * 3
    spans = []
    for folder in (tmp_path / "out/runs").glob("*-live*"):
        facts = dict(open_run(folder).rows("SELECT key, value FROM run"))
        spans.append(
            [float(facts["origin_unix_s"]) + float(facts[k]) for k in ("ready_s", "end_s")]
        )
    assert len(spans) >= 3
    assert all(sum(start <= moment <= end for start, end in spans) <= 2 for moment, _ in spans)
