"""Satellites and stations together, as numbered nodes on the run's clock."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skyslice.arrays import Floats, Ints
from skyslice.errors import InputError
from skyslice.geometry.constellation import Constellation
from skyslice.geometry.earth import (
    FIBRE_KM_S,
    great_circle_km,
    light_time_s,
    surface_position,
    vertical,
)
from skyslice.geometry.nodes import Roles
from skyslice.scenario.sky import GroundSettings, Site


class Station(Site):
    #: Which city was taken, if its name fits several or is not the city's own.
    note: str | None = None


class GroundSegment(NamedTuple):
    """The gateways, the PoPs that some station uses, and which of those each station does."""

    gateways: tuple[Station, ...] = ()
    pops: tuple[Station, ...] = ()
    pop_of: tuple[int, ...] = ()


NO_GROUND_SEGMENT = GroundSegment()


def positions_of(sites: Sequence[Site]) -> Floats:
    places = np.array([(each.lat, each.lon, each.elevation_m) for each in sites]).reshape(-1, 3)
    return surface_position(*places.T)


class Sky:
    """Times are wall seconds on the run's clock. `stations` are those with a radio."""

    def __init__(
        self,
        constellation: Constellation,
        stations: tuple[Station, ...],
        ground: GroundSettings,
        time_scale: float,
        segment: GroundSegment = NO_GROUND_SEGMENT,
    ) -> None:
        self.constellation = constellation
        self.stations = stations
        self.ground = ground
        self.time_scale = time_scale
        self.satellites = len(constellation.names)
        self.segment = segment
        gateways, pops = len(segment.gateways), len(segment.pops)
        self.roles = Roles(self.satellites, len(stations) + pops, gateways, pops)
        #: Every node that is not a satellite, in order, and its position.
        self.on_ground = (*segment.gateways, *stations, *segment.pops)
        self._ground_positions = positions_of(self.on_ground)
        self.names = constellation.names + tuple(each.name for each in self.on_ground)
        for name in sorted(set(constellation.names) & {each.name for each in self.on_ground}):
            raise InputError(f"ground.stations: {name!r} is a satellite's name; choose another")
        #: Choices that were made for the user, who should be shown them.
        self.notes = constellation.notes + tuple(each.note for each in self.on_ground if each.note)
        lat, lon = np.array([(each.lat, each.lon) for each in stations]).T
        self.sites = positions_of(stations)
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
        return np.concatenate([self.orbits(np.array([t_s]))[0], self._ground_positions])

    def propagation_s(self, positions: Floats, a: Ints, b: Ints) -> Floats:
        """One way between nodes `a` and nodes `b`: through space, or to a PoP by fibre."""
        light_s = light_time_s(positions, a, b)
        if not self.roles.pops:
            return light_s
        fibre_km = self.ground.fibre_stretch * great_circle_km(positions[a], positions[b])
        return np.where(self.roles.is_pop(np.maximum(a, b)), fibre_km / FIBRE_KM_S, light_s)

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
