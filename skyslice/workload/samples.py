"""What every layout of a log comes to: a value for each series at each time."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skyslice.arrays import Bools, Floats, Ints
from skyslice.errors import InputError
from skyslice.files.headers import Column
from skyslice.files.table import Table
from skyslice.files.times import DATE, TIME
from skyslice.files.units import Quantity, Unit, parse_unit

#: A log has a time, a date, or both.
TIME_COLUMNS = {"time": replace(TIME, is_optional=True, hints="time"), "date": DATE}
#: A log with a row for each sample has one of these.
VALUE_COLUMNS = {
    "mbps": Column(
        unit="Mbit/s",
        with_unit="rate, demand, throughput, traffic, load, bandwidth, bitrate, *",
        is_optional=True,
    ),
    "bytes": Column(unit="bytes", with_unit="volume, size, traffic, *", is_optional=True),
}


class Samples(NamedTuple):
    table: Table
    #: By sample: its row in the table, its series, its time, and its value or NaN.
    rows: Ints
    series: Ints
    t_s: Floats
    values: Floats
    #: By series: whether its values are the bytes of a step, and not bit/s.
    is_volume: Bools
    #: By series: its slice, source and destination.
    ends: Ints


def has_times(table: Table) -> bool:
    return "time" in table or "date" in table


def row_values(table: Table) -> tuple[Floats, bool]:
    """Of a log with a row for each sample, and whether they are volumes."""
    if "mbps" in table:
        return 1e6 * table.numbers("mbps", math.nan, 0, 1e9), False
    if "bytes" in table:
        return table.numbers("bytes", math.nan, 0), True
    raise InputError(
        f"{table.path}: no column mbps, and none with another unit in its name; describe the file "
        'with columns = { mbps = "ITS NAME" }, or with kbps or bytes in place of mbps'
    )


def by_column(table: Table, keys: list[str], t_s: Floats, ends: Ints) -> Samples:
    """Of a log with a column for each series."""
    values = np.concatenate([table.numbers(key, math.nan, 0) for key in keys])
    series, rows = np.divmod(np.arange(len(values)), len(table))
    is_volume = np.array([table.columns[key].unit == Unit(Quantity.SIZE, 1) for key in keys])
    return Samples(table, rows, series, t_s[rows], values, is_volume, ends)


def traffic_unit(given: str | None, place: str, otherwise: Unit | None = None) -> Unit:
    unit = parse_unit(given) if given else otherwise
    if not unit or unit.quantity not in (Quantity.RATE, Quantity.SIZE):
        raise InputError(
            f'{place}: give a rate such as "Mbit/s" or "kB/s", or "bytes" or "bits" for what '
            "passed in each step"
        )
    return unit
