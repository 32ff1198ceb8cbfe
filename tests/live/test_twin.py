"""The twin against real switches, and a user's policy in a live sweep."""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.twin import compare
from skyslice.scenario import parse_scenario

ROOT = Path(__file__).parents[2]


def test_the_twin_delivers_what_a_real_meter_does(ring, tmp_path):
    traffic = [{"kind": "permutation", "rate_mbps": 1}]
    scenario = ring(slices=[{"name": "capped", "max_mbps": 0.6, "traffic": traffic}])
    figures = compare(parse_scenario(scenario), 5, tmp_path)
    assert figures["delivered_error_percent"] < 10
    assert figures["rtt_error_ms"] < 5


@pytest.mark.alone
@pytest.mark.thorough
def test_the_tutorial_ends_in_a_live_run_which_a_sweep_can_make(tmp_path):
    steps = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/own-policy.md").read_text(), re.DOTALL)
    live = steps[-1].replace("skyslice run", "skyslice sweep --live --seeds 1")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"SKYSLICE": str(ROOT), "PATH": path}
    subprocess.run(["bash", "-ec", steps[0] + live], cwd=tmp_path, env=environment, check=True)
    with (tmp_path / "live/runs.csv").open() as file:
        (run,) = csv.DictReader(file)
    assert int(run["windows"]) >= 3
    assert run["policy_fallbacks"] == "0"
    assert float(run["delivered_mbps"]) > 0
