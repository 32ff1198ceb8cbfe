"""Every command as a user calls it, on small and large inputs, from start to exit.

Each is run twice: first with nothing compiled, and then again.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.live.runs import random_sites
from benchmarks.options import Figures, Options
from skyslice.errors import RunError
from skyslice.files.writing import write_csv
from workbench.cli.progress_bar import tracked

#: In a command, OUT is a new path, and CITIES a file of 100 random stations.
SMALL = {
    "help": "--help",
    "check": "check",
    "paths": "paths --at 600",
    "starris": "starris --out OUT",
    "chain": "chain showcase --set chaining.placer=search",
    "simulate": "simulate --duration 900 --out OUT",
    "report": "report simulate-1 --csv --figures pdf --out OUT",
}
LARGE = {
    "check_large": "check starlink --set ground.stations=CITIES",
    "paths_large": "paths starlink --at 3600 --set ground.stations=CITIES",
    "starris_large": "starris --elements 4096 --indoors 8 --outdoors 8 --out OUT",
    "simulate_large": "simulate starlink --duration 600 --out OUT",
    "simulate_packets": "simulate starlink --engine packet --out OUT",
    "report_large": "report simulate_large-1 --csv --figures pdf --out OUT",
    "sweep": "sweep --vary slicing.allocator=mbrl,forecast --seeds 3 --duration 900 --out OUT",
    "run": "run --duration 1 --out OUT",
}


def run(options: Options) -> Figures:
    figures: Figures = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sites = random_sites(np.random.default_rng(options.seed), [f"s{n}" for n in range(100)])
        with (folder / "CITIES").open("w") as stream:
            write_csv(stream, list(sites[0]), (list(each.values()) for each in sites))
        commands = SMALL if options.quick else SMALL | LARGE
        for key in tracked(list(commands), "Timing"):
            for turn, suffix in enumerate(("first_s", "s")):
                words = commands[key].replace("OUT", f"{key}-{turn}").split()
                seconds, silence_s = _time(words, folder, folder / f"compiled-{key}")
                figures[f"{key}_{suffix}"] = seconds
                figures[f"{key}_silence_s"] = max(silence_s, figures.get(f"{key}_silence_s", 0))
    return figures


def _time(words: list[str], folder: Path, cache: Path) -> tuple[float, float]:
    """The seconds that a command takes, and those until it first prints."""
    began_s = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "workbench", *words],
        cwd=folder,
        env=os.environ | {"NUMBA_CACHE_DIR": str(cache)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        assert process.stdout
        printed = process.stdout.read(1)
        silence_s = time.perf_counter() - began_s
        printed += process.stdout.read()
    if process.returncode:
        raise RunError(f"skyslice {' '.join(words)} failed: {printed.decode()[-500:]}")
    return time.perf_counter() - began_s, silence_s
