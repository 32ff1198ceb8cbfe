"""Reads a log of round trips: the output of `ping -D`, irtt's JSON, or a table."""

import gzip
import json
import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skyslice.arrays import Floats
from skyslice.errors import InputError
from skyslice.files.tables import read_table
from skyslice.workload import columns

MAX_BYTES = 500_000_000
#: Fewer answers than this say nothing about a distribution.
LEAST_ANSWERS = 200
_REPLY = re.compile(
    rb"^(?:\[(\d+[.,]\d+)\] )?.*icmp_seq=\d+.* time=([\d.,]+) ms(?! \(DUP)", re.MULTILINE
)
_COLUMNS = {
    "time": ("send_unix_s", "unix_s", "time_s", "t_s", "timestamp", "datetime", "time_utc", "t"),
    "rtt_ms": ("rtt", "rtt (ms)", "latency_ms", "latency (ms)", "ping_ms", "ping (ms)"),
}
#: Times from here on are Unix times.
_UNIX_S = 1e9


class Pings(NamedTuple):
    """Those that were answered, in order of sending."""

    sent_s: Floats
    rtt_ms: Floats

    @property
    def has_dates(self) -> bool:
        return bool(self.sent_s[0] >= _UNIX_S)


def read_pings(path: Path) -> Pings:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, EOFError) as error:
        raise InputError(f"{path}: cannot be read: {error}") from None
    if len(data) > MAX_BYTES:
        raise InputError(
            f"{path}: a log may hold {MAX_BYTES // 10**6} MB at most; give a part of it"
        )
    if b"icmp_seq=" in data:
        rows = _from_ping(path, data)
    elif b'"round_trips"' in data:
        rows = _from_irtt(path, data)
    else:
        rows = _from_table(path)
    rows = rows[~np.isnan(rows[:, 1])]
    if len(rows) < LEAST_ANSWERS:
        raise InputError(
            f"{path}: it has {len(rows)} answered pings, and a fit needs {LEAST_ANSWERS}; record "
            "more, as with ping -D -i 0.01 -c 12000 HOST"
        )
    return Pings(*rows[np.argsort(rows[:, 0], kind="stable")].T)


def _from_ping(path: Path, data: bytes) -> Floats:
    replies = _REPLY.findall(data)
    if not all(stamp for stamp, _ in replies):
        raise InputError(f"{path}: its lines have no times; run ping with -D")
    numbers = [[float(each.replace(b",", b".")) for each in reply] for reply in replies]
    answered_s, rtt_ms = np.reshape(numbers, (-1, 2)).T
    return np.column_stack([answered_s - rtt_ms / 1000, rtt_ms])


def _from_irtt(path: Path, data: bytes) -> Floats:
    try:
        trips = [
            (trip["timestamps"]["client"]["send"]["wall"] / 1e9, trip["delay"]["rtt"] / 1e6)
            for trip in json.loads(data)["round_trips"]
            if "rtt" in trip["delay"]
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: it is not whole output of irtt client -o: {error!r}") from None
    return np.reshape(trips, (-1, 2))


def _from_table(path: Path) -> Floats:
    table = read_table(path, _COLUMNS, [])
    offsets_s, origin_s = columns.timeline(table, "time")
    return np.column_stack([origin_s + offsets_s, table.numbers("rtt_ms", math.nan, low=0)])
