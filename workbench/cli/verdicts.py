"""Shows a run's SLA verdicts, and turns a miss into the exit status."""

from typing import TYPE_CHECKING, Annotated

import typer

from skyslice.errors import InputError

if TYPE_CHECKING:
    from rich.console import Console

    from skyslice.record.sla import Verdict
    from skyslice.scenario import Scenario
    from workbench.run import Run

SLA_MISSED = 3
RequireSla = Annotated[
    bool, typer.Option("--require-sla", help=f"Exit with status {SLA_MISSED} if an SLA is missed.")
]


def check_has_sla(scenario: "Scenario") -> None:
    """Call it before a run that was given `--require-sla`."""
    if not any(each.sla for each in scenario.slices):
        raise InputError(
            "--require-sla: no slice has an SLA; give one a table such as sla = { rtt_ms = 150 }"
        )


def exit_if_missed(run: "Run | None") -> None:
    """Call it after such a run. One that was stopped before it measured anything has missed."""
    if run is None or not run.summary.get("sla_met"):
        raise typer.Exit(SLA_MISSED)


def print_misses(console: "Console", verdicts: list["Verdict"]) -> None:
    """A table for each slice, of the stations that did not meet all of its objectives."""
    from rich.table import Table
    from rich.text import Text

    from skyslice.record.causes import CAUSES

    unmet = {(each.slice, each.station) for each in verdicts if each.cause}
    slices: dict[str, dict[str, list[Verdict]]] = {}
    for each in verdicts:
        if (each.slice, each.station) in unmet:
            slices.setdefault(each.slice, {}).setdefault(each.station, []).append(each)
    for name, stations in slices.items():
        table = Table(box=None)
        first = next(iter(stations.values()))
        limits = (f"{v.objective}\n{'>=' if v.is_floor else '<='} {v.limit:g}" for v in first)
        for title in (f"SLA of {name}", *limits, "verdict"):
            table.add_column(Text(title), overflow="fold")
        for station, own in stations.items():
            table.add_row(Text(station), *map(Text, map(_cell, own)), _word(own))
        # A figure stays on one line with its cause, however narrow the terminal.
        table.width = console.measure(table, options=console.options.update_width(10_000)).maximum
        console.print("", table)
    # One of each cause is put in particular. The report has them all.
    firsts = {each.cause: each for each in reversed(verdicts) if each.cause}
    for cause, one in reversed(firsts.items()):
        example = f" For {one.slice} at {one.station}: {one.detail}." if one.detail else ""
        console.print(f"{cause}: {CAUSES[cause]}.{example}")


def _word(verdicts: list["Verdict"]) -> str:
    return "MISSED" if any(each.is_missed for each in verdicts) else "NOT SHOWN"


def _cell(verdict: "Verdict") -> str:
    figure = "–" if verdict.measured is None else f"{verdict.measured:.4g}"
    elsewhere = f" at {verdict.pool}" if verdict.pool not in (None, verdict.station) else ""
    return f"{figure} ({verdict.cause}{elsewhere})" if verdict.cause else figure
