"""Exports runs' records as CSV."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from skyslice.files.writing import replacing, write_csv
from skyslice.record.rows import TABLES, VIEWS
from skyslice.record.store import open_record
from workbench.run import Run


def export_tables(runs: Sequence[Run], folder: Path) -> None:
    """A file for each table, with every run's rows, and `summary.csv` with a row for each run."""
    keys = list(dict.fromkeys(key for run in runs for key in run.summary))
    summaries = ([run.name, *map(run.summary.get, keys)] for run in runs)
    _write(folder / "summary.csv", keys, summaries)
    for table in (*TABLES, *VIEWS):
        if table != "run":
            columns = runs[0].rows("SELECT name FROM pragma_table_info(?)", table)
            _write(folder / f"{table}.csv", [name for (name,) in columns], _rows(runs, table))


def _rows(runs: Sequence[Run], table: str) -> Iterator[Sequence[object]]:
    for run in runs:
        with open_record(run.folder) as record:
            yield from ((run.name, *row) for row in record.execute(f"SELECT * FROM {table}"))


def _write(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with (
        replacing(path) as draft,
        draft.open("w", encoding="utf-8", errors="replace", newline="") as stream,
    ):
        write_csv(stream, ["run", *header], rows)
