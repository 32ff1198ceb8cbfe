"""Reads a log of round trips: the output of `ping -D`, irtt's JSON, or a table."""

import json
import math
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skyslice.arrays import Floats
from skyslice.errors import InputError
from skyslice.files.headers import Column
from skyslice.files.opening import decoded, is_text, read_bytes
from skyslice.files.reading import parse_table
from skyslice.files.table import Table
from skyslice.files.times import DATE, TIME, UNIX_S, timeline
from skyslice.scenario.files import described

MAX_BYTES = 500_000_000
#: Fewer answers than this say nothing about a distribution.
LEAST_ANSWERS = 200
_REPLY = re.compile(
    r"^(?:\[(\d+[.,]\d+)\] )?.*icmp_seq=\d+.* time=([\d.,]+) ms(?! \(DUP)", re.MULTILINE
)
_COLUMNS = {
    "time": replace(TIME, names=f"send unix, sent, {TIME.names}"),
    "date": DATE,
    "rtt_ms": Column("rtt", "ms", "latency, ping, round trip"),
}


class Pings(NamedTuple):
    """Those that were answered, in order of sending."""

    sent_s: Floats
    rtt_ms: Floats

    @property
    def has_dates(self) -> bool:
        return bool(self.sent_s[0] >= UNIX_S)


def read_pings(path: Path) -> Pings:
    data = read_bytes(source := described(path), MAX_BYTES)
    text = decoded(source, data) if is_text(data) else ""
    if "icmp_seq=" in text:
        rows = _from_ping(path, text)
    elif '"round_trips"' in text:
        rows = _from_irtt(path, text)
    else:
        rows = parse_table(source, data, _COLUMNS).read(_from_table)
    rows = rows[~np.isnan(rows[:, 1])]
    if len(rows) < LEAST_ANSWERS:
        raise InputError(
            f"{path}: it has {len(rows)} answered pings, and a fit needs {LEAST_ANSWERS}; record "
            "more, as with ping -D -i 0.01 -c 12000 HOST"
        )
    return Pings(*rows[np.argsort(rows[:, 0], kind="stable")].T)


def _from_ping(path: Path, text: str) -> Floats:
    replies = _REPLY.findall(text)
    if not all(stamp for stamp, _ in replies):
        raise InputError(f"{path}: its lines have no times; run ping with -D")
    numbers = [[float(each.replace(",", ".")) for each in reply] for reply in replies]
    answered_s, rtt_ms = np.reshape(numbers, (-1, 2)).T
    return np.column_stack([answered_s - rtt_ms / 1000, rtt_ms])


def _from_irtt(path: Path, text: str) -> Floats:
    try:
        trips = [
            (trip["timestamps"]["client"]["send"]["wall"] / 1e9, trip["delay"]["rtt"] / 1e6)
            for trip in json.loads(text)["round_trips"]
            if "rtt" in trip["delay"]
        ]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: it is not whole output of irtt client -o: {error!r}") from None
    return np.reshape(trips, (-1, 2))


def _from_table(table: Table) -> Floats:
    offsets_s, origin_s, _ = timeline(table, "time")
    return np.column_stack([origin_s + offsets_s, table.numbers("rtt_ms", math.nan, low=0)])
