"""Reads a link's measured capacity and delay: our CSV, or Mahimahi's delivery times."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np

from skyslice.arrays import Floats, Ints
from skyslice.errors import InputError, blaming
from skyslice.files.headers import Column
from skyslice.files.opening import decoded, is_text, read_bytes
from skyslice.files.reading import parse_table
from skyslice.files.table import Table
from skyslice.files.times import DATE, TIME, timeline
from skyslice.scenario.files import Source, described

_COLUMNS = {
    "t_s": replace(TIME, names=f"time, {TIME.names}"),
    "date": DATE,
    "capacity_mbps": Column(unit="Mbit/s", with_unit="capacity, rate, bandwidth, throughput, *"),
    "owd_ms": Column(
        unit="ms", with_unit="owd, one way delay", is_optional=True, hints="owd delay latency rtt"
    ),
}
_MOST_MBPS, _MOST_DELAY_MS = 1e6, 60_000
MAX_BINS = 10_000_000
#: Each line of a Mahimahi trace is a millisecond in which one packet of this size may leave.
MAHIMAHI_PACKET_BITS = 1500 * 8
MAHIMAHI_BIN_S = 1e-3


@dataclass(frozen=True)
class Trace:
    """Capacity and one-way delay in equal time bins. After the last bin comes the first again."""

    bin_s: float
    rate_bps: Floats
    #: None where the trace says nothing of delay.
    delay_s: Floats | None
    #: How its file was read.
    notes: tuple[str, ...] = ()

    def mean_rate_bps(self, start_s: float, end_s: float) -> float:
        """The capacity between two times. It is at least 1, so that it can be divided by."""
        return max(1.0, float(self.rate_bps.take(self.bins(start_s, end_s), mode="wrap").mean()))

    def bins(self, start_s: float, end_s: float) -> Ints:
        """The bins, one or more, between two times. They count on past the trace's end."""
        first = math.floor(start_s / self.bin_s + 1e-3)
        return np.arange(first, max(first + 1, round(end_s / self.bin_s)))


def read_trace(source: Source | str) -> Trace:
    """Read a table of `t_s`, `capacity_mbps` and any `owd_ms`, or one whole millisecond a line."""
    data = read_bytes(source := described(source))
    if is_text(data) and re.match(r"(\s*#.*\n)*\s*\d+[ \t]*(\n|$)", text := decoded(source, data)):
        with blaming(source.path):
            return _mahimahi(text)
    table = parse_table(source, data, _COLUMNS)
    return replace(table.read(_tabulated), notes=tuple(table.notes))


def _mahimahi(text: str) -> Trace:
    times = [0]
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line or line.startswith("#"):
            continue
        if not line.isdecimal():
            raise InputError(f"line {number}: {line[:40]!r} is not a whole number of milliseconds")
        if float(line) > MAX_BINS:
            raise InputError(
                f"line {number}: a trace lasts at most {MAX_BINS:,} ms; count from its start"
            )
        if int(line) < times[-1]:
            raise InputError(f"line {number}: time goes back from {times[-1]} to {line}; sort it")
        times.append(int(line))
    if not (period := times[-1]):
        raise InputError("the last time is the trace's length, and must be above 0")
    packets = np.bincount((np.array(times[1:]) - 1) % period, minlength=period)
    return Trace(MAHIMAHI_BIN_S, packets * MAHIMAHI_PACKET_BITS / MAHIMAHI_BIN_S, None)


def _tabulated(table: Table) -> Trace:
    time_s = timeline(table, "t_s").offsets_s
    rate_mbps = table.numbers("capacity_mbps", None, 0, _MOST_MBPS)
    delay_s = table.numbers("owd_ms", None, 0, _MOST_DELAY_MS) / 1e3 if "owd_ms" in table else None
    if len(table) < 2:
        raise table.error(0, "a trace needs a second row, to know its step")
    if not rate_mbps.any():
        raise InputError(f"{table.path}: the capacity is zero throughout, so nothing could be sent")
    steps = np.diff(time_s)
    usual = float(np.median(steps))
    for at in np.flatnonzero((steps <= 0) | (np.abs(steps - usual) > usual / 2))[:1]:
        raise table.error(
            at + 1,
            f"t_s goes from {time_s[at]:g} to {time_s[at + 1]:g}; "
            "it must rise in equal steps, so sort or resample the trace",
        )
    return Trace(float(steps.mean()), rate_mbps * 1e6, delay_s)
