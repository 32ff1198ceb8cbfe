"""One slice's rows of a record, as arrays."""

import sqlite3
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[Any]
_ENDS = [("start_s", "f8"), ("end_s", "f8"), ("source", "i8"), ("destination", "i8")]


class Measured:
    """Every array has `start_s`, `end_s`, `source` and `destination`. NULL is NaN."""

    def __init__(self, database: sqlite3.Connection, name: str, window_s: float) -> None:
        self._database, self._name = database, name
        #: The number of each station that the slice's rows name.
        self.stations: dict[str, int] = {}
        #: Each pair's in order of time.
        self.probes = self._read_probes("slice")
        #: Where the slice has no probes of its own, those that skip its meters show dead paths.
        self.loss_probes = self.probes if len(self.probes) else self._read_probes("path")
        figures = ["sent_bytes", "received_bytes", "sent_segments", "lost_segments", "stalled_s"]
        self.flows = self._read(
            f"start_s, end_s, source, destination, protocol = 'udp', {', '.join(figures)} "
            "FROM flows",
            "ORDER BY start_s",
            ["udp", *figures],
        )
        #: Both ends are the pool's station.
        self.windows = self._read(
            f"t_s, t_s + {window_s:f}, station, station, direction = 'downlink', offered_bps, "
            "dropped_bps, idle, queued_ms FROM windows",
            "AND NOT shadow",
            ["downlink", "offered_bps", "dropped_bps", "idle", "queued_ms"],
        )

    def _read_probes(self, kind: str) -> Rows:
        figures = ["rtt_ms", "geometric_ms", "machine_delay_ms"]
        return self._read(
            f"t_s, t_s, source, destination, {', '.join(figures)} FROM probes",
            f"AND kind = '{kind}' ORDER BY source, destination, t_s",
            figures,
        )

    def _read(self, columns: str, rest: str, figures: Sequence[str]) -> Rows:
        known = self.stations
        found = self._database.execute(f"SELECT {columns} WHERE slice = ? {rest}", [self._name])
        rows = [
            (start, end, known.setdefault(a, len(known)), known.setdefault(b, len(known)), *more)
            for start, end, a, b, *more in found
        ]
        return np.array(rows, [*_ENDS, *((figure, "f8") for figure in figures)])


def by_pair(rows: Rows) -> list[Rows]:
    """Splits rows that are in order of source and destination."""
    starts = (np.diff(rows["source"]) != 0) | (np.diff(rows["destination"]) != 0)
    return np.split(rows, np.flatnonzero(starts) + 1) if len(rows) else []


def touching(rows: Rows, station: int) -> Rows:
    return rows[(rows["source"] == station) | (rows["destination"] == station)]
