from typing import Annotated

import typer

from console.engines import Engine, EngineOption, open_for, scenario_seconds
from console.options import Out, Overrides, ScenarioName
from console.verdicts import RequireSla, check_has_sla, exit_if_missed


def command(
    scenario: ScenarioName = "default",
    duration: Annotated[
        float | None,
        typer.Option(help="Scenario seconds. By default 360 × time_scale, or 10 × for packets."),
    ] = None,
    out: Out = None,
    overrides: Overrides = None,
    engine: EngineOption = Engine.FLUID,
    require_sla: RequireSla = False,
) -> None:
    """Run a scenario on a model of the network: no root, and faster than real time."""
    import signal
    import time

    from console.notes import inert_key_notes, plain_console
    from console.progress_bar import progress_bar
    from console.results import present_results
    from console.simulation import simulate
    from skyslice.errors import InputError
    from skyslice.workload.checks import workload_notes

    network, console = open_for(engine, scenario, overrides), plain_console()
    duration_s, settings = scenario_seconds(engine, network, duration), network.scenario
    if require_sla:
        check_has_sla(settings)
        if engine is Engine.PACKET:
            raise InputError("--require-sla: the packet engine does not measure SLAs; use fluid")
    console.print(
        f"Simulating {duration_s:g} scenario seconds, which live would take "
        f"{duration_s / settings.time_scale:g} s. Ctrl-C ends it and keeps its results."
    )
    for note in (
        *network.sky.notes,
        *inert_key_notes(network),
        *workload_notes(network, duration_s / settings.time_scale, live=False),
    ):
        console.print(note)
    if settings.apps:
        console.print("The scenario's apps are real programs, so only a live run has them.")
    signals: list[int] = []

    def stop(number: int, _: object) -> None:
        # A second signal ends a run whose policy hangs.
        signals.append(number)
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    began_s = time.monotonic()
    with progress_bar("Simulating", duration_s) as show:
        folder = simulate(network, duration_s, out, engine, lambda s: show(s) or bool(signals))
    console.print(
        f"{'Stopped after' if signals else 'It took'} {time.monotonic() - began_s:.1f} s."
    )
    present_results(folder)
    if require_sla:
        exit_if_missed(folder)
