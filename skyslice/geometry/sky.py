"""Satellites and stations together, as numbered nodes on the run's clock."""

import numpy as np

from skyslice.arrays import Floats
from skyslice.errors import InputError
from skyslice.geometry.constellation import Constellation
from skyslice.geometry.earth import surface_position, vertical
from skyslice.scenario.sky import GroundSettings, Site


class Station(Site):
    #: Which city was taken, if its name fits several or is not the city's own.
    note: str | None = None


class Sky:
    """Nodes are the satellites, then the stations. Times are wall seconds on the run's clock."""

    def __init__(
        self,
        constellation: Constellation,
        stations: tuple[Station, ...],
        ground: GroundSettings,
        time_scale: float,
    ) -> None:
        self.constellation = constellation
        self.stations = stations
        self.ground = ground
        self.time_scale = time_scale
        self.satellites = len(constellation.names)
        self.names = constellation.names + tuple(station.name for station in stations)
        for name in sorted(set(constellation.names) & set(self.names[self.satellites :])):
            raise InputError(f"ground.stations: {name!r} is a satellite's name; choose another")
        #: Choices that were made for the user, who should be shown them.
        self.notes = constellation.notes + tuple(each.note for each in stations if each.note)
        lat, lon, height = np.array([(s.lat, s.lon, s.elevation_m) for s in stations]).T
        self.sites = surface_position(lat, lon, height)
        self._up = vertical(lat, lon)

    def orbits(self, times_s: Floats) -> Floats:
        """Satellites' positions in km, shape (times, satellites, 3)."""
        return self.constellation.positions(times_s * self.time_scale)

    def positions(self, t_s: float) -> Floats:
        """Every node's position in km, shape (nodes, 3)."""
        return np.concatenate([self.orbits(np.array([t_s]))[0], self.sites])

    def ground_margin(self, orbits: Floats) -> Floats:
        """Positive where a station sees a satellite, shape (..., stations, satellites)."""
        columns = np.swapaxes(orbits, -1, -2)
        squares = np.sum(orbits**2, -1)[..., None, :] + np.sum(self.sites**2, -1)[:, None]
        range_km = np.sqrt(squares - 2 * self.sites @ columns)
        sine = (self._up @ columns - np.sum(self._up * self.sites, -1)[:, None]) / range_km
        if self.ground.max_range_km is None:
            return sine - np.sin(np.radians(self.ground.min_elevation_deg))
        return np.minimum(sine, 1 - range_km / self.ground.max_range_km)
