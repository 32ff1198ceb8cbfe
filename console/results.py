"""What a user is shown after a run."""

import json
from pathlib import Path

from rich.table import Table
from rich.text import Text

from console.notes import plain_console
from console.progress_bar import progress_bar
from console.report import write_report
from console.verdicts import print_verdicts


def present_results(folder: Path) -> None:
    """Print the summary and the verdicts, and write the report."""
    console, path = plain_console(), folder / "summary.json"
    if not path.exists():
        return
    summary = json.loads(path.read_text())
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
    print_verdicts(console, folder)
    if failed := summary.get("apps_failed"):
        console.print(f"{failed} of the apps failed; what they printed is in {folder / 'apps'}")
    if summary.get("load_beyond_machine"):
        console.print(
            f"The load was about {summary['planned_load_share']:.2g} times what this machine "
            "carries with true delays."
        )
    if unwritten := summary.get("unwritten_rows"):
        console.print(f"The disk was full for a while: run.db lacks {unwritten} rows.")
    if share := summary.get("overloaded_share"):
        console.print(
            f"The machine fell behind in {share:.0%} of the run; "
            "delays and losses then may be its own."
        )
    with progress_bar("Writing the report"):
        write_report(folder, summary)
    console.print(f"Results are in {folder}; open report.html")
