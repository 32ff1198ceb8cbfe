"""Reads orbital elements: TLE of two or three lines, and OMM as CSV, JSON or XML."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from sgp4.api import WGS72, Satrec

from skyslice.errors import InputError
from skyslice.files.tables import Table, parse_table, read_text, table_of_records
from skyslice.scenario.sky import MAX_SATELLITES

#: SGP4 counts its epochs in days from this moment, whose Julian date is `SGP4_ORIGIN_JD`.
SGP4_ORIGIN = datetime(1949, 12, 31, tzinfo=UTC)
SGP4_ORIGIN_JD = 2_433_281.5

_NUMBER = r"(?P<number>[ \dA-HJ-NP-Z][ \d]{3}\d)"
_ANGLE = r"[ \d]{3}\.\d{4}"
_POWER = r"[ +-][ \d]{5}[ +-]\d"
_TLE_LINES = {
    "1": re.compile(
        rf"1 {_NUMBER}. .{{8}} \d\d[ \d]{{3}}\.\d{{8}} [ +\-0]\.\d{{8}} {_POWER} {_POWER} . .{{4}}"
    ),
    "2": re.compile(
        rf"2 {_NUMBER} {_ANGLE} {_ANGLE} [ \d]{{7}} {_ANGLE} {_ANGLE} [ \d]{{2}}\.\d{{8}}.{{5}}"
    ),
}
_TLE_START = re.compile(r"^[^\S\n]*[12][^\S\n]+[A-Z]?\d+[A-Z]?[^\S\n].*\.\d{4}", re.MULTILINE)
_CHECKSUM_VALUES = bytes(b - 48 if 48 <= b <= 57 else b == ord("-") for b in range(256))

_OMM_OPTIONAL = ("OBJECT_NAME", "NORAD_CAT_ID", "BSTAR", "MEAN_ELEMENT_THEORY")
_OMM_ANGLES = ("ARG_OF_PERICENTER", "INCLINATION", "MEAN_ANOMALY", "RA_OF_ASC_NODE")
_OMM_COLUMNS = dict.fromkeys(
    ("EPOCH", "MEAN_MOTION", "ECCENTRICITY", *_OMM_ANGLES, *_OMM_OPTIONAL), ()
)


@dataclass(frozen=True, eq=False)
class Record:
    """One satellite's elements at one epoch."""

    name: str
    #: The catalogue number, or 0 if it has none.
    number: int
    orbit: Satrec

    @property
    def epoch_days(self) -> float:
        """Days since `SGP4_ORIGIN`."""
        return self.orbit.jdsatepoch - SGP4_ORIGIN_JD + self.orbit.jdsatepochF


def sgp4_days(moment: datetime) -> float:
    return (moment - SGP4_ORIGIN) / timedelta(days=1)


def read_elements(path: Path) -> list[Record]:
    """Every record of a file, in order. The format is told from the content."""
    text = read_text(path)
    if text.lstrip().startswith("<"):
        records = _xml_records(path, text)
        return _omm(table_of_records(path, records, _OMM_COLUMNS, _OMM_OPTIONAL, MAX_SATELLITES))
    if _TLE_START.search(text[:10_000]):
        return list(_tle(path, text))
    if not re.search("epoch", text[:10_000], re.IGNORECASE):
        raise InputError(
            f"{path}: holds no orbital elements (it starts {text.strip()[:60]!r}); "
            "give TLE, or OMM as CSV, JSON or XML"
        )
    return _omm(parse_table(path, text, _OMM_COLUMNS, _OMM_OPTIONAL, MAX_SATELLITES))


def _printable(name: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in name).strip()


def _tle(path: Path, text: str) -> Iterator[Record]:
    if text.count("\n2 ") > MAX_SATELLITES:
        raise InputError(f"{path}: more than the limit of {MAX_SATELLITES:,} records; trim it")
    stripped = enumerate(map(str.strip, text.replace("\xa0", " ").split("\n")), 1)
    lines = ((place, line) for place, line in stripped if line and not line.startswith("#"))
    name, name_place = "", 0
    for place, line in lines:
        if not (_TLE_START.match(line) or re.match(r"[12] [ \dA-Z]\d\d", line)):
            name, name_place = line.removeprefix("0 ").strip(), place
            continue
        next_place, second = next(lines, (place + 1, ""))
        number = _check_line(path, place, line, "1")
        if _check_line(path, next_place, second, "2") != number:
            raise InputError(
                f"{path}: line {next_place}: belongs to another satellite than line {place}; "
                "keep each satellite's two lines together"
            )
        orbit = Satrec.twoline2rv(line, second, WGS72)
        yield Record(_printable(name) or f"sat-{orbit.satnum}", orbit.satnum, orbit)
        name = ""
    if name:
        raise InputError(
            f"{path}: line {name_place}: {name[:40]!r} has no elements after it; "
            "download the file again, or remove the line"
        )


def _check_line(path: Path, place: int, line: str, kind: str) -> str:
    """The line's catalogue number. SGP4 itself reads a damaged line without complaint."""
    if not (found := _TLE_LINES[kind].match(line)):
        raise InputError(
            f"{path}: line {place}: expected line {kind} of a TLE, in 69 fixed columns, but found "
            f"{line[:80]!r}; download the file again, or remove this satellite"
        )
    checksum = str(sum(line[:68].encode().translate(_CHECKSUM_VALUES)) % 10)
    if line[68:69] not in ("", checksum):
        raise InputError(
            f"{path}: line {place}: the checksum is {line[68]}, but the line adds up to "
            f"{checksum}; download the file again or, if you edited it, correct the last digit"
        )
    return found["number"].lstrip(" 0")


def _xml_records(path: Path, text: str) -> list[dict[str, str | None]]:
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"{path}: cannot be read as XML: {error}") from None
    segments = root.findall(".//{*}segment")
    if not segments:
        raise InputError(f"{path}: holds no OMM segment; it may be a web page saved by mistake")
    return [{field.tag.split("}")[-1]: field.text for field in each.iter()} for each in segments]


def _omm(table: Table) -> list[Record]:
    for row, theory in enumerate(table.texts("MEAN_ELEMENT_THEORY", "SGP4")):
        if theory.upper() not in ("SGP4", "SGP/SGP4", "TLE"):
            raise table.error(row, f"these are {theory} elements; only SGP4 elements can be used")
    numbers = table.numbers("NORAD_CAT_ID", 0, 0, 1e10).astype(int).tolist()
    perigee, tilt, anomaly, node = (
        np.radians(table.numbers(angle, None, -360, 360)) for angle in _OMM_ANGLES
    )
    drag = table.numbers("BSTAR", 0)
    eccentricity = table.numbers("ECCENTRICITY", None, 0, 1)
    motion = table.numbers("MEAN_MOTION", None, 0.01, 20) * math.pi / 720
    values = np.stack([eccentricity, perigee, tilt, anomaly, motion, node], axis=1).tolist()
    records = []
    for row, name in enumerate(table.texts("OBJECT_NAME", "")):
        # SGP4 uses neither the derivatives of mean motion nor the number, which may be too long.
        orbit = Satrec()
        orbit.sgp4init(WGS72, "i", 0, _epoch_days(table, row), drag[row], 0, 0, *values[row])
        records.append(
            Record(_printable(name) or f"sat-{numbers[row] or row}", numbers[row], orbit)
        )
    return records


def _epoch_days(table: Table, row: int) -> float:
    text = table.cells["EPOCH"][row]
    try:
        epoch = datetime.fromisoformat(text.replace("/", "-"))
    except ValueError:
        epoch = None
    # A satellite flies 450 km in a minute, so an epoch cut short by a spreadsheet is useless.
    if epoch is None or text.count(":") < 2:
        raise table.error(row, f"EPOCH is {text[:40]!r}; write it as 2025-04-23T15:31:54.203")
    return sgp4_days(epoch.replace(tzinfo=epoch.tzinfo or UTC))
