"""What the sky offers for one period: delays from satellites to stations, and islands to share."""

from functools import cached_property

import numpy as np

from skyslice.arrays import Bools, Floats, Ints
from skyslice.contacts.islands import find_islands, needed_islands
from skyslice.contacts.slots import MAX_BEAMS
from skyslice.geometry.earth import light_time_s
from skyslice.geometry.sky import Sky
from skyslice.graph import Graph
from skyslice.paths import shortest_trees

#: The moments of a period, both ends included, at which stations look for islands.
_MOMENTS = 7
#: The beams of a satellite that are shared out. The rest are for handovers, and for uneven loads.
_SHARED_BEAMS = 0.75 * MAX_BEAMS


class Outlook:
    """Delays are those of the period's middle. `destinations` are the stations they lead to."""

    def __init__(
        self, sky: Sky, start_s: float, end_s: float, destinations: Ints, links: int
    ) -> None:
        self._sky = sky
        self._moments_s = np.linspace(start_s, end_s, _MOMENTS)
        self._links = links
        self._roots = sky.roles.station_node(destinations)
        middle_s = (start_s + end_s) / 2
        self._positions = sky.positions(middle_s)
        in_sight = sky.links_in_sight(np.array([middle_s]))
        is_laser = ~sky.roles.is_ground_link(in_sight)
        self._lasers = in_sight[is_laser]
        #: How many links each station may hold and still leave its neighbours a beam.
        self.fair_links = _fair_links(sky, in_sight[~is_laser])
        #: From each node to each destination over any satellite in sight, (nodes, destinations).
        self.unlimited_s = self._delays_s(in_sight)
        self._held: list[list[int]] = [[] for _ in destinations]
        self._held_s = self.unlimited_s
        #: Each satellite's island.
        self.islands = find_islands(sky.satellites, self._lasers)
        self.is_one_island = not self.islands.any()

    def uplink_s(self, station: int, satellites: Ints) -> Floats:
        node = np.array([self._sky.roles.station_node(station)])
        return light_time_s(self._positions, satellites, node)

    def over_held_s(self, held: list[list[int]]) -> Floats:
        """As `unlimited_s`, when each destination is reached only from the satellites it holds.

        One that holds none is taken to be about to choose the best.
        """
        if held is not self._held:
            ends = zip(held, self._roots, strict=True)
            downlinks = np.array([(each, root) for own, root in ends for each in own], np.int64)
            delay_s = self._delays_s(np.concatenate([self._lasers, downlinks.reshape(-1, 2)]))
            self._held = held
            self._held_s = np.where([bool(own) for own in held], delay_s, self.unlimited_s)
        return self._held_s

    @cached_property
    def needed(self) -> Bools:
        """Whether a station needs a link to an island, shape (stations, islands)."""
        sky, islands = self._sky, self.islands.max() + 1
        if self.is_one_island:
            return np.zeros((len(sky.stations), 1), bool)
        in_sight = np.zeros((_MOMENTS, len(sky.stations), islands), bool)
        for moment, orbits in enumerate(sky.orbits(self._moments_s)):
            station, satellite = np.nonzero(sky.ground_margin(orbits) > 0)
            in_sight[moment, station, self.islands[satellite]] = True
        return needed_islands(in_sight, self._links)

    def _delays_s(self, links: Ints) -> Floats:
        delay_s = light_time_s(self._positions, links[:, 0], links[:, 1])
        placed = np.isfinite(delay_s)
        nodes, rate_bps = len(self._positions), np.ones(len(links))
        graph = Graph(nodes, self._sky.satellites, links, delay_s, rate_bps).keep(placed)
        return np.ascontiguousarray(shortest_trees(graph, self._roots).delay_s.T)


def _fair_links(sky: Sky, in_sight: Ints) -> Floats:
    """Each station's share of the beams in its sight.

    A satellite's load is the stations that it would serve if each spread one link evenly over
    the satellites that it sees.
    """
    satellite, station = in_sight[:, 0], sky.roles.station_at(in_sight[:, 1])
    share = 1 / np.bincount(station)[station]
    load = np.bincount(satellite, share)
    mean_load = np.bincount(station, share * load[satellite], len(sky.stations))
    return np.floor(_SHARED_BEAMS / np.maximum(mean_load, 1e-9))
