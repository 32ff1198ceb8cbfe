"""Policies that need more than the default scenario has, in the live constellation."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from skyslice.scenario import load_scenario
from workbench.report.outcomes import policy_outcomes
from workbench.run import open_runs

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.alone
@pytest.mark.skipif(os.geteuid() != 0, reason="QLCC needs root")
def test_the_showcase_runs_all_five_papers_through_a_handover_and_a_fault(start):
    own_table = {"policies.qlcc.weights": Path(__file__).parents[1] / "released" / "qlcc.npz"}
    quick = ["time_scale=50", "faults.0.at_s=2", "faults.0.duration_s=1"]
    run = start(load_scenario("showcase", [quick, own_table]))
    route = run.on("london-broadband", "ip", "route").stdout
    assert "congctl qlcc" in route
    run.wait_for("SELECT count(*) FROM handovers")
    run.wait_for("SELECT count(*) FROM deliveries WHERE slice = 'broadband'")
    run.wait_for("SELECT count(*) FROM flow_samples WHERE rtt_ms NOTNULL")
    summary = run.finish()
    assert summary["faults"] == 1
    assert summary["openflow_errors"] == summary["handover_lost_packets"] == 0
    assert all(
        summary[f"slice.{name}.delivered_mbps"] > 0 for name in ("video", "broadband", "secure")
    )
    passed = dict(run.rows("SELECT kind, sum(packets_out) FROM functions GROUP BY kind"))
    assert min(passed["firewall"], passed["monitor"]) > 100
    told = {each.policy for each in policy_outcomes(*open_runs([run.folder]), run.network)}
    assert told >= {"mbrl", "fl-a2c", "taca", "ppo", "qlcc"}


@pytest.mark.alone
@pytest.mark.thorough
def test_models_from_stable_baselines_allocate_and_route_live(start, tmp_path):
    folder = shutil.copytree(EXAMPLES / "agent", tmp_path / "agent")
    train = [sys.executable, "-c", "import trained; trained.train(steps=64)"]
    subprocess.run(train, cwd=folder, check=True, capture_output=True)
    run = start(load_scenario(folder / "scenario.toml"))
    run.wait_for("SELECT count(DISTINCT t_s) FROM windows WHERE allocator = 'slicer'", 3)
    run.wait_for("SELECT count(*) FROM deliveries WHERE slice = 'video'")
    assert run.finish()["policy_fallbacks"] == 0
