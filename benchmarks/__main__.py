"""Runs one benchmark and prints its figures. Whatever else it prints goes to standard error."""

import importlib
import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.options import Options
from skyslice.errors import InputError, suggest

#: Each benchmark's module, which has `run(options)`.
MODULES = {
    "access": "access.main",
    "access-study": "access.study",
    "chaining": "chaining.main",
    "chaining-paper": "chaining.paper",
    "commands": "commands",
    "congestion": "congestion.main",
    "congestion-downlink": "congestion.downlink",
    "congestion-live": "congestion.live",
    "congestion-paper": "congestion.paper",
    "control-planes": "control_planes.main",
    "environments": "learning.environments",
    "faults": "live.faults",
    "fidelity": "live.fidelity",
    "full-shell": "full_shell.main",
    "learning": "learning.main",
    "load": "live.load",
    "routing": "routing.main",
    "routing-live": "routing.live",
    "routing-paper": "routing.paper",
    "routing-rules": "routing.rules",
    "scale": "scale.main",
    "slicing": "slicing.main",
    "slicing-live": "slicing.live",
    "slicing-paper": "slicing.paper",
    "soak": "live.soak",
    "standby": "live.standby",
    "starris": "starris.main",
    "starris-live": "starris.live",
    "starris-paper": "starris.paper",
    "twin": "twin",
    "whole-shell": "live.whole_shell",
}


def main(
    name: Annotated[str, typer.Argument(help=", ".join(MODULES))],
    quick: Annotated[bool, typer.Option("--quick", help="Take a minute or two.")] = False,
    seed: Annotated[int, typer.Option(min=0, help="Redraw every input.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print one flat object.")] = False,
    out: Annotated[Path, typer.Option(help="Where plots go.")] = Path("results"),
) -> None:
    try:
        if name not in MODULES:
            raise InputError(f"no benchmark {name!r}; {suggest(name, MODULES)}")
        (out / name).mkdir(parents=True, exist_ok=True)
        with redirect_stdout(sys.stderr):
            module = importlib.import_module(f"benchmarks.{MODULES[name]}")
            measured = module.run(Options(quick, seed, out / name))
    except InputError as error:
        print(f"bench: {error}", file=sys.stderr)
        raise typer.Exit(2) from None
    figures = {key: float(value) for key, value in measured.items()}
    if as_json:
        print(json.dumps(figures, allow_nan=False))
    else:
        width = max(map(len, figures))
        print("\n".join(f"{key:<{width}}  {value:.5g}" for key, value in figures.items()))


if __name__ == "__main__":
    typer.run(main)
