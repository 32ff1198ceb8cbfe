"""Runs each control plane on each shell."""

from datetime import timedelta
from functools import partial
from typing import Any

import numpy as np

from benchmarks.control_planes import failures, handovers
from benchmarks.options import Figures, Options
from skyslice.geometry.walker import DEFAULT_START
from skyslice.scenario import load_scenario

_TUNED = {"protocol": "ospf", "timers": "fast", "costs": "delay"}
PLANES = {
    "skyslice": {},
    "ospf": {"protocol": "ospf"},
    "ospf_tuned": _TUNED,
    "ospf_planned": _TUNED | {"costs": "plan"},
}


def run(options: Options) -> Figures:
    rng = np.random.default_rng(options.seed)
    figures: Figures = {}
    planes = ("skyslice", "ospf_tuned") if options.quick else PLANES
    for shell in ("default",) if options.quick else ("default", "iridium"):
        moving = handovers.draw(partial(_on_shell, shell, rng), rng, options)
        steady = failures.draw(partial(_on_shell, shell, rng), rng)
        for name in planes:
            control = {"control": PLANES[name]}
            measured = handovers.measure(moving | control, options)
            # The plan says nothing of failures, so they would cost what they do with tuned OSPF.
            if name != "ospf_planned":
                measured |= failures.measure(steady | control, options)
            print(f"{shell}: {name} is measured.")
            figures |= {f"{shell}.{name}.{key}": value for key, value in measured.items()}
    return figures


def _on_shell(name: str, rng: np.random.Generator) -> dict[str, Any]:
    """A built-in scenario's satellites and antennas, at a random date, with no traffic."""
    scenario = load_scenario(name)
    return {
        "start": DEFAULT_START + timedelta(seconds=int(rng.integers(86_400))),
        "constellation": scenario.constellation.model_dump(exclude_unset=True),
        "ground": scenario.ground.model_dump(include={"antennas", "min_elevation_deg"}),
        "slicing": {"allocator": "static"},
    }
