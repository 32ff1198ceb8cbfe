"""The checks of the full-shell benchmark, on a small shell: they pass, and they can fail."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from emulation.live.machine import isolation
from skyslice.scenario import parse_scenario

#: Runs the trial, and takes away the first station's base rules just before they are read.
TRIAL = """
import json, sys
from pathlib import Path
from benchmarks.full_shell import trial
from benchmarks.full_shell.switches import DummySwitches

rules = DummySwitches.rules

def robbed(self, node, table):
    if node == 10:
        self.ofctl(node, "del-flows", "table=4")
    return rules(self, node, table)

DummySwitches.rules, trial.EARLY_S, trial.WALKS_A_SECOND = robbed, 2, 10
print(json.dumps(trial.trial(Path(sys.argv[1]), 8, 3, 1)))
"""


@pytest.mark.thorough
def test_the_trial_finds_just_the_routes_that_are_missing(ring, tmp_path):
    (tmp_path / "scenario.json").write_text(parse_scenario(ring()).model_dump_json())
    command = [*isolation(), sys.executable, "-c", TRIAL, tmp_path]
    root = Path(__file__).parents[2]
    figures = json.loads(subprocess.check_output(command, cwd=root, timeout=90))
    assert (figures["switches"], figures["openflow_errors"]) == (13, 0)
    assert (figures["pair_seconds"], figures["late_pair_seconds"]) == (6 * 3, 2 * 3)
    assert 0 < figures["trace_walks_reached"] < figures["trace_walks"]
    assert figures["missed_deadlines"] > 6
