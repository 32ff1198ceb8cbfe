from pathlib import Path
from typing import Annotated

import typer

from console.engines import Engine, EngineOption
from console.options import Overrides, ScenarioName
from console.sweeps.options import RayAddress, WorkerCount
from skyslice.errors import InputError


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
    engine: EngineOption = Engine.FLUID,
    live: Annotated[
        bool, typer.Option("--live", help="Run the emulation for each, one at a time.")
    ] = False,
    workers: WorkerCount = None,
    ray: RayAddress = None,
    figure: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A summary figure to show and plot.")
    ] = None,
) -> None:
    """Run a grid of scenario keys times seeds, on every core. Run it again to resume."""
    from console.sweeps.grid import parse_axes, plan_trials
    from console.sweeps.sweep import Sweep

    if live and (ray or workers or engine is not Engine.FLUID):
        raise InputError("--live runs here, one at a time; leave out --ray, --workers and --engine")
    axes = parse_axes(vary or ())
    trials = plan_trials(scenario, overrides or (), axes, seeds, None if live else engine, duration)
    sweep = Sweep(out or Path("sweeps", Path(scenario).stem), list(axes), trials)
    try:
        sweep.run(workers, ray)
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from here.")
        sweep.report(figure or ())
        raise typer.Exit(130) from None
    sweep.report(figure or ())
