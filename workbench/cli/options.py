"""Arguments that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

ScenarioName = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A scenario file, or a built-in name.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override one key of the scenario."),
]
Out = Annotated[
    Path | None, typer.Option(help="The run's folder. By default a new one under runs/.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
RunFolder = Annotated[
    Path | None, typer.Option("--run", help="The run's folder, when several runs are up.")
]


WorkerCount = Annotated[
    int | None, typer.Option("--workers", min=1, max=1024, help="How many local processes.")
]
RayAddress = Annotated[
    str | None, typer.Option("--ray", metavar="HOST:PORT", help="Use this Ray cluster's workers.")
]


class ModelName(StrEnum):
    FLUID = "fluid"
    PACKET = "packet"


EngineOption = Annotated[
    ModelName,
    typer.Option(help="fluid: the controller on a model. packet: routers on single packets."),
]
