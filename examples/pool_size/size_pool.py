"""Finds the fewest resource blocks with which each slice meets its SLA, over a demand log.

It bisects, so it takes for granted that more blocks never hurt.
"""

import tempfile
from bisect import bisect_left
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

import skyslice
from skyslice.network import Network
from skyslice.scenario.traffic import DemandLog
from skyslice.workload.demand import read_demand

EXAMPLE = Path(__file__).with_name("scenario.toml")


def main(
    scenario: Annotated[Path, typer.Argument()] = EXAMPLE,
    most: Annotated[int, typer.Option(min=1, help="The largest pool to try.")] = 255,
    days: Annotated[float, typer.Option(min=0.01, help="Play no more of the log than this.")] = 7,
) -> None:
    network = Network(skyslice.load(scenario))
    settings = network.scenario
    ends_s = [
        log.start_s + min(read_demand(network, number).length_s, days * 86_400 / log.speed)
        for number, log in enumerate(settings.workloads)
        if isinstance(log, DemandLog)
    ]
    promised = [each.name for each in settings.slices if each.sla]
    if not ends_s or not promised:
        raise skyslice.InputError(
            f"{scenario}: it needs a demand log in workloads, and a slice with an sla"
        )

    @cache
    def missed(blocks: int) -> set[str]:
        pool, duration_s = {"slicing.resource_blocks": blocks}, max(ends_s) * settings.time_scale
        with tempfile.TemporaryDirectory() as scratch:
            try:
                run = skyslice.simulate(
                    scenario, duration_s, overrides=pool, out=scratch, advise=lambda notes: None
                )
            except skyslice.InputError:
                if blocks == most:
                    raise
                return set(promised)  # The guarantees alone need more.
            names = set(run.verdicts.query("not met")["slice"])
        typer.echo(f"tried {blocks}: missed by {', '.join(sorted(names)) or 'none'}", err=True)
        return names

    missed(most)  # If the largest pool is refused too, the scenario is at fault.
    for name in promised:
        blocks = bisect_left(range(most + 1), True, 1, key=lambda n: name not in missed(n))
        print(f"{name}: {blocks if blocks <= most else f'more than {most}'} blocks")


if __name__ == "__main__":
    try:
        typer.run(main)
    except skyslice.InputError as error:
        typer.echo(error, err=True)
        raise SystemExit(2) from None
