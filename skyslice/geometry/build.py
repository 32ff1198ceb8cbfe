"""Builds the constellation and the stations that a scenario describes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from skyslice.catalogue.cities import find_cities
from skyslice.catalogue.stations import read_stations
from skyslice.errors import InputError, suggest
from skyslice.geometry.constellation import Constellation
from skyslice.geometry.earth import great_circle_km
from skyslice.geometry.sky import GroundSegment, Station, positions_of
from skyslice.geometry.walker import walker_constellation
from skyslice.scenario.files import Source
from skyslice.scenario.sky import ConstellationSettings, GroundSettings, Site

_CATALOGUE = Path(__file__).parents[1] / "catalogue"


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


class GroundSites(NamedTuple):
    stations: tuple[Station, ...]
    segment: GroundSegment
    #: How their files were read.
    notes: list[str]


def build_ground(ground: GroundSettings) -> GroundSites:
    lists, notes = {}, []
    for key in ("stations", "gateways", "pops"):
        lists[key], said = _sites(getattr(ground, key) or (), key)
        notes += said
    names = {each.name for sites in lists.values() for each in sites}
    for name in (name for name in ground.leave_out if name not in names):
        raise InputError(f"ground.leave_out: no site {name!r}; {suggest(name, names)}")
    for key, sites in lists.items():
        lists[key] = tuple(each for each in sites if each.name not in ground.leave_out)
        if sites and not lists[key]:
            raise InputError(f"ground.leave_out: it leaves no {key}; keep one")
    return GroundSites(lists["stations"], _segment(ground, **lists), list(dict.fromkeys(notes)))


def _segment(
    ground: GroundSettings,
    stations: tuple[Station, ...],
    gateways: tuple[Station, ...],
    pops: tuple[Station, ...],
) -> GroundSegment:
    """A PoP or a gateway whose name is taken has "PoP" or "gateway" added to it."""
    if not pops:
        for each in stations:
            if each.pop:
                raise InputError(f"ground.stations: {each.name} has a pop; give ground.pops too")
        return GroundSegment()
    chosen = [_pop_of(station, pops) for station in stations]
    used = sorted(set(chosen))
    taken = {each.name for each in stations}
    kept = tuple(_renamed(pops[index], "PoP", taken) for index in used)
    sites = gateways
    if ground.pop_gateway_km:
        apart_km = great_circle_km(positions_of(kept)[:, None], positions_of(sites)).min(axis=1)
        sites += tuple(pops[used[row]] for row in np.flatnonzero(apart_km > ground.pop_gateway_km))
    gateways = tuple(_renamed(each, "gateway", taken) for each in sites)
    return GroundSegment(gateways, kept, tuple(map(used.index, chosen)))


def _pop_of(station: Station, pops: tuple[Station, ...]) -> int:
    names = [each.name for each in pops]
    if station.pop is None:
        return int(great_circle_km(positions_of(pops), positions_of([station])).argmin())
    if station.pop not in names:
        hint = suggest(station.pop, names)
        raise InputError(f"ground.stations: {station.name} has no PoP {station.pop!r}; {hint}")
    return names.index(station.pop)


def _renamed(site: Station, kind: str, taken: set[str]) -> Station:
    name = site.name
    while name in taken:
        name += f" {kind}"
    taken.add(name)
    return site.model_copy(update={"name": name})


def _sites(
    given: Source | str | Sequence[str | Site], key: str
) -> tuple[tuple[Station, ...], list[str]]:
    """With notes on how their file was read."""
    entries: Sequence[str | Site]
    notes: list[str]
    if isinstance(given, str):
        entries, notes = read_stations(_CATALOGUE / given / f"{key}.csv")[0], []
    else:
        entries, notes = read_stations(given) if isinstance(given, Source) else (given, [])
    names = [entry for entry in entries if isinstance(entry, str)]
    cities = find_cities(names, f"ground.{key}") if names else {}
    sites = tuple(
        cities[entry] if isinstance(entry, str) else Station(**dict(entry)) for entry in entries
    )
    for name, count in Counter(each.name for each in sites).items():
        if count > 1:
            raise InputError(f"ground.{key}: {count} are named {name!r}; give each its own name")
    return sites, notes
