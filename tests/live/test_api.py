"""The Python API on the live network."""

import json
import subprocess
import sys

import pytest

import skyslice

SCRIPT = """
import json, sys
import skyslice
from beside import BLOCKS
from policies.routing import make_router

class Mine:
    def __init__(self, slices, more):
        self.blocks = [BLOCKS + more] * slices
    def allocate(self, requested, context): return self.blocks
    def learn(self, violated, peak): pass

scenario = skyslice.load(json.loads(sys.argv[1]), {"policies.Mine.more": 2})
run = skyslice.run(scenario, 3, allocator=Mine, router=lambda: make_router("min-hop"), out="out")
print(json.dumps([run.summary, run.table("windows")["allocator"].unique().tolist()]))
"""


def test_a_scripts_own_class_and_function_control_a_live_run(ring, tmp_path):
    (folder := tmp_path / "scripts").mkdir()
    (folder / "mine.py").write_text(SCRIPT)
    (folder / "beside.py").write_text("BLOCKS = 11")
    command = [sys.executable, folder / "mine.py", json.dumps(ring())]
    summary, allocators = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert (summary["complete"], summary["mean_resource_blocks"], allocators) == (1, 13, ["Mine"])
    # The folder has all that it takes to run it again.
    again = skyslice.simulate(tmp_path / "out/scenario.json", 200, out=tmp_path / "again")
    assert (again.summary["mean_resource_blocks"], again.caveats) == (13, [])


@pytest.mark.thorough
def test_a_block_uses_the_network_and_rain_limits_a_traced_link(ring, tmp_path, until):
    (trace := tmp_path / "trace.csv").write_text("t_s,capacity_mbps,owd_ms\n0,50,5\n1,50,5\n")

    scenario = ring(
        time_scale=1,
        links={"changes": [{"kind": "ground", "trace": str(trace)}]},
        slices=[{"name": "s"}],
    )
    with skyslice.start(scenario, out=tmp_path / "out") as live:
        subprocess.run(live.command("quito-s", "ping", "-c", 1, "-w", 20, "nairobi-s"), check=True)
        with pytest.raises(skyslice.InputError, match="did you mean 'Quito'"):
            live.fault("rain", "Kuito")
        live.fault("rain", "Quito", fade_db=60)
        # The path probes skip the meters, so only the faded link can make them wait or lose them.
        slow = (
            "SELECT count(*) FROM probes WHERE kind = 'path' AND (rtt_ms > 1000 OR lost = 'fault')"
        )
        until(lambda: skyslice.open_run(live.folder).rows(slow)[0][0] > 3)
    assert skyslice.open_run(live.folder).summary["faults"] == 1
