"""A run, as the report's pages, tables and figures see it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skyslice.errors import InputError
from skyslice.record.store import facts, open_record
from skyslice.record.summary import summarise


@dataclass(frozen=True)
class Run:
    folder: Path
    name: str
    #: What the record notes about the run as a whole: its scenario, engine and versions.
    facts: dict[str, Any]
    summary: dict[str, float]

    @property
    def slices(self) -> list[str]:
        return [each["name"] for each in self.facts["scenario"]["slices"]]

    def rows(self, query: str, *values: object) -> list[Any]:
        with open_record(self.folder) as record:
            return record.execute(query, values).fetchall()


def open_runs(folders: Sequence[Path]) -> list[Run]:
    """Each is named by as much of the end of its path as tells it from the others."""
    paths = list(dict.fromkeys(folder.resolve() for folder in folders))
    depth = 1
    while len({path.parts[-depth:] for path in paths}) < len(paths):
        depth += 1
    return [open_run(path, str(Path(*path.parts[-depth:]))) for path in paths]


def open_run(folder: Path, name: str, summary: dict[str, float] | None = None) -> Run:
    if not (folder / "run.db").is_file():
        raise InputError(f"{folder}: there is no run.db in it; give a run's folder")
    with open_record(folder) as record:
        known: dict[str, Any] = facts(record)
    if "scenario" not in known:
        raise InputError(f"{folder}: the run was stopped before it recorded anything")
    return Run(folder, name, known, summary or summarise(folder))
