"""Shows a run's SLA verdicts, and turns a miss into the exit status."""

from pathlib import Path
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


def print_verdicts(console: "Console", folder: Path) -> None:
    from rich.table import Table
    from rich.text import Text

    from skyslice.record.causes import CAUSES
    from skyslice.record.sla import judge
    from skyslice.record.store import open_record

    with open_record(folder) as database:
        verdicts = judge(database)
    slices: dict[str, dict[str, list[Verdict]]] = {}
    for each in verdicts:
        slices.setdefault(each.slice, {}).setdefault(each.station, []).append(each)
    for name, stations in slices.items():
        table = Table(box=None)
        first = next(iter(stations.values()))
        limits = (f"{v.objective}\n{'>=' if v.is_floor else '<='} {v.limit:g}" for v in first)
        for title in (f"SLA of {name}", *limits, "verdict"):
            table.add_column(Text(title), overflow="fold")
        for station, own in stations.items():
            table.add_row(Text(station), *map(_cell, own), _word(own))
        # A figure stays on one line with its cause, however narrow the terminal.
        table.width = console.measure(table, options=console.options.update_width(10_000)).maximum
        console.print("", table)
    for cause in dict.fromkeys(each.cause for each in verdicts if each.cause):
        console.print(f"{cause}: {CAUSES[cause]}.")


def _word(verdicts: list["Verdict"]) -> str:
    causes = {each.cause for each in verdicts if each.cause}
    if not causes:
        return "met"
    return "MISSED" if causes - {"unmeasured", "incomplete"} else "NOT SHOWN"


def _cell(verdict: "Verdict") -> str:
    figure = "–" if verdict.measured is None else f"{verdict.measured:.4g}"
    return f"{figure} ({verdict.cause})" if verdict.cause else figure
