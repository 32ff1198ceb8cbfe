"""Builds the constellation and the stations that a scenario describes."""

from collections import Counter
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np

from skyslice.catalogue.cities import find_cities
from skyslice.catalogue.stations import read_stations
from skyslice.errors import InputError, suggest
from skyslice.geometry.constellation import Constellation
from skyslice.geometry.sky import Station
from skyslice.geometry.walker import walker_constellation
from skyslice.scenario.sky import ConstellationSettings, GroundSettings


def build_constellation(settings: ConstellationSettings, start: datetime | None) -> Constellation:
    whole = _whole_constellation(settings, start)
    if not (names := settings.corridor.satellites):
        return whole
    for name in sorted(set(names) - set(whole.names)):
        hint = suggest(name, whole.names)
        raise InputError(f"constellation.corridor.satellites: no satellite {name!r}; {hint}")
    return whole.keep(np.isin(whole.names, names))


def _whole_constellation(settings: ConstellationSettings, start: datetime | None) -> Constellation:
    if settings.elements:
        # Imported here, so that a Walker shell does not wait for SciPy.
        from skyslice.catalogue.assemble import catalogue_constellation

        return catalogue_constellation(settings.elements, settings, start)
    assert settings.walker
    shell = walker_constellation(settings.walker, start, settings.polar_cutoff_deg)
    if settings.lasers:
        return shell
    return replace(shell, links=shell.links[:0], cutoff_deg=shell.cutoff_deg[:0])


def build_stations(ground: GroundSettings) -> tuple[Station, ...]:
    given = ground.stations
    entries = read_stations(given) if isinstance(given, Path) else given
    names = [entry for entry in entries if isinstance(entry, str)]
    cities = find_cities(names) if names else {}
    stations = tuple(
        cities[entry] if isinstance(entry, str) else Station(**dict(entry)) for entry in entries
    )
    for name, count in Counter(station.name for station in stations).items():
        if count > 1:
            raise InputError(f"ground.stations: {count} are named {name!r}; give each its own name")
    return stations
