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


def names() -> list[str]:
    files = sorted(Path(__file__).parent.glob("*.py"))
    return [path.stem.replace("_", "-") for path in files if "\ndef run(" in path.read_text()]


def main(
    name: Annotated[str, typer.Argument(help=", ".join(names()))],
    quick: Annotated[bool, typer.Option("--quick", help="Take under a minute.")] = False,
    seed: Annotated[int, typer.Option(min=0, help="Redraw every input.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print one flat object.")] = False,
    out: Annotated[Path, typer.Option(help="Where plots go.")] = Path("results"),
) -> None:
    try:
        if name not in names():
            raise InputError(f"no benchmark {name!r}; {suggest(name, names())}")
        (out / name).mkdir(parents=True, exist_ok=True)
        with redirect_stdout(sys.stderr):
            module = importlib.import_module(f"benchmarks.{name.replace('-', '_')}")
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
