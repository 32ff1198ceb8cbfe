"""A run's results, as the API and the report see them."""

from collections.abc import Sequence
from dataclasses import astuple, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skyslice.errors import InputError, suggest
from skyslice.record.rows import TABLES, VIEWS
from skyslice.record.sla import Verdict, judge
from skyslice.record.store import facts, open_record
from skyslice.record.summary import summarise
from workbench.advice.caveats import caveats

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


class Run:
    """Everything is read from `run.db` in `folder`, when it is asked for."""

    #: What `table` takes.
    tables = (*TABLES, *VIEWS)

    def __init__(
        self, folder: Path, name: str = "", summary: dict[str, float] | None = None
    ) -> None:
        if not (folder / "run.db").is_file():
            raise InputError(f"{folder}: there is no run.db in it; give a run's folder")
        self.folder = folder.resolve()
        #: What figures and reports call it.
        self.name = name or self.folder.name
        with open_record(folder) as record:
            #: What the record notes about the run as a whole: its scenario, engine and versions.
            self.facts: dict[str, Any] = facts(record)
        if "scenario" not in self.facts:
            raise InputError(f"{folder}: the run was stopped before it recorded anything")
        self._summary = summary

    @cached_property
    def summary(self) -> dict[str, float]:
        """The figures of `summary.json`."""
        return self._summary or summarise(self.folder)

    @property
    def caveats(self) -> list[str]:
        """What to know before trusting the figures, such as a policy's failure. Usually none."""
        return list(caveats(self.summary))

    @property
    def slices(self) -> list[str]:
        return [each["name"] for each in self.facts["scenario"]["slices"]]

    @property
    def verdicts(self) -> "pd.DataFrame":
        """A row for each slice, station and objective of the SLAs. A miss has its `cause`."""
        import pandas as pd

        with open_record(self.folder) as record:
            frame = pd.DataFrame(
                map(astuple, judge(record)), columns=[each.name for each in fields(Verdict)]
            )
        return frame.assign(met=frame["cause"].isna())

    def table(self, name: str) -> "pd.DataFrame":
        """A whole table of the record, such as "windows", "probes" or "flows"."""
        if name not in self.tables:
            raise InputError(f"the record has no table {name!r}; {suggest(name, self.tables)}")
        return self.query(f"SELECT * FROM {name}")

    def query(self, sql: str, *values: object) -> "pd.DataFrame":
        """For a record that is too large to load whole. `values` fill the question marks."""
        import pandas as pd

        with open_record(self.folder) as record:
            try:
                return pd.read_sql_query(sql, record, params=values)
            except pd.errors.DatabaseError as error:
                raise InputError(str(error)) from None

    def rows(self, sql: str, *values: object) -> list[Any]:
        """As `query`, as plain tuples."""
        with open_record(self.folder) as record:
            return record.execute(sql, values).fetchall()

    def figures(self, *others: "Run") -> dict[str, "Figure"]:
        """The report's plots by name, of this run alone or beside others."""
        from workbench.report.figures import make_figures

        return make_figures([self, *others])

    def report(self, path: str | Path | None = None) -> Path:
        """Write the page that replays the run. By default it is `report.html` in its folder."""
        from workbench.report.replay import write_replay

        return write_replay(self, self.folder / "report.html" if path is None else Path(path))

    def __repr__(self) -> str:
        return f"<{self.facts['engine']} run in {self.folder}>"


def open_run(folder: str | Path, label: str = "") -> Run:
    """The results in a run's folder, from this version of Skyslice or an earlier one.

    Figures and reports call it by its `label`, or else by its folder's name.
    """
    return Run(Path(folder), label)


def open_runs(folders: Sequence[Path], labels: Sequence[str] = ()) -> list[Run]:
    """Without labels, each is named by as much of its path's end as tells it from the others."""
    paths = list(dict.fromkeys(folder.resolve() for folder in folders))
    if labels:
        if not len(paths) == len(labels) == len(set(filter(None, labels))):
            raise InputError(f"--label: give a different one for each of the {len(paths)} runs")
        return list(map(Run, paths, labels))
    depth = 1
    while len({path.parts[-depth:] for path in paths}) < len(paths):
        depth += 1
    return [Run(path, str(Path(*path.parts[-depth:]))) for path in paths]
