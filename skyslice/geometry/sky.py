"""Satellites and stations together, as numbered nodes on the run's clock."""

import numpy as np

from skyslice.arrays import Floats, Ints
from skyslice.errors import InputError
from skyslice.geometry.constellation import Constellation
from skyslice.geometry.earth import surface_position, vertical
from skyslice.geometry.nodes import Roles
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
        self.roles = Roles(self.satellites, len(stations))
        self.names = constellation.names + tuple(station.name for station in stations)
        for name in sorted(set(constellation.names) & {each.name for each in stations}):
            raise InputError(f"ground.stations: {name!r} is a satellite's name; choose another")
        #: Choices that were made for the user, who should be shown them.
        self.notes = constellation.notes + tuple(each.note for each in stations if each.note)
        lat, lon, height = np.array([(s.lat, s.lon, s.elevation_m) for s in stations]).T
        self.sites = surface_position(lat, lon, height)
        up = vertical(lat, lon)
        # Each acts on a satellite's (x, y, z, 1, x² + y² + z²).
        self._to_height = np.column_stack([up, -np.sum(up * self.sites, 1)])
        self._to_square_range = np.column_stack(
            [-2 * self.sites, np.sum(self.sites**2, 1), np.ones(len(stations))]
        )
        self._moment: tuple[float, Floats] = (np.nan, np.empty(0))

    def orbits(self, times_s: Floats) -> Floats:
        """Satellites' positions in km, shape (times, satellites, 3)."""
        if len(times_s) != 1:
            return self.constellation.positions(times_s * self.time_scale)
        # A step asks for one moment several times: for visibility, and again for delays.
        t_s, orbits = self._moment
        if t_s != times_s[0]:
            orbits = self.constellation.positions(times_s * self.time_scale)
            self._moment = (times_s[0], orbits)
        return orbits.copy()

    def positions(self, t_s: float) -> Floats:
        """Every node's position in km, shape (nodes, 3)."""
        return np.concatenate([self.orbits(np.array([t_s]))[0], self.sites])

    def links_in_sight(self, times_s: Floats) -> Ints:
        """The lasers that work at all these times, then each satellite and station in sight."""
        orbits, constellation = self.orbits(times_s), self.constellation
        lasers = constellation.links[(constellation.link_margin(orbits) > 0).all(axis=0)]
        station, satellite = np.nonzero((self.ground_margin(orbits) > 0).all(axis=0))
        return np.concatenate(
            [lasers, np.stack([satellite, self.roles.station_node(station)], axis=1)]
        )

    def ground_margin(self, orbits: Floats) -> Floats:
        """Positive where a station sees a satellite, shape (..., stations, satellites)."""
        # Two matrix products and work in place: these arrays are the largest of a step.
        squares = np.einsum("...i,...i", orbits, orbits)[..., None]
        columns = np.concatenate([orbits, np.ones_like(squares), squares], -1).swapaxes(-1, -2)
        range_km = self._to_square_range @ columns
        np.sqrt(range_km, out=range_km)
        margin = self._to_height @ columns[..., :4, :]
        margin /= range_km
        if self.ground.max_range_km is None:
            margin -= np.sin(np.radians(self.ground.min_elevation_deg))
            return margin
        range_km *= -1 / self.ground.max_range_km
        range_km += 1
        return np.minimum(margin, range_km, out=margin)
