"""`skyslice weights`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from workbench.cli.options import AsJson

SHIPPED = {
    "fl-a2c": "routing/fl_a2c/actor.npz",
    "qlcc": "congestion/qlcc.npz",
    "threshold": "congestion/threshold.npz",
    "taca": "chaining/taca.safetensors",
    "ppo": "starris/ppo.safetensors",
}


def command(
    files: Annotated[
        list[Path] | None,
        typer.Argument(help="From `skyslice train`. By default the shipped ones."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say what weights were trained on. With --json, that includes the whole scenario."""
    import policies
    from policies.provenance import read_provenance

    shipped = {name: Path(policies.__file__).parent / file for name, file in SHIPPED.items()}
    paths = {str(file): file for file in files} if files else shipped
    records = {name: read_provenance(path) for name, path in paths.items()}
    if as_json:
        print(json.dumps(records))
        return
    for name, record in records.items():
        if "command" in record:
            print(f"{name}: made with version {record['skyslice']} by: {record['command']}")
        else:
            print(f"{name}: does not record how it was made")
