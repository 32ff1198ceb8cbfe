"""Arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skyslice.errors import InputError, blaming

if TYPE_CHECKING:
    from skyslice.network import Network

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


def open_network(scenario: str, overrides: list[str] | None) -> "Network":
    from skyslice.network import Network
    from skyslice.scenario import load_scenario

    settings = load_scenario(scenario, overrides or ())
    with blaming(scenario):
        return Network(settings)


def open_runnable(scenario: str, overrides: list[str] | None) -> "Network":
    """As `open_network`, and refuses policies, guarantees or stations that cannot work."""
    from controller.core.checks import check_network

    network = open_network(scenario, overrides)
    with blaming(scenario):
        check_network(network)
    return network


def check_duration(duration: float | None) -> None:
    if duration is not None and not 0 < duration < float("inf"):
        raise InputError(f"--duration {duration:g}: give a number of seconds above 0")
