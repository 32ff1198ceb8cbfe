"""Reads stations from a file."""

import math
import re
import unicodedata
from collections import Counter
from functools import partial

import numpy as np
from pydantic import ValidationError

from skyslice.files.headers import Column
from skyslice.files.reading import read_table
from skyslice.files.table import Table
from skyslice.scenario.files import Source
from skyslice.scenario.sky import MAX_STATIONS, Site

MAX_BYTES = 10_000_000

_COLUMNS = {
    "name": Column(
        "station, station name, ground station, site, site name, gateway, city, city name, "
        "location, place, label, id"
    ),
    "lat": Column("latitude, lat n, latitude n", "deg"),
    "lon": Column("longitude, long, lng, lon e, longitude e", "deg"),
    "elevation_m": Column(
        "altitude, elevation, alt", "m", "height, elev", is_optional=True, hints="elev alti height"
    ),
    "terminals": Column(is_optional=True),
    "pop": Column(is_optional=True),
}
_PART = r"\d+(?:[.,]\d+)?"
_DEGREES = re.compile(
    rf"(?P<before>[-+NSEW]?)\s*(?P<degrees>{_PART})\s*(?:[°º˚D:]|DEG)?\s*"
    rf"(?:(?<![\d.,])(?P<minutes>{_PART})\s*['′’M:]?\s*)?"
    rf"(?:(?<![\d.,])(?P<seconds>{_PART})\s*(?:[\"″”]|''|′′)?\s*)?(?P<after>[NSEW]?)"
)


def read_stations(source: Source) -> tuple[list[Site], list[str]]:
    """The stations, and notes on how they were read."""
    table = read_table(source, _COLUMNS, MAX_STATIONS, MAX_BYTES)
    listed = table.read(_sites)
    sites = list(dict.fromkeys(listed))
    if repeats := len(listed) - len(sites):
        table.notes.append(f"{table.path.name}: {repeats} rows only repeat another.")
    counts, seen = Counter(each.name for each in sites), Counter[str]()
    for index, each in enumerate(sites):
        if counts[each.name] > 1:
            seen[each.name] += 1
            sites[index] = each.model_copy(update={"name": f"{each.name} ({seen[each.name]})"})
    if seen:
        names = ", ".join(f"{name} (1) to ({count})" for name, count in seen.items())
        table.notes.append(f"{table.path.name}: namesakes are numbered in its order: {names}.")
    return sites, table.notes


def _sites(table: Table) -> list[Site]:
    values = {
        "name": [unicodedata.normalize("NFC", " ".join(x.split())) for x in table.texts("name")],
        "lat": table.numbers("lat", None, -90, 90, partial(_degrees, "NS")),
        "lon": table.numbers("lon", None, -180, 360, partial(_degrees, "EW")),
        "elevation_m": table.numbers("elevation_m", 0),
        "terminals": [None if math.isnan(x) else x for x in table.numbers("terminals", math.nan)],
        # In a list of cities, a column of this name is their population.
        "pop": [x if any(map(str.isalpha, x)) else None for x in table.texts("pop", "")],
    }
    sites, causes = [], {}
    for row, fields in enumerate(zip(*values.values(), strict=True)):
        try:
            sites.append(Site.model_validate(dict(zip(values, fields, strict=True))))
        except ValidationError as error:
            problem = error.errors()[0]
            column, wrong = str(problem["loc"][0]), problem["msg"].removeprefix("Value error, ")
            causes[row] = f"{column} is {table.cell(column, row)!r}: {wrong}"
    table.reject(np.isin(range(len(table)), list(causes)), causes.__getitem__)
    return sites


def _degrees(hemispheres: str, text: str) -> float:
    """From such as `23.55° S` or `S 23°33′00″`, or NaN. The second hemisphere is the negative."""
    if not (found := _DEGREES.fullmatch(text[:50].upper().replace("−", "-"))):
        return math.nan
    sign = found["before"] + found["after"]
    parts = found.group("degrees", "minutes", "seconds")
    degrees, minutes, seconds = (float((part or "0").replace(",", ".")) for part in parts)
    if sign not in ("", "+", "-", *hemispheres) or minutes >= 60 or seconds > 60:
        return math.nan
    return (-1 if sign in ("-", hemispheres[1]) else 1) * (degrees + minutes / 60 + seconds / 3600)
