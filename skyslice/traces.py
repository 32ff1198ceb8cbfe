"""Reads a link's measured capacity and delay: our CSV, or Mahimahi's delivery times."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from skyslice.arrays import Floats
from skyslice.errors import InputError

COLUMNS = ("t_s", "capacity_mbps", "owd_ms")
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


def read_trace(path: Path | str) -> Trace:
    """Read a CSV with the columns `t_s,capacity_mbps,owd_ms`, or one whole millisecond a line."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: cannot read the trace: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: the trace is not UTF-8 text; save it as UTF-8") from None
    lines = {
        number: line.strip()
        for number, line in enumerate(text.splitlines(), 1)
        if line.strip(" \t,;") and not line.lstrip().startswith("#")
    }
    try:
        if not lines:
            raise InputError("the trace is empty")
        trace = _mahimahi(lines) if next(iter(lines.values())).isdecimal() else _table(lines)
        if not trace.rate_bps.any():
            raise InputError("the capacity is zero throughout, so nothing could be sent")
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}: {error}") from None
    return trace


def _mahimahi(lines: dict[int, str]) -> Trace:
    times = [0]
    for number, line in lines.items():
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


def _table(lines: dict[int, str]) -> Trace:
    first, *numbers = lines
    delimiter = max(",;\t", key=lines[first].count)
    for number, line in lines.items():
        if line.count('"') % 2:
            raise InputError(f"line {number}: a quote is not closed; keep each row on one line")
    names, *rows = csv.reader(lines.values(), delimiter=delimiter, skipinitialspace=True)
    header = [name.strip().lower() for name in names]
    if any(header.count(name) != 1 for name in COLUMNS):
        raise InputError(
            f"line {first}: expected the header {','.join(COLUMNS)}, or Mahimahi's one whole "
            f"millisecond a line, not {lines[first][:60]!r}"
        )
    if not 2 <= len(rows) <= MAX_BINS:
        raise InputError(f"a trace has from 2 to {MAX_BINS:,} rows, not {len(rows):,}")
    for number, row in zip(numbers, rows, strict=True):
        if len(row) < len(header) or any(row[len(header) :]):
            raise InputError(f"line {number}: {len(row)} values under {len(header)} columns")
    time_s, rate_mbps, delay_ms = (
        np.array([_amount(row[at], name, line) for line, row in zip(numbers, rows, strict=True)])
        for name, at in zip(COLUMNS, map(header.index, COLUMNS), strict=True)
    )
    steps = np.diff(time_s)
    usual = float(np.median(steps))
    if (uneven := (steps <= 0) | (np.abs(steps - usual) > usual / 2)).any():
        at = int(uneven.argmax())
        raise InputError(
            f"line {numbers[at + 1]}: t_s goes from {time_s[at]:g} to {time_s[at + 1]:g}; "
            "it must rise in equal steps, so sort or resample the trace"
        )
    return Trace(float(steps.mean()), rate_mbps * 1e6, delay_ms / 1e3)


def _amount(text: str, column: str, line: int) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise InputError(
            f"line {line}: {column} is {text[:40]!r}; write a number, 0 or more, such as 12.5"
        )
    return value
