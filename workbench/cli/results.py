"""What a user is shown after a run."""

from skyslice.errors import InputError, RunError
from skyslice.record.sla import judge
from skyslice.record.store import open_record
from skyslice.record.summary import SUMMARY_FILE, write_summary
from workbench.cli.closing import closing_lines
from workbench.cli.progress_bar import progress_bar
from workbench.cli.terminal import plain_console
from workbench.cli.verdicts import print_misses
from workbench.run import Run


def present_results(run: Run | None) -> None:
    """Print the closing lines and any misses, and write the report."""
    console = plain_console()
    if run is None:
        console.print("Stopped before anything was measured.")
        return
    folder, summary = run.folder, run.summary
    with open_record(folder) as database:
        verdicts = judge(database)
    for line in closing_lines(run, verdicts):
        console.print(line)
    print_misses(console, verdicts)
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
        if not (folder / SUMMARY_FILE).exists():
            for key, value in summary.items():
                console.print(f"{key} {value:.6g}")
        raise RunError(
            f"{error}; once there is room, `skyslice report {folder}` writes the summary and the "
            "report from run.db"
        ) from None
    console.print(f"Results are in {folder}; open report.html, or summary.json for every figure")
