import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from workbench.cli.options import AsJson, Overrides, RayAddress, ScenarioName, WorkerCount
from workbench.cli.verdicts import SLA_MISSED
from workbench.engines import check_duration

if TYPE_CHECKING:
    from workbench.sizing.result import SizeResult

_STOPS_SHOWN = 10


def command(
    scenario: ScenarioName = "default",
    allocator: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="By default the scenario's, and its shadows."),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="How many, from the scenario's own.")] = 3,
    duration: Annotated[
        float | None,
        typer.Option(help="Scenario seconds. By default its demand logs, or 360 × time_scale."),
    ] = None,
    most: Annotated[
        int | None, typer.Option(min=1, help="The largest pool to try. By default 4 × its own.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="By default sizes/SCENARIO.")] = None,
    overrides: Overrides = None,
    workers: WorkerCount = None,
    ray: RayAddress = None,
    as_json: AsJson = False,
) -> None:
    """Find the fewest blocks that meet every SLA, for each station and allocator."""
    import skyslice
    from workbench.cli.progress_bar import progress_bar

    check_duration(duration, "--duration")
    with progress_bar("Sizing", 1) as show:
        result = skyslice.size(
            scenario,
            allocator or (),
            seeds=seeds,
            duration_s=duration,
            most_blocks=most,
            overrides=overrides or (),
            workers=workers,
            ray=ray,
            out=out,
            watch=show,
        )
    if as_json:
        print(json.dumps({"sizes": [row._asdict() for row in result.rows], "stops": result.stops}))
    else:
        _print(result)
    if not result.rows:
        raise typer.Exit(SLA_MISSED)


def _print(result: "SizeResult") -> None:
    from rich.table import Table
    from rich.text import Text

    from workbench.cli.terminal import plain_console

    console = plain_console()
    if result.rows:
        table = Table("allocator", "station", "blocks", "mean", "95% interval", box=None)
        for row in result.rows:
            interval = "–" if row.ci95_low is None else f"{row.ci95_low:.1f} to {row.ci95_high:.1f}"
            figures = str(row.blocks), f"{row.mean:.1f}", interval
            table.add_row(Text(row.allocator), Text(row.station), *figures)
        console.print(table)
        console.print(f"'blocks' is the most that any seed needed; seeds: {result.rows[0].seeds}.")
    for allocator, stops in result.stops.items():
        console.print(f"Under {allocator}, no pool meets every SLA:")
        for stop in stops[:_STOPS_SHOWN]:
            console.print(f"  {stop}.")
        if len(stops) > _STOPS_SHOWN:
            console.print(f"  And {len(stops) - _STOPS_SHOWN} more; --json lists them.")
    if result.rows:
        console.print(f"The table and its plot are in {result.folder}")
