from contextlib import suppress
from typing import Annotated

import typer

from workbench.cli.options import EngineOption, ModelName, Out, Overrides, ScenarioName
from workbench.cli.verdicts import RequireSla, check_has_sla, exit_if_missed
from workbench.engines import EngineName, NothingMeasured, check_duration, clock_seconds


def command(
    scenario: ScenarioName = "default",
    duration: Annotated[
        float | None,
        typer.Option(help="Scenario seconds. By default 360 × time_scale, or 10 × for packets."),
    ] = None,
    out: Out = None,
    overrides: Overrides = None,
    engine: EngineOption = ModelName.FLUID,
    require_sla: RequireSla = False,
) -> None:
    """Run a scenario on a model of the network: no root, and faster than real time."""
    import time

    import skyslice
    from workbench.cli.interrupts import note_first_interrupt
    from workbench.cli.progress_bar import progress_bar
    from workbench.cli.results import present_results
    from workbench.cli.terminal import print_lines

    check_duration(duration, "--duration")
    settings, name = skyslice.load(scenario, overrides or ()), EngineName(engine)
    live_s = clock_seconds(name, settings, duration)
    if require_sla:
        check_has_sla(settings)
        if name is EngineName.PACKET:
            raise skyslice.InputError(
                "--require-sla: the packet engine does not measure SLAs; use fluid"
            )
    signals: list[int] = []
    run, has_begun, began_s = None, False, time.monotonic()
    with progress_bar("Simulating", 1) as show:

        def begin(notes: list[str]) -> None:
            nonlocal has_begun
            if has_begun:  # The caveats are printed with the results.
                return
            has_begun = True
            heading = (
                f"Simulating {live_s * settings.time_scale:g} scenario seconds, which live would "
                f"take {live_s:g} s. Ctrl-C ends it and keeps its results."
            )
            note_first_interrupt(signals)
            print_lines([heading, *notes])

        with suppress(NothingMeasured):
            run = skyslice.simulate(
                scenario,
                duration,
                overrides=overrides or (),
                engine=name,
                out=out,
                advise=begin,
                watch=lambda done: show(done) or bool(signals),
            )
    print(f"{'Stopped after' if signals else 'It took'} {time.monotonic() - began_s:.1f} s.")
    present_results(run)
    if require_sla:
        exit_if_missed(run)
