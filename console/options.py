"""Arguments that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skyslice.errors import InputError

if TYPE_CHECKING:
    from skyslice.network import Network

ScenarioName = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A scenario file, or a built-in name.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override one key of the scenario."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
RunFolder = Annotated[
    Path | None, typer.Option("--run", help="The run's folder, when several runs are up.")
]


@contextmanager
def blaming(scenario: str) -> Iterator[None]:
    """Put the scenario's name before any complaint about its keys."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{scenario}: {error}") from None


def open_network(scenario: str, overrides: list[str] | None) -> "Network":
    from skyslice.network import Network
    from skyslice.scenario import load_scenario

    settings = load_scenario(scenario, overrides or ())
    with blaming(scenario):
        return Network(settings)
