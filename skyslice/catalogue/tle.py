"""Reads TLEs of two or three lines. SGP4 itself would read a damaged one without complaint."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sgp4.api import WGS72, Satrec

from skyslice.catalogue.record import XP_CAUSE, XP_TYPE, Record, printable
from skyslice.errors import InputError
from skyslice.files.bad_rows import BadRows
from skyslice.scenario.files import DescribedFile
from skyslice.scenario.sky import MAX_SATELLITES

TLE_START = re.compile(r"^[^\S\n]*[12][^\S\n]+[A-Z]?\d+[A-Z]?[^\S\n].*\.\d{4}", re.MULTILINE)

_NUMBER = r"(?P<number>[ \dA-HJ-NP-Z][ \d]{3}\d)"
#: A number may have its point anywhere in its columns.
_ANGLE = r"(?= *\d*\.\d+ )[ \d.]{8}"
_POWER = r"[ +\-0][ \d]{5}[ +\-0][ \d]"
_LINES = {
    "1": re.compile(
        rf"1 {_NUMBER}. .{{8}} \d\d[ \d]{{3}}\.\d[ \d]{{7}} [ +\-0]\.[ \d]{{8}} {_POWER} {_POWER}"
        r"(?: (?P<type>.)|$)"
    ),
    "2": re.compile(
        rf"2 {_NUMBER} {_ANGLE} {_ANGLE} [ \d]{{7}} {_ANGLE} {_ANGLE} [ \d]\d?\.\d[ \d]{{7}}"
    ),
}
_CHECKSUM_VALUES = bytes(b - 48 if 48 <= b <= 57 else b == ord("-") for b in range(256))


class _Entry(NamedTuple):
    """What is missing is empty."""

    name: str
    #: The number and the text of each of its two lines.
    first: tuple[int, str]
    second: tuple[int, str]


def read_tle(source: DescribedFile, text: str) -> tuple[list[Record], list[str]]:
    if text.count("\n2 ") > MAX_SATELLITES or text.count("\n") > 10 * MAX_SATELLITES:
        raise InputError(
            f"{source.path}: more than the limit of {MAX_SATELLITES:,} records; trim it"
        )
    if source.where:
        raise InputError(f"{source.path}: where needs columns, which OMM has and TLE has not")
    records, causes = [], {}
    for entry in _entries(text):
        if fault := _fault(entry):
            causes[fault[0]] = fault[1]
            continue
        orbit = Satrec.twoline2rv(entry.first[1].ljust(69), entry.second[1].ljust(69), WGS72)
        records.append(Record(printable(entry.name) or f"sat-{orbit.satnum}", orbit.satnum, orbit))
    return records, [BadRows(source, "line", causes).settle(len(records))] if causes else []


def _entries(text: str) -> Iterator[_Entry]:
    stripped = enumerate(map(str.strip, text.replace("\xa0", " ").split("\n")), 1)
    lines = [(place, line) for place, line in stripped if line and not line.startswith("#")]
    lines.reverse()
    name, name_place = "", 0
    while lines:
        place, line = lines.pop()
        if not (TLE_START.match(line) or re.match(r"[12] [ \dA-Z]\d\d", line)):
            name, name_place = line.removeprefix("0 ").strip(), place
            continue
        has_second = line[0] == "1" and lines and lines[-1][1].startswith("2")
        yield _Entry(name, (place, line), lines.pop() if has_second else (place + 1, ""))
        name = ""
    if name:
        yield _Entry(name, (name_place, ""), (name_place, ""))


def _fault(entry: _Entry) -> tuple[int, str] | None:
    """The line that is wrong, and why."""
    if not entry.first[1]:
        return entry.first[0], f"{entry.name[:40]!r} has no elements after it"
    numbers = set()
    for kind, (place, line) in zip(_LINES, (entry.first, entry.second), strict=True):
        if not (found := _LINES[kind].match(line)):
            return (
                place,
                f"expected line {kind} of a TLE, in 69 fixed columns, but found {line[:80]!r}",
            )
        checksum = str(sum(line[:68].encode().translate(_CHECKSUM_VALUES)) % 10)
        if line[68:69].strip() not in ("", checksum):
            return place, (
                f"the checksum is {line[68]}, but the line adds up to {checksum}; download the "
                "file again or, if you edited it, correct the last digit"
            )
        if found.groupdict().get("type") == XP_TYPE:
            return place, XP_CAUSE
        numbers.add(found["number"].lstrip(" 0"))
    if len(numbers) > 1:
        return entry.second[0], f"belongs to another satellite than line {entry.first[0]}"
    return None
