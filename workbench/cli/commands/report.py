from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class FigureFormat(StrEnum):
    PDF = "pdf"
    SVG = "svg"


def command(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Runs' folders.")],
    out: Annotated[
        Path | None,
        typer.Option(help="Where to write. By default one run's own folder, or comparison/."),
    ] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Export the tables as CSV.")] = False,
    figures: Annotated[
        list[FigureFormat] | None, typer.Option(help="Export figures. May be given twice.")
    ] = None,
    labels: Annotated[
        list[str] | None, typer.Option("--label", help="What to call each run, in their order.")
    ] = None,
) -> None:
    """Rebuild a run's report and any missing summary, compare runs, or export figures."""
    from skyslice.record.summary import SUMMARY_FILE, write_summary
    from workbench.cli.progress_bar import progress_bar
    from workbench.report.comparison import write_comparison
    from workbench.report.tables import export_tables
    from workbench.run import Run, open_runs

    def drawn(runs: list[Run], kind: str) -> dict[str, bytes]:
        from workbench.report.figures import draw_figures

        return draw_figures(runs, kind)

    written = []
    with progress_bar("Reporting"):
        runs = open_runs(folders, labels or ())
        # With --out, the runs' own folders are left as they are.
        for run in runs if len(runs) == 1 or not out else ():
            if not out and not (run.folder / SUMMARY_FILE).exists():
                write_summary(run.folder, run.summary)
                written.append(run.folder / SUMMARY_FILE)
            written.append(run.report((out or run.folder) / "report.html"))
        out = out or (runs[0].folder if len(runs) == 1 else Path("comparison"))
        if len(runs) > 1:
            written.append(write_comparison(runs, drawn(runs, "svg"), out / "comparison.html"))
        if csv:
            export_tables(runs, out / "csv")
            written.append(out / "csv")
        if figures:
            from workbench.report.figures import export_figures

            written += export_figures(runs, out / "figures", (each.value for each in figures))
    print(*written, sep="\n")
