"""Writes and opens a run's `run.db`."""

import json
import platform
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

from skyslice.errors import InputError
from skyslice.record.rows import FORMAT, TABLES, VIEWS, Row, RunRow, by_table, table_definition
from skyslice.record.upgrade import EARLIER_FORMATS, upgrade
from skyslice.scenario import Scenario

_ROWS_A_STATEMENT = 64


class Recorder:
    """The record's one writer. Each write is a transaction, so a killed run's record is whole."""

    def __init__(self, folder: Path, scenario: Scenario, engine: str) -> None:
        self._lock = threading.Lock()
        self.unwritten = 0
        script = ["PRAGMA journal_mode = WAL", "PRAGMA synchronous = NORMAL", "BEGIN"]
        script += [f"CREATE {table_definition(name)}" for name in TABLES]
        script += [f"CREATE VIEW {name} AS {query}" for name, query in VIEWS.items()]
        script += [f"PRAGMA user_version = {FORMAT}", "COMMIT"]
        try:
            self._database = sqlite3.connect(folder / "run.db", check_same_thread=False)
            self._database.executescript(";".join(script))
        except sqlite3.OperationalError as error:
            raise InputError(f"{folder / 'run.db'}: cannot be written: {error}") from None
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

    def count_unwritten(self, rows: int) -> None:
        """Count rows that were lost on their way here."""
        with self._lock:
            self.unwritten += rows

    def close(self) -> None:
        self.note(unwritten_rows=self.unwritten)
        with self._lock:
            self._database.close()


def seal_record(folder: Path) -> None:
    """Fold a finished record's write-ahead log into `run.db`, so that the one file is all of it.

    While the disk is full or another program has the record open, the log stays beside it.
    """
    path = folder.resolve() / "run.db"
    with (
        suppress(sqlite3.OperationalError),
        closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=1)) as database,
    ):
        database.execute("PRAGMA journal_mode = DELETE")


@contextmanager
def open_record(folder: Path) -> Iterator[sqlite3.Connection]:
    """Read a run's record, finished or not."""
    path = folder.resolve() / "run.db"
    try:
        with closing(_connect_to_read(path)) as database:
            (found,) = database.execute("PRAGMA user_version").fetchone()
            if found in EARLIER_FORMATS:
                upgrade(database)
            elif found != FORMAT:
                raise InputError(f"{path}: its format is {found}, and this Skyslice reads {FORMAT}")
            yield database
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path}: not a run's record: {error}") from None


def _connect_to_read(path: Path) -> sqlite3.Connection:
    # Without a log it has no writer. Saying so keeps SQLite from making files beside it.
    is_finished = not path.with_name("run.db-wal").exists()
    address = f"{path.as_uri()}?mode=ro&immutable={int(is_finished)}"
    database = sqlite3.connect(address, uri=True)
    try:
        database.execute("PRAGMA user_version")
    except sqlite3.DatabaseError as error:
        database.close()
        if not error.sqlite_errorname.startswith("SQLITE_IOERR_SHM"):
            raise
        # A full disk has no room for the log's index, so it is to be built in memory.
        return sqlite3.connect(f"{address}&readonly_shm=1", uri=True)
    return database


def facts(database: sqlite3.Connection) -> dict[str, Any]:
    return {key: json.loads(value) for key, value in database.execute("SELECT * FROM run")}


def is_complete(database: sqlite3.Connection) -> bool:
    """Whether the run lasted as long as it was asked to, and all of it is in the record."""
    known = facts(database)
    return bool(known.get("complete")) and not known.get("unwritten_rows")


def span_s(database: sqlite3.Connection) -> tuple[float, float]:
    """From when the run was ready to its end, or to its last row if it was killed."""
    known = facts(database)
    if "ready_s" not in known:
        return 0.0, 0.0
    if (end_s := known.get("end_s")) is None:
        tables = "emulator", "deliveries", "probes"
        end_s = max(
            database.execute(f"SELECT max(t_s) FROM {table}").fetchone()[0] or 0 for table in tables
        )
    return known["ready_s"], max(known["ready_s"], end_s)
