"""Readies a scenario for an engine, and plays an engine to its end.

Whatever is slow to load is imported where it is used, so that `skyslice --help` is quick.
"""

from collections.abc import Callable, Sequence
from enum import StrEnum
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

from skyslice.errors import InputError, RunError, blaming, suggest

if TYPE_CHECKING:
    from emulation.engine import Engine
    from skyslice.network import Network
    from skyslice.scenario import Scenario
    from skyslice.scenario.loader import ScenarioSource
    from skyslice.scenario.overrides import Overrides
    from workbench.run import Run


class EngineName(StrEnum):
    FLUID = "fluid"
    PACKET = "packet"
    LIVE = "live"


#: In seconds of the run's clock: each engine's usual duration, and a model's least and most.
LIVE_S = 90
_USUAL_S = {EngineName.FLUID: 360, EngineName.PACKET: 10, EngineName.LIVE: LIVE_S}
_LEAST_S, _MOST_S = 0.001, 366 * 86_400
#: At the highest `time_scale`.
_MOST_SCENARIO_S = 100 * _MOST_S

#: Told the share of the work that is done. If it returns True, the work ends there.
Watcher = Callable[[float], bool | None]


class NothingMeasured(RunError):
    """A run was stopped before it began, and has left no record."""


def engine_name(given: str, among: Sequence[EngineName]) -> EngineName:
    if given not in among:
        raise InputError(f"no engine {given!r} here; {suggest(str(given), map(str, among))}")
    return EngineName(given)


def open_network(scenario: "ScenarioSource", overrides: "Overrides | None" = None) -> "Network":
    from skyslice.network import Network
    from skyslice.scenario.loader import load_scenario, source_name

    settings = load_scenario(scenario, overrides or ())
    with blaming(source_name(scenario)):
        return Network(settings)


def open_runnable(
    scenario: "ScenarioSource",
    overrides: "Overrides | None" = None,
    engine: EngineName = EngineName.FLUID,
) -> "Network":
    """As `open_network`, and refuses policies, guarantees or stations that cannot work."""
    from controller.checks import check_network
    from skyslice.scenario.loader import source_name

    network = open_network(scenario, overrides)
    with blaming(source_name(scenario)):
        if engine is EngineName.PACKET:
            _check_for_packets(network)
        else:
            check_network(network)
    return network


def check_duration(duration_s: float | None, name: str = "duration_s") -> None:
    if duration_s is not None and not (
        isinstance(duration_s, Real) and 0 < duration_s <= _MOST_SCENARIO_S
    ):
        raise InputError(
            f"{name} {duration_s!r}: give a number of seconds above 0, "
            f"and at most {_MOST_SCENARIO_S:g}"
        )


def clock_seconds(engine: EngineName, scenario: "Scenario", duration_s: float | None) -> float:
    """A run's length on its own clock. A model's `duration_s` is in scenario seconds."""
    check_duration(duration_s)
    if duration_s is None or engine is EngineName.LIVE:
        return float(duration_s or _USUAL_S[engine])
    scale = scenario.time_scale
    if not _LEAST_S <= duration_s / scale <= _MOST_S:
        raise InputError(
            f"a duration of {duration_s:g}: at a time_scale of {scale:g}, give from "
            f"{_LEAST_S * scale:g} to {_MOST_S * scale:g} scenario seconds"
        )
    return round(float(duration_s) / scale, 9)


def make_model(engine: EngineName, network: "Network", end_s: float) -> "Engine":
    network.scenario.control.require_controller("a simulation")
    if engine is EngineName.PACKET:
        from emulation.packet.engine import PacketEngine

        return PacketEngine(network, end_s)
    from controller.loop import ControlLoop
    from emulation.fluid.engine import FluidEngine

    return FluidEngine(
        network, end_s, control=lambda planned, scope: ControlLoop(planned, scope=scope).step
    )


def play(
    engine: "Engine", end_s: float, out: str | Path | None, watch: Watcher | None = None
) -> "Run":
    from emulation.engine import recording
    from skyslice.record.summary import read_summary
    from workbench.run import Run

    with recording(engine, None if out is None else Path(out)) as folder:
        while not (watch and watch(min(1.0, engine.elapsed_s / end_s))) and engine.advance():
            pass
    if not engine.has_begun:
        raise NothingMeasured("Stopped before anything was measured.")
    return Run(folder, summary=read_summary(folder))


def _check_for_packets(network: "Network") -> None:
    """That engine has no controller, so only its traffic, faults and routers must work."""
    from controller.checks import check_policy
    from policies import routing
    from policies.registry import look_in
    from policies.routing.packets.forwarders import PER_HOP
    from skyslice.links.faults import Faults
    from skyslice.scenario.access import Access
    from skyslice.workload import flows

    scenario = network.scenario
    if scenario.access != Access():
        raise InputError(
            "access: the packet engine has no access delays; use the fluid engine or a live run, "
            'or set access.model = "ideal"'
        )
    look_in(scenario.python_path)
    Faults(network)
    flows(network)
    for index, each in enumerate(scenario.slices):
        policy = scenario.policy(each.routing)
        if policy.settings or policy.source not in PER_HOP:
            check_policy(routing.REGISTRY, policy, f"slices.{index}.routing")
