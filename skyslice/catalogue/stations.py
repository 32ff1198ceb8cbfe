"""Reads stations from a CSV or JSON file."""

import math
import re
import unicodedata
from pathlib import Path

from pydantic import ValidationError

from skyslice.files.tables import read_table
from skyslice.scenario.sky import MAX_STATIONS, Site

MAX_BYTES = 10_000_000


def _in_degrees(*names: str) -> tuple[str, ...]:
    return tuple(name + unit for name in names for unit in ("", "deg", "degree", "degrees", "dd"))


_COLUMNS = {
    "name": (
        *("station", "station name", "ground station", "site", "site name", "gateway"),
        *("city", "city name", "location", "place", "label", "id"),
    ),
    "lat": _in_degrees("lat", "latitude"),
    "lon": _in_degrees("lon", "longitude", "long", "lng"),
    "elevation_m": ("altitude_m", "height_m", "alt_m", "elev_m", "elevation", "altitude", "alt"),
    "terminals": (),
    "pop": (),
}


def _signed(cell: str, letters: str) -> str:
    """Degrees such as `23.55° S` as a signed number; anything else as it is."""
    if found := re.fullmatch(rf"([\d.,]+)\s*°?\s*([{letters}])", cell.upper()):
        return ("-" if found[2] == letters[1] else "") + found[1]
    return cell.removesuffix("°")


def read_stations(path: Path) -> list[Site]:
    table = read_table(path, _COLUMNS, ["elevation_m", "terminals", "pop"], MAX_STATIONS, MAX_BYTES)
    for column, letters in (("lat", "NS"), ("lon", "EW")):
        table.cells[column] = [_signed(cell, letters) for cell in table.cells[column]]
    lat, lon = table.numbers("lat"), table.numbers("lon")
    elevation_m = table.numbers("elevation_m", 0)
    terminals = table.numbers("terminals", math.nan).tolist()
    # In a list of cities, a column of this name is their population.
    pops = [cell if any(map(str.isalpha, cell)) else None for cell in table.texts("pop", "")]
    sites: dict[str, Site] = {}
    for row, text in enumerate(table.texts("name")):
        name = unicodedata.normalize("NFC", " ".join(text.split()))
        if name in sites:
            raise table.error(row, f"a second station named {name!r}; give each its own name")
        try:
            users = None if math.isnan(terminals[row]) else terminals[row]
            sites[name] = Site(
                name=name,
                lat=lat[row],
                lon=lon[row],
                elevation_m=elevation_m[row],
                terminals=users,
                pop=pops[row],
            )
        except ValidationError as error:
            problem = error.errors()[0]
            column = str(problem["loc"][0])
            wrong = problem["msg"].removeprefix("Value error, ")
            cause = f"{column} is {table.cells[column][row][:40]!r}: {wrong}"
            raise table.error(row, cause) from None
    return list(sites.values())
