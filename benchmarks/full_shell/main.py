"""The controller drives a whole shell in real time: 1,584 satellites and 100 cities, all pairs."""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.options import Figures, Options
from benchmarks.scale.inputs import ANTENNAS, SHELL, draw_cities, network_of, write_shell
from emulation.live.machine import check_machine, isolation
from skyslice.errors import RunError
from skyslice.network import Network
from skyslice.record.folder import SCENARIO_FILE
from skyslice.scenario import load_scenario

#: Seconds for the controller to take the switches before the clock starts, and then to run for.
FULL_S, QUICK_S = (45, 300), (25, 20)


def run(options: Options) -> Figures:
    check_machine(Network(load_scenario()))
    rng = np.random.default_rng(options.seed)
    cities = draw_cities(rng)
    with TemporaryDirectory() as name:
        folder = Path(name)
        scenario = network_of(write_shell(folder, *SHELL, rng), cities, ANTENNAS).scenario
        (folder / SCENARIO_FILE).write_text(scenario.model_dump_json())
        arguments = folder, *(QUICK_S if options.quick else FULL_S), options.seed
        trial = [sys.executable, "-m", "benchmarks.full_shell.trial", *map(str, arguments)]
        done = subprocess.run(
            [*isolation(), *trial], cwd=Path(__file__).parents[2], stdout=subprocess.PIPE
        )
        for log in folder.glob("controller.log"):
            (options.out / log.name).write_bytes(log.read_bytes())
    if done.returncode:
        raise RunError(f"the trial failed; the controller's log is in {options.out}")
    return json.loads(done.stdout)
