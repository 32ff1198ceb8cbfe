from pathlib import Path
from typing import Annotated

import typer

from skyslice.errors import InputError
from workbench.cli.options import (
    EngineOption,
    ModelName,
    Overrides,
    RayAddress,
    ScenarioName,
    WorkerCount,
)
from workbench.engines import EngineName, check_duration


def command(
    scenario: ScenarioName = "default",
    vary: Annotated[
        list[str] | None, typer.Option(metavar="KEY=A,B,C", help="One axis of the grid.")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="How many, from the scenario's own.")] = 5,
    duration: Annotated[
        float | None, typer.Option(help="Of each run: as for simulate, or with --live as for run.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The sweep's folder. By default sweeps/SCENARIO.")
    ] = None,
    overrides: Overrides = None,
    engine: EngineOption = ModelName.FLUID,
    live: Annotated[
        bool, typer.Option("--live", help="Run the emulation for each, one at a time.")
    ] = False,
    keep_records: Annotated[
        bool, typer.Option("--keep-records", help="Keep each simulation's run.db too.")
    ] = False,
    workers: WorkerCount = None,
    ray: RayAddress = None,
    figure: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A summary figure to show and plot.")
    ] = None,
) -> None:
    """Run a grid of scenario keys times seeds, on every core. Run it again to resume."""
    import skyslice
    from workbench.cli.progress_bar import progress_bar
    from workbench.cli.sweep_view import parse_axes, present_sweep
    from workbench.cli.terminal import print_lines
    from workbench.sweeps.sweep import SweepInterrupted

    if live and (workers or engine is not ModelName.FLUID):
        raise InputError(
            "--live gives each machine one run at a time; leave out --workers and --engine"
        )
    check_duration(duration, "--duration")
    try:
        with progress_bar("Sweeping", 1) as show:
            result = skyslice.sweep(
                scenario,
                parse_axes(vary or ()),
                seeds=seeds,
                duration_s=duration,
                overrides=overrides or (),
                engine=EngineName.LIVE if live else EngineName(engine),
                keep_records=keep_records,
                workers=workers,
                ray=ray,
                out=out,
                advise=print_lines,
                watch=show,
            )
    except SweepInterrupted as interrupted:
        print("Stopped. The same command goes on from here.")
        present_sweep(interrupted.result, figure or ())
        raise typer.Exit(130) from None
    present_sweep(result, figure or ())
