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
        self.probes = self._read(
            "t_s, t_s, source, destination, rtt_ms, geometric_ms FROM probes",
            "AND kind = 'slice' ORDER BY source, destination, t_s",
            ["rtt_ms", "geometric_ms"],
        )
        self.flows = self._read(
            "start_s, end_s, source, destination, protocol = 'udp', sent_bytes, received_bytes "
            "FROM flows",
            "ORDER BY start_s",
            ["udp", "sent_bytes", "received_bytes"],
        )
        #: Both ends are the pool's station.
        self.windows = self._read(
            f"t_s, t_s + {window_s:f}, station, station, direction = 'downlink', offered_bps, "
            "dropped_bps FROM windows",
            "AND NOT shadow",
            ["downlink", "offered_bps", "dropped_bps"],
        )

    def _read(self, columns: str, rest: str, figures: Sequence[str]) -> Rows:
        known = self.stations
        found = self._database.execute(f"SELECT {columns} WHERE slice = ? {rest}", [self._name])
        rows = [
            (start, end, known.setdefault(a, len(known)), known.setdefault(b, len(known)), *more)
            for start, end, a, b, *more in found
        ]
        return np.array(rows, [*_ENDS, *((figure, "f8") for figure in figures)])


def touching(rows: Rows, station: int) -> Rows:
    return rows[(rows["source"] == station) | (rows["destination"] == station)]
