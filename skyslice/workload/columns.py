"""Reads the columns that workload files share: names and times."""

import math
import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from skyslice.arrays import Floats, Ints
from skyslice.errors import InputError, suggest
from skyslice.files.tables import Table
from skyslice.network import Network

#: Numbers from here on are Unix times, and from the second on they cannot be in seconds.
_UNIX_S, _MOST_S = 1e9, 1e11
#: Spreadsheets keep a date as its days since 1900. These are 1995 and 2063.
_SERIAL_DAYS, _MOST_LOGGED_DAYS = (35_000, 60_000), 400
_CLOCK = r"(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?"
_TIME = re.compile(_CLOCK, re.IGNORECASE)
_DATE = re.compile(rf"(\d{{1,4}})([/.-])(\d\d?)\2(\d{{1,4}})(?:[T,\s]+{_CLOCK})?", re.IGNORECASE)


def choices(
    table: Table, column: str, known: Mapping[str, int], default: str | None = None
) -> Ints:
    """The number of each cell's name. Case counts only where it tells two names apart."""
    cells = table.texts(column, default)
    folded: dict[str, set[int]] = {}
    for name, number in known.items():
        folded.setdefault(_folded(name), set()).add(number)
    numbers = {}
    for cell in dict.fromkeys(cells):
        found = {known[cell]} if cell in known else folded.get(_folded(cell), set())
        if len(found) != 1:
            cause = f"{column} {cell[:40]!r} is not known; {suggest(cell[:100], known)}"
            raise table.error(cells.index(cell), cause)
        (numbers[cell],) = found
    return np.array([numbers[cell] for cell in cells])


def stations(network: Network, table: Table, column: str) -> Ints:
    return choices(table, column, {each.name: at for at, each in enumerate(network.stations)})


def slices(network: Network, table: Table) -> Ints:
    """It may be left out when the scenario has only one."""
    names = [each.name for each in network.scenario.slices]
    if len(names) > 1 and "slice" not in table:
        raise InputError(f"{table.path}: no column slice; add it, with any of {', '.join(names)}")
    known = {name: index for index, name in enumerate(names)}
    return choices(table, "slice", known, names[0] if len(names) == 1 else None)


def times_s(table: Table, column: str) -> Floats:
    """Plain seconds as they are. Dates, times of day and Unix times count from the earliest."""
    return timeline(table, column).offsets_s


class Timeline(NamedTuple):
    offsets_s: Floats
    #: When they count from: a Unix time, a time of day, or 0.
    origin_s: float


def timeline(table: Table, column: str) -> Timeline:
    cells = table.texts(column)
    if not re.search(r"\d[:/-]\d|\d\.\d+\.\d{4}", cells[0]):
        seconds = table.numbers(column, low=0)
        for row in np.flatnonzero(seconds >= _MOST_S)[:1]:
            raise table.error(row, f"{column} {cells[row]} is too large; write it in seconds")
        if (
            _SERIAL_DAYS[0] < seconds.min() < _SERIAL_DAYS[1]
            and np.ptp(seconds) < _MOST_LOGGED_DAYS
        ):
            fix = "format the column as dates with their seconds, or count seconds from 0"
            raise table.error(0, f"{column} {cells[0]} may be a spreadsheet's count of days; {fix}")
        origin_s = seconds.min() if seconds.min() >= _UNIX_S else 0
        return Timeline(seconds - origin_s, origin_s)
    places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    # A row for each distinct cell: its time if the day comes first, and if the month does.
    readings = np.array([_readings(cell) for cell in places])
    possible = ~np.isnan(readings).any(axis=0)
    if not possible.any():
        cell = list(places)[np.isnan(readings).argmax(axis=0).max()]
        fix = "write seconds, or dates like 2025-04-23 18:00:00, the same way in every row"
        raise table.error(cells.index(cell), f"{column} is {cell[:40]!r}; {fix}")
    offsets = readings[:, possible] - readings[:, possible].min(axis=0)
    for place in np.flatnonzero(np.ptp(offsets, axis=1) > 1e-3)[:1]:
        cell = list(places)[place]
        cause = "may have its day or its month first; write dates like 2025-04-23 18:00:00"
        raise table.error(cells.index(cell), f"{column} {cell!r} {cause}")
    for place in np.flatnonzero(
        (readings[:, possible][:, 0] < 1e6) != (np.nanmin(readings[0]) < 1e6)
    ):
        cell = list(places)[place]
        raise table.error(cells.index(cell), f"{column} is {cell!r}; give all rows a date, or none")
    offsets_s = offsets[[places[cell] for cell in cells], 0].round(6)
    return Timeline(offsets_s, readings[:, possible][:, 0].min())


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _readings(cell: str) -> tuple[float, float]:
    with suppress(ValueError):
        moment = datetime.fromisoformat(cell.removesuffix("UTC").strip())
        return (moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(),) * 2
    if clock := _TIME.fullmatch(cell):
        return (_of_day_s(*clock.groups()),) * 2
    if not (date := _DATE.fullmatch(cell)):
        return math.nan, math.nan
    first, mark, second, third, *time = date.groups()
    a, b, c, of_day_s = int(first), int(second), int(third), _of_day_s(*time)
    if len(first) == 4:
        return (_midnight_s(a, b, c) + of_day_s,) * 2
    year = c if len(third) == 4 else 2000 + c
    month_first = math.nan if mark == "." else _midnight_s(year, a, b)
    return _midnight_s(year, b, a) + of_day_s, month_first + of_day_s


def _midnight_s(year: int, month: int, day: int) -> float:
    try:
        return datetime(year, month, day, tzinfo=UTC).timestamp()
    except ValueError:
        return math.nan


def _of_day_s(hour: str | None, minute: str | None, second: str | None, half: str | None) -> float:
    hours = int(hour or 0)
    if half:
        hours = hours % 12 + 12 * (half.lower() == "p")
    return 3600 * hours + 60 * int(minute or 0) + float((second or "0").replace(",", "."))
