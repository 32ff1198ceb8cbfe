"""What a user is shown after a run."""

from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from skyslice.errors import InputError, RunError
from skyslice.record.store import open_record
from skyslice.record.summary import SUMMARY_FILE, write_summary
from skyslice.record.windows import pool_violations
from workbench.cli.progress_bar import progress_bar
from workbench.cli.terminal import plain_console
from workbench.cli.verdicts import print_verdicts
from workbench.run import Run


def present_results(run: Run | None) -> None:
    """Print the summary and the verdicts, and write the report."""
    console = plain_console()
    if run is None:
        console.print("Stopped before anything was measured.")
        return
    folder, summary = run.folder, run.summary
    _print_summary(console, summary)
    _print_worst_pool(console, folder)
    print_verdicts(console, folder)
    if failed := summary.get("apps_failed"):
        console.print(f"{failed} of the apps failed; what they printed is in {folder / 'apps'}")
    for caveat in run.caveats:
        console.print(caveat)
    with open_record(folder) as database:
        query = "SELECT t_s, subject, detail FROM events WHERE kind = 'fallback' LIMIT 1"
        for t_s, policy, detail in database.execute(query):
            console.print(f"The first fallback was at {t_s:g} s: {policy} {detail}")
    try:
        if not (folder / SUMMARY_FILE).exists():
            write_summary(folder, summary)
        with progress_bar("Writing the report"):
            run.report()
    except InputError as error:
        raise RunError(
            f"{error}; once there is room, `skyslice report {folder}` writes the summary and the "
            "report from run.db"
        ) from None
    console.print(f"Results are in {folder}; open report.html")


def _print_summary(console: Console, summary: dict[str, float]) -> None:
    table = Table("figure", "value", box=None)
    slices: dict[str, dict[str, float]] = {}
    for key, value in summary.items():
        if key.startswith("slice."):
            name, _, figure = key.removeprefix("slice.").rpartition(".")
            slices.setdefault(figure, {})[name] = value
        elif not key.startswith("sla."):
            table.add_row(Text(key), f"{value:.6g}")
    console.print(table)
    if names := list(dict.fromkeys(name for row in slices.values() for name in row)):
        table = Table(box=None)
        for title in ("slice", *names):
            table.add_column(Text(title))
        for figure, row in slices.items():
            table.add_row(figure, *(f"{row[name]:.4g}" if name in row else "–" for name in names))
        console.print("", table)


def _print_worst_pool(console: Console, folder: Path) -> None:
    with open_record(folder) as database:
        violated = [each for each in pool_violations(database) if each.violated and not each.shadow]
    if worst := max(violated, key=lambda each: each.rate, default=None):
        console.print(
            f"\nThe worst pool was the {worst.direction} of {worst.station}, where {worst.slice} "
            f"was short of blocks in {worst.violated} of {worst.windows} windows."
        )
