"""What `simulate` and `sweep` share: the engines, and how a scenario is readied for one."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from console.options import check_duration, open_network, open_runnable
from skyslice.errors import InputError, blaming

if TYPE_CHECKING:
    from skyslice.network import Network


class Engine(StrEnum):
    FLUID = "fluid"
    PACKET = "packet"


EngineOption = Annotated[
    Engine,
    typer.Option(help="fluid: the controller on a model. packet: routers on single packets."),
]
#: In seconds of the run's clock: the usual duration, and the least and the most.
_USUAL_S = {Engine.FLUID: 360, Engine.PACKET: 10}
_LEAST_S, _MOST_S = 0.001, 366 * 86_400


def open_for(engine: Engine, scenario: str, overrides: list[str] | None) -> "Network":
    if engine is Engine.FLUID:
        return open_runnable(scenario, overrides)
    from policies import routing
    from policies.registry import look_in
    from policies.routing.packets.forwarders import PER_HOP
    from skyslice.faults import Faults
    from skyslice.workload import flows

    network = open_network(scenario, overrides)
    look_in(network.scenario.python_path)
    with blaming(scenario):
        Faults(network)
        flows(network)
        for index, each in enumerate(network.scenario.slices):
            if each.routing not in PER_HOP:
                with blaming(f"slices.{index}.routing"):
                    routing.REGISTRY.load(each.routing)
    return network


def scenario_seconds(engine: Engine, network: "Network", duration: float | None) -> float:
    """The duration that was asked for, checked, or else the engine's usual one."""
    check_duration(duration)
    scale = network.scenario.time_scale
    if duration is None:
        return _USUAL_S[engine] * scale
    if not _LEAST_S <= duration / scale <= _MOST_S:
        raise InputError(
            f"--duration {duration:g}: at a time_scale of {scale:g}, give from "
            f"{_LEAST_S * scale:g} to {_MOST_S * scale:g} scenario seconds"
        )
    return duration
