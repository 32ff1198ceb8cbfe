"""Settles the start of a scenario, and finds the records that cannot be used then."""

from datetime import datetime, timedelta

import numpy as np
from sgp4.api import SGP4_ERRORS

from skyslice.catalogue.record import SGP4_ORIGIN, SGP4_ORIGIN_JD, Record, sgp4_days
from skyslice.errors import InputError

#: Drag and manoeuvres move a low satellite out of its slot within about this long.
MAX_AGE_DAYS = 14
DECAYED_BELOW_KM = 150
_SGP4_DECAYED = 6

#: Why each record that is not used was left out, by its row in the file.
Reasons = dict[int, str]


def duplicates(records: list[Record], start: datetime | None) -> Reasons:
    """All records of a satellite but the one nearest the start, or else the newest."""
    days = sgp4_days(start) if start else max(each.epoch_days for each in records)
    kept: dict[object, int] = {}
    reasons = {}
    for row in sorted(range(len(records)), key=lambda row: abs(records[row].epoch_days - days)):
        # Generated files often give every satellite the number 0.
        first = kept.setdefault(records[row].number or (row,), row)
        if first != row:
            reasons[row] = f"duplicate: record {first + 1} is the same satellite"
    return reasons


def median_epoch(records: list[Record]) -> datetime:
    """To the second. Of two middle epochs it is the later, so some record is always near it."""
    days = sorted(each.epoch_days for each in records)[len(records) // 2]
    return SGP4_ORIGIN + timedelta(seconds=round(days * 86_400))


def check_start(start: datetime, median: datetime) -> None:
    days = abs(start - median) / timedelta(days=1)
    if days > MAX_AGE_DAYS:
        raise InputError(
            f"start: {start:%Y-%m-%d} is {days:,.1f} days from the elements' median epoch, "
            f"{median:%Y-%m-%dT%H:%M:%SZ}, and they hold for {MAX_AGE_DAYS} days; "
            "remove start, or download elements of that date"
        )


def staleness(record: Record, median: datetime) -> str | None:
    days = abs(record.epoch_days - sgp4_days(median))
    return f"stale: its epoch is {days:.0f} days from the rest" if days > MAX_AGE_DAYS else None


def failure(record: Record, start: datetime) -> str | None:
    """Why SGP4 cannot place a satellite at the start. Leaves its mean elements at that moment."""
    orbit = record.orbit
    error, position, _ = orbit.sgp4(SGP4_ORIGIN_JD, sgp4_days(start))
    if error and error != _SGP4_DECAYED:
        return f"propagation error: {SGP4_ERRORS[error]}"
    if error or (orbit.am * (1 - orbit.em) - 1) * orbit.radiusearthkm < DECAYED_BELOW_KM:
        return f"decayed: below {DECAYED_BELOW_KM} km at the start"
    return None if np.isfinite(sum(position)) else "propagation error: SGP4 gives no position"
