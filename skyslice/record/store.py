"""Makes a run's folder, and writes and opens its `run.db`."""

import json
import platform
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from importlib.metadata import version
from itertools import chain, count
from pathlib import Path
from typing import get_args

from skyslice.errors import InputError
from skyslice.record.rows import FORMAT, TABLES, VIEWS, Row, RunRow, by_table
from skyslice.scenario import Scenario

SCENARIO_FILE = "scenario.json"
_ROWS_A_STATEMENT = 64
_SQL_TYPES = {float: "REAL", int: "INTEGER", bool: "INTEGER", str: "TEXT"}


def new_run_folder(out: Path | None, scenario: Scenario) -> Path:
    """An empty folder, by default under `runs/`, holding the scenario with everything filled in."""
    try:
        if out is None:
            stem = f"runs/{datetime.now():%Y%m%d-%H%M%S}"
            names = (Path(stem if number == 1 else f"{stem}-{number}") for number in count(1))
            out = next(name for name in names if _claim(name, scenario))
        elif not _claim(out, scenario):
            raise InputError(f"--out {out}: it holds an earlier run; choose another folder")
    except OSError as error:
        raise InputError(f"cannot write in {out or 'runs'}: {error.strerror}") from None
    return out.resolve()


def _claim(folder: Path, scenario: Scenario) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    if any((folder / name).exists() for name in ("run.db", "summary.json")):
        return False
    try:
        with (folder / SCENARIO_FILE).open("x", encoding="utf-8") as file:
            file.write(scenario.model_dump_json(indent=1))
    except FileExistsError:
        return False
    return True


def _table(name: str) -> str:
    kinds = TABLES[name].__annotations__.items()
    columns = (f'"{key}" {_SQL_TYPES[(*get_args(kind), kind)[0]]}' for key, kind in kinds)
    return f"TABLE {name} ({', '.join(columns)})"


class Recorder:
    """The record's one writer. Each write is a transaction, so a killed run's record is whole."""

    def __init__(self, folder: Path, scenario: Scenario, engine: str) -> None:
        self._database = sqlite3.connect(folder / "run.db", check_same_thread=False)
        self._lock = threading.Lock()
        self.unwritten = 0
        script = ["PRAGMA journal_mode = WAL", "PRAGMA synchronous = NORMAL", "BEGIN"]
        script += [f"CREATE {_table(name)}" for name in TABLES]
        script += [f"CREATE VIEW {name} AS {query}" for name, query in VIEWS.items()]
        self._database.executescript(";".join([*script, f"PRAGMA user_version = {FORMAT}; COMMIT"]))
        versions = {name: version(name) for name in ("skyslice", "os-ken", "numpy", "numba")}
        versions |= {"python": platform.python_version(), "kernel": platform.release()}
        self.note(engine=engine, scenario=scenario.model_dump(mode="json"), versions=versions)

    def note(self, **facts: object) -> None:
        """Keep facts about the run as a whole, each as JSON."""
        self.add([RunRow(key, json.dumps(value)) for key, value in facts.items()])

    def add(self, rows: list[Row]) -> None:
        self.write(by_table(rows))

    def write(self, tables: Mapping[str, Sequence[Sequence[object]]]) -> None:
        """Rows that a full disk will not take are counted, and the run goes on."""
        with self._lock:
            try:
                with self._database:
                    for name, rows in tables.items():
                        self._insert(name, rows)
            except sqlite3.OperationalError:
                self.unwritten += sum(map(len, tables.values()))

    def _insert(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        """Many rows to a statement, which halves the cost of each."""
        places = f"({','.join('?' * len(TABLES[table].__annotations__))})"
        insert, odd = f"INSERT INTO {table} VALUES ", len(rows) % _ROWS_A_STATEMENT
        self._database.executemany(insert + places, rows[:odd])
        for first in range(odd, len(rows), _ROWS_A_STATEMENT):
            values = list(chain.from_iterable(rows[first : first + _ROWS_A_STATEMENT]))
            self._database.execute(insert + ",".join([places] * _ROWS_A_STATEMENT), values)

    def close(self) -> None:
        self.note(unwritten_rows=self.unwritten)
        self._database.close()


@contextmanager
def open_record(folder: Path) -> Iterator[sqlite3.Connection]:
    """Read a run's record, finished or not."""
    path = folder.resolve() / "run.db"
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            (found,) = database.execute("PRAGMA user_version").fetchone()
            if found == 1:  # It has no cells. The file itself is left as it is.
                database.execute(f"CREATE TEMP {_table('cells')}")
            elif found != FORMAT:
                raise InputError(f"{path}: its format is {found}, and this Skyslice reads {FORMAT}")
            yield database
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path}: not a run's record: {error}") from None


def facts(database: sqlite3.Connection) -> dict[str, object]:
    return {key: json.loads(value) for key, value in database.execute("SELECT * FROM run")}
