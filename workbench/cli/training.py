"""What the commands under `skyslice train` share."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from skyslice.errors import InputError

if TYPE_CHECKING:
    from skyslice.network import Network

OwnScenario = Annotated[
    str | None,
    typer.Argument(
        metavar="[SCENARIO]", help="Train for this scenario: a file or a built-in name."
    ),
]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Equal seeds give equal weights.")]
#: These change where and how fast the weights are made, and not the weights.
_NO_EFFECT = ("out", "workers", "ray")


def check_out(out: Path, suffix: str = "") -> None:
    is_writable = out.parent.is_dir() and os.access(out.parent, os.W_OK)
    if out.is_dir() or not is_writable or not out.name.endswith(suffix):
        kind = f"{suffix} file" if suffix else "file"
        raise InputError(f"--out {out}: name a {kind} in a folder that exists and can be written")


def own_network(scenario: str | None, overrides: Sequence[str] | None) -> "Network | None":
    from workbench.engines import open_network

    if overrides and scenario is None:
        raise InputError("--set changes a scenario, so name one, such as default")
    return None if scenario is None else open_network(scenario, overrides)


def trained_on(context: typer.Context, network: "Network | None") -> dict[str, Any]:
    """For the weights' record: the command with every option, and the whole scenario."""
    words = context.command_path.split()
    for parameter in context.command.params:
        value = context.params[str(parameter.name)]
        if parameter.name in _NO_EFFECT or value is None or value is False:
            continue
        flag = [] if parameter.param_type_name == "argument" else parameter.opts[:1]
        for each in value if isinstance(value, list | tuple) else [value]:
            words += flag if each is True else [*flag, str(each)]
    scenario = network and network.scenario.model_dump(mode="json", exclude={"python_path"})
    return {"command": shlex.join(words), "scenario": scenario}
