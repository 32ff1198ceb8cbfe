"""Reads a column of times: seconds, Unix times, dates, or times of day."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from skyslice.arrays import Floats, Ints
from skyslice.errors import InputError
from skyslice.files.grids import Texts
from skyslice.files.headers import Column
from skyslice.files.table import Table

TIME = Column(
    "t, timestamp, datetime, time utc, timestamp utc, datetime utc, utc, unix, unix time, epoch",
    unit="s",
    with_unit="elapsed, elapsed time, offset, *",
)
#: Beside a time of day, or alone.
DATE = Column("day, date utc", is_optional=True, hints="date day")

DAY_S = 86_400
#: Unix times, from 2001 to 2286. They are also known in milli-, micro- and nanoseconds.
UNIX_S, _MOST_S = 1e9, 1e10
#: Spreadsheets keep a date as its days since 1900. These are 1995 and 2063.
_SERIAL_DAYS, _MOST_LOGGED_DAYS = (35_000, 60_000), 400
_CLOCK = r"([01]?\d|2[0-4]):([0-5]\d)(?::([0-6]\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?"
_TIME = re.compile(_CLOCK, re.IGNORECASE)
_DATE = re.compile(rf"(\d{{1,4}})([/.-])(\d\d?)\2(\d{{1,4}})(?:[T,\s]+{_CLOCK})?", re.IGNORECASE)
_NOT_A_NUMBER = re.compile(r"\d[:/-]\d|\d\.\d+\.\d{4}|\dT\d|[A-Za-z]{3}.*\d\d")
_MONTH = re.compile("jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_ORDERS = {None: [0, 1], "day-first": [0], "month-first": [1]}
_WRITE = "write seconds, or dates like 2025-04-23 18:00:00, the same way in every row"


class Timeline(NamedTuple):
    """Plain seconds are as they are. Other times count from the earliest."""

    offsets_s: Floats
    #: When they count from: a Unix time, a time of day, or 0.
    origin_s: float
    #: How long after each row's time its end is; NaN where it has none.
    lengths_s: Floats


def timeline(table: Table, column: str, end: str = "", series: Ints | None = None) -> Timeline:
    """A column `date` joins times of day. `series` tells which rows are in order together."""
    if column not in table and "date" not in table:
        fix = f'describe the file with columns = {{ {column} = "ITS NAME" }}'
        raise InputError(f"{table.path}: no column {column}; add it, or {fix}")
    texts = table.texts(column if column in table else "date")
    if column in table and 2 * sum(map(bool, map(_NOT_A_NUMBER.search, texts[:9]))) < len(
        texts[:9]
    ):
        return _in_numbers(table, column, end)
    ends = table.texts(end, "")
    has_end, is_clock = ends != "", _are_clocks(texts)
    if "date" in table and column in table:
        dates = np.array([text.removesuffix(" 00:00:00") for text in table.texts("date")], object)
        texts, is_clock = np.where(is_clock, dates + " " + texts, texts), is_clock & False
    if is_clock.any():
        odd = is_clock != (is_clock.mean() > 0.5)
        table.reject(odd, lambda row: _odd_one_out(column, texts[row]))
    has_clock_end = _are_clocks(ends)
    starts_s, ends_s = _moments(table, column, texts, np.where(has_end, ends, texts))
    lengths_s = np.where(has_clock_end, (ends_s - starts_s) % DAY_S, ends_s - starts_s)
    if is_clock.all():
        starts_s = _past_midnight(table, column, starts_s, series)
    lengths_s = np.where(has_end, lengths_s.round(6), np.nan)
    return Timeline((starts_s - starts_s.min()).round(6), starts_s.min(), lengths_s)


def unix_s(text: str) -> float:
    """Of a date and time. NaN if it is not one, or could have its day or its month first."""
    moments_s = {each for each in _readings(text) if each > 2 * DAY_S}
    return moments_s.pop() if len(moments_s) == 1 else math.nan


def clock_length_s(text: str) -> float:
    """A length of time as h:mm:ss, or NaN."""
    if not (found := re.fullmatch(r"(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)", text)):
        return math.nan
    return _of_day_s(found[1], found[2], found[3], None)


def _in_numbers(table: Table, column: str, end: str) -> Timeline:
    seconds, ends_s = table.numbers(column, low=0), table.numbers(end, math.nan, low=0)
    has_unit, typical = table.columns[column].has_unit, np.median(seconds)
    for per_second in () if has_unit else (1e3, 1e6, 1e9):
        if UNIX_S <= typical / per_second < _MOST_S:
            seconds, ends_s = seconds / per_second, ends_s / per_second
    table.reject(
        seconds >= 10 * _MOST_S,
        lambda row: f"{column} {table.cell(column, row)} is too large; write it in seconds",
    )
    is_like_days = _SERIAL_DAYS[0] < seconds.min() < _SERIAL_DAYS[1] and (seconds % 1).any()
    if is_like_days and np.ptp(seconds) < _MOST_LOGGED_DAYS and not has_unit:
        raise table.error(
            0,
            f"{column} {table.cell(column, 0)} may be a spreadsheet's count of days; format it "
            f"as dates with their seconds, or name it {column}_s or {column}_days",
        )
    if "date" in table and seconds.min() < UNIX_S and len(set(table.texts("date", ""))) > 1:
        raise table.error(
            0, f"{column} is a number, and may or may not start again on each date; {_WRITE}, "
            'or describe the file with ignore = ["date"]',
        )  # fmt: skip
    origin_s = seconds.min() if seconds.min() >= UNIX_S else 0
    return Timeline((seconds - origin_s).round(6), origin_s, (ends_s - seconds).round(6))


def _are_clocks(texts: Texts) -> np.ndarray:
    is_clock = {text: bool(_TIME.fullmatch(text)) for text in set(texts)}
    return np.array([is_clock[text] for text in texts])


def _odd_one_out(column: str, text: str) -> str:
    fix = _WRITE if math.isnan(_readings(text)[0]) else "give all rows a date, or none"
    return f"{column} is {text[:40]!r}; {fix}"


def _moments(table: Table, column: str, starts: Texts, ends: Texts) -> Floats:
    """Seconds, for the starts and for the ends."""
    texts = np.stack([starts, ends])
    distinct = {text: place for place, text in enumerate(dict.fromkeys(texts.flat))}
    places = np.reshape([distinct[text] for text in texts.flat], texts.shape)
    # For each order of day and month, the seconds of each start and end.
    readings = np.array([_readings(str(text)) for text in distinct]).T[_ORDERS[table.source.dates]]
    readings = readings[:, places]
    failures = np.isnan(readings).sum(axis=(1, 2))
    readings = readings[failures == failures.min()]
    for name, own, seconds in zip((column, "end"), texts, readings[0], strict=True):
        table.reject(np.isnan(seconds), lambda row: f"{name} is {own[row][:40]!r}; {_WRITE}")  # noqa: B023
    is_dated = readings[0] > 2 * DAY_S
    offsets = (readings - readings[:, :1].min(axis=2, keepdims=True)) * is_dated
    for row in np.flatnonzero((np.ptp(offsets, axis=0) > 1e-3).any(axis=0))[:1]:
        raise table.error(
            row,
            f"{column} {starts[row]!r} may have its day or its month first; describe the file "
            'with dates = "day-first" or "month-first"',
        )
    return readings[0]


def _past_midnight(table: Table, column: str, of_day_s: Floats, series: Ints | None) -> Floats:
    """Times of day, with a day added from where the rows' order shows that midnight passed."""
    steps_s = np.diff(of_day_s, prepend=of_day_s[0])
    wraps = steps_s < -DAY_S / 2
    if (steps_s >= 0).all() or abs(steps_s).max() <= DAY_S / 2:
        return of_day_s
    in_order_s = of_day_s + DAY_S * np.cumsum(wraps)
    if np.ptp(in_order_s) < DAY_S and steps_s.max() <= DAY_S / 2:
        return in_order_s
    if series is not None:  # Each series may go through the same day in turn.
        rows = np.argsort(series, kind="stable")
        if ((np.diff(of_day_s[rows]) >= 0) | (np.diff(series[rows]) != 0)).all():
            return of_day_s
    row = int(abs(steps_s).argmax())
    raise table.error(
        row,
        f"{column} goes from {table.cell(column, row - 1)} to {table.cell(column, row)}, which "
        "may be on another day; add a column date, or sort the rows by time",
    )


def _readings(text: str) -> tuple[float, float]:
    """Its time if the day comes first, and if the month does."""
    with suppress(ValueError):
        return (_timestamp(datetime.fromisoformat(text.removesuffix("UTC").strip())),) * 2
    if clock := _TIME.fullmatch(text):
        return (_of_day_s(*clock.groups()),) * 2
    if not (date := _DATE.fullmatch(text)):
        return (_with_named_month(text),) * 2
    first, mark, second, third, *time = date.groups()
    a, b, c, of_day_s = int(first), int(second), int(third), _of_day_s(*time)
    if len(first) == 4:
        return (_midnight_s(a, b, c) + of_day_s,) * 2
    year = c if len(third) == 4 else 2000 + c
    month_first = math.nan if mark == "." else _midnight_s(year, a, b)
    return _midnight_s(year, b, a) + of_day_s, month_first + of_day_s


def _with_named_month(text: str) -> float:
    from dateutil import parser

    with suppress(ValueError, OverflowError):
        if _MONTH.search(text):
            return _timestamp(parser.parse(text, default=datetime(2000, 1, 1, tzinfo=UTC)))
    return math.nan


def _timestamp(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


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
