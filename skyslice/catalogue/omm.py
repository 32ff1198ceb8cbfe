"""Reads Orbit Mean-elements Messages: as XML, as KVN, or as any table."""

import math
import re
from datetime import UTC, date, datetime, timedelta

import numpy as np
from sgp4.api import WGS72, Satrec

from skyslice.catalogue.record import XP_CAUSE, XP_TYPE, Record, printable, sgp4_days
from skyslice.errors import InputError
from skyslice.files.grids import check_count, grid_of_records
from skyslice.files.headers import Column
from skyslice.files.reading import parse_table, table_of
from skyslice.files.records import parse_xml
from skyslice.files.table import Table
from skyslice.files.times import unix_s
from skyslice.scenario.files import DescribedFile
from skyslice.scenario.sky import MAX_SATELLITES

_ANGLES = "ARG_OF_PERICENTER", "INCLINATION", "MEAN_ANOMALY", "RA_OF_ASC_NODE"
#: What SGP4's elements have under these keys, if anything.
_REQUIRED = {
    "MEAN_ELEMENT_THEORY": ("SGP4", "SGP/SGP4", "TLE"),
    "TIME_SYSTEM": ("UTC",),
    "REF_FRAME": ("TEME", "TEME OF DATE"),
    "CENTER_NAME": ("EARTH",),
}
_OPTIONAL = "OBJECT_NAME", "NORAD_CAT_ID", "BSTAR", "EPHEMERIS_TYPE", *_REQUIRED
_COLUMNS = (
    dict.fromkeys(("EPOCH", "MEAN_MOTION", "ECCENTRICITY"), Column())
    | dict.fromkeys(_ANGLES, Column(unit="deg"))
    | dict.fromkeys(_OPTIONAL, Column(is_optional=True))
)
#: A value may be followed by its unit, in square brackets.
_KVN_LINE = re.compile(r"^[ \t]*([A-Z][A-Z_0-9]*)[ \t]*=(.*)", re.MULTILINE)
_KVN_UNIT = re.compile(r"(?<=[\d.]) *\[[^\[\]]*\]$")


def read_omm(source: DescribedFile, data: bytes, text: str) -> tuple[list[Record], list[str]]:
    if text.lstrip().startswith("<"):
        check_count(source, text.count("segment>") // 2, max_rows=MAX_SATELLITES)
        table = table_of(source, grid_of_records(source, _xml(source, text)), _COLUMNS)
    elif re.search(r"^[ \t]*EPOCH[ \t]*=", text[:10_000], re.MULTILINE):
        check_count(source, text.count("ECCENTRICITY"), max_rows=MAX_SATELLITES)
        table = table_of(source, grid_of_records(source, _kvn(text)), _COLUMNS)
    else:
        table = parse_table(source, data, _COLUMNS, MAX_SATELLITES)
    table.notes.clear()  # The standard has many keys that SGP4 does not need.
    return table.read(_records), table.notes


def _xml(source: DescribedFile, text: str) -> list[dict[str, str | None]]:
    segments = parse_xml(source.path, text).findall(".//{*}segment")
    if not segments:
        raise InputError(
            f"{source.path}: holds no OMM segment; it may be a web page saved by mistake"
        )
    return [{field.tag.split("}")[-1]: field.text for field in each.iter()} for each in segments]


def _kvn(text: str) -> list[dict[str, str]]:
    """A key that comes again begins the next record."""
    records: list[dict[str, str]] = [{}]
    for key, value in (found.groups() for found in _KVN_LINE.finditer(text)):
        if key in records[-1] and key != "COMMENT":
            records.append({})
        records[-1][key] = _KVN_UNIT.sub("", value.strip())
    return records


def _records(table: Table) -> list[Record]:
    _check_kind(table)
    numbers = table.numbers("NORAD_CAT_ID", 0, 0, 1e10).astype(int).tolist()
    perigee, tilt, anomaly, node = (
        np.radians(table.numbers(angle, None, -360, 360)) for angle in _ANGLES
    )
    drag = table.numbers("BSTAR", 0)
    eccentricity = table.numbers("ECCENTRICITY", None, 0, 1)
    motion = table.numbers("MEAN_MOTION", None, 0.01, 20) * math.pi / 720
    values = np.stack([eccentricity, perigee, tilt, anomaly, motion, node], axis=1).tolist()
    epoch_days = np.array([_epoch_days(text) for text in table.texts("EPOCH")])
    table.reject(
        np.isnan(epoch_days),
        lambda row: f"EPOCH is {table.cell('EPOCH', row)!r}; write it as 2025-04-23T15:31:54.203",
    )
    records = []
    for row, name in enumerate(table.texts("OBJECT_NAME", "")):
        # SGP4 uses neither the derivatives of mean motion nor the number, which may be too long.
        orbit = Satrec()
        orbit.sgp4init(WGS72, "i", 0, epoch_days[row], drag[row], 0, 0, *values[row])
        records.append(Record(printable(name) or f"sat-{numbers[row] or row}", numbers[row], orbit))
    return records


def _check_kind(table: Table) -> None:
    theories = np.char.upper(table.texts("MEAN_ELEMENT_THEORY", "").astype(str))
    table.reject((table.texts("EPHEMERIS_TYPE", "") == XP_TYPE) | (theories == "SGP4-XP"), XP_CAUSE)
    for key, allowed in _REQUIRED.items():
        given = table.texts(key, allowed[0])
        causes = [f"{key} is {each[:40]}; only {allowed[0]} can be used" for each in given]
        table.reject(np.array([each.upper() not in allowed for each in given]), causes.__getitem__)


def _epoch_days(text: str) -> float:
    """NaN if it is not a date, by its month or its day of the year, and a time with seconds."""
    # A satellite flies 450 km in a minute, so an epoch cut short by a spreadsheet is useless.
    if text.count(":") < 2:
        return math.nan
    try:
        if found := re.fullmatch(r"(\d{4})-([0-3]\d\d)([T ].*)", text):
            day = date(int(found[1]), 1, 1) + timedelta(days=int(found[2]) - 1)
            text = f"{day}{found[3]}" if day.year == int(found[1]) else ""
        return sgp4_days(datetime.fromtimestamp(unix_s(text), UTC))
    except (ValueError, OverflowError):
        return math.nan
