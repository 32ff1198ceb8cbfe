"""Builds the constellation and the stations that a scenario describes."""

from datetime import datetime

from skyslice.errors import InputError
from skyslice.geometry.constellation import Constellation
from skyslice.geometry.walker import walker_constellation
from skyslice.scenario.sky import ConstellationSettings, GroundSettings, Site


def build_constellation(settings: ConstellationSettings, start: datetime | None) -> Constellation:
    if settings.walker is None:
        raise InputError("constellation: give a walker shell")
    return walker_constellation(settings.walker, start, settings.polar_cutoff_deg)


def build_stations(ground: GroundSettings) -> tuple[Site, ...]:
    if not isinstance(ground.stations, tuple) or any(isinstance(s, str) for s in ground.stations):
        raise InputError("ground.stations: give tables with name, lat and lon")
    return tuple(site for site in ground.stations if isinstance(site, Site))
