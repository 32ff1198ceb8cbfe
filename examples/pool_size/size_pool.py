"""Finds the fewest resource blocks with which each slice meets its SLA, over a demand log.

It bisects, so it takes for granted that more blocks never hurt.
"""

import tempfile
from bisect import bisect_left
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from console.options import open_runnable
from console.simulation import simulate
from skyslice.errors import InputError
from skyslice.record.sla import judge
from skyslice.record.store import open_record
from skyslice.scenario.traffic import DemandLog
from skyslice.workload.demand import read_demand

EXAMPLE = Path(__file__).with_name("scenario.toml")


def main(
    scenario: Annotated[Path, typer.Argument()] = EXAMPLE,
    most: Annotated[int, typer.Option(min=1, help="The largest pool to try.")] = 255,
    days: Annotated[float, typer.Option(min=0.01, help="Play no more of the log than this.")] = 7,
) -> None:
    largest = open_runnable(str(scenario), [f"slicing.resource_blocks={most}"])
    settings = largest.scenario
    ends_s = [
        log.start_s + min(read_demand(largest, number).length_s, days * 86_400 / log.speed)
        for number, log in enumerate(settings.workloads)
        if isinstance(log, DemandLog)
    ]
    promised = [each.name for each in settings.slices if each.sla]
    if not ends_s or not promised:
        raise InputError(f"{scenario}: it needs a demand log in workloads, and a slice with an sla")

    @cache
    def missed(blocks: int) -> set[str]:
        try:
            network = open_runnable(str(scenario), [f"slicing.resource_blocks={blocks}"])
        except InputError:  # The guarantees alone need more.
            return set(promised)
        with tempfile.TemporaryDirectory() as scratch:
            folder = simulate(network, max(ends_s) * settings.time_scale, Path(scratch))
            with open_record(folder) as database:
                names = {verdict.slice for verdict in judge(database) if verdict.cause}
        typer.echo(f"tried {blocks}: missed by {', '.join(sorted(names)) or 'none'}", err=True)
        return names

    for name in promised:
        blocks = bisect_left(range(most + 1), True, 1, key=lambda n: name not in missed(n))
        print(f"{name}: {blocks if blocks <= most else f'more than {most}'} blocks")


if __name__ == "__main__":
    try:
        typer.run(main)
    except InputError as error:
        typer.echo(error, err=True)
        raise SystemExit(2) from None
