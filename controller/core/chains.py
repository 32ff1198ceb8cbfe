"""Steers chains through their functions: start the new instance, move the path, stop the old."""

import math
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from controller.core.hops import Topology
from controller.core.labels import CHAIN_LABELS, Labels, shape_of
from controller.core.requests import Placements
from skyslice.addresses import FUNCTION_PORT, function_label
from skyslice.control.desired import Entry, Hop, Instance, Route
from skyslice.geometry.nodes import Node
from skyslice.graph import Graph, Path
from skyslice.network import Network
from skyslice.paths import shortest_trees
from skyslice.record.rows import EventRow, Row
from skyslice.slices import SliceIndex

#: An instance outlives its path by this long, for the change of rules and the packets under way.
LINGER_S = 4.0


class Chains:
    """A chained pair has this route or none: its packets never take the base."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._labels = Labels(CHAIN_LABELS)

        #: The satellites that each chain's packets go through now.
        self.current: dict[SliceIndex, tuple[Node, ...]] = {}
        self._wanted: dict[SliceIndex, tuple[Node, ...]] = {}
        self._running: set[Instance] = set()
        self._needed_s: dict[Instance, float] = {}
        self._routes: dict[tuple[SliceIndex, bool], Route] = {}
        self.instances: Mapping[Instance, float] = {}

    @property
    def routes(self) -> list[Route]:
        return list(self._routes.values())

    def resume(self, running: Collection[Instance]) -> None:
        """Carry on with the functions that an earlier controller left running."""
        for index in self._network.chained_pairs.keys() - self.current.keys():
            found = {each.position: each.satellite for each in running if each.slice == index}
            chain = self._network.scenario.slices[index].chain
            if chain and len(found) == len(chain.functions):
                self.current[index] = tuple(found[position] for position in sorted(found))

    def place(self, placed: Placements, now: float) -> None:
        rates = dict(self.instances)
        for index, chain in placed.items():
            self._wanted[index] = chain.satellites
            rates |= zip(_instances(index, chain.satellites), chain.rate_bps, strict=True)
        self._keep(rates, now)

    def set_running(self, running: Collection[Instance]) -> None:
        self._running = set(running)

    def steer(self, topology: Topology, graph: Graph, now: float) -> list[Row]:
        """Route each chain over these links, by its new placement if all of that is running.

        Returns an event for each chain that has moved.
        """
        rows: list[Row] = []
        self._keep(self.instances, now)
        for index, wanted in self._wanted.items():
            old = self.current.get(index)
            if wanted != old and self._running.issuperset(_instances(index, wanted)):
                self.current[index] = wanted
                names = " > ".join(self._network.names[node] for node in wanted)
                kind = "migration" if old else "placement"
                rows.append(EventRow(now, kind, self._network.scenario.slices[index].name, names))
        for index, satellites in self.current.items():
            pair = self._network.chained_pairs[index]
            source, destination = map(
                self._network.roles.station_node, (pair.source, pair.destination)
            )
            stops = (source, *satellites, destination)
            trees = shortest_trees(graph, np.array(stops[1:]))
            legs = [trees.path(leg, start) for leg, start in enumerate(stops[:-1])]
            for back in (False, True):
                old_route = self._routes.pop((index, back), None)
                if all(legs):
                    route = self._route(index, legs, back, topology, now)
                    if old_route and old_route.has_rules_of(route):
                        route = old_route
                    self._routes[index, back] = route
        self._labels.release(now)
        return rows

    def _keep(self, rates: Mapping[Instance, float], now: float) -> None:
        for index, satellites in (*self.current.items(), *self._wanted.items()):
            self._needed_s |= dict.fromkeys(_instances(index, satellites), now)
        self._needed_s = {each: t_s for each, t_s in self._needed_s.items() if now < t_s + LINGER_S}
        kept = {each: rate for each, rate in rates.items() if each in self._needed_s}
        self._running.intersection_update(kept)
        if kept != self.instances:
            self.instances = kept

    def _route(
        self, index: SliceIndex, legs: list[Path], back: bool, topology: Topology, now: float
    ) -> Route:
        positions = list(range(len(legs) - 1))
        if back:
            legs, positions = [leg[::-1] for leg in reversed(legs)], positions[::-1]
        first = self._labels.take((index, back, shape_of(_hops(legs, positions, 0, topology))), now)
        source, satellite = legs[0][:2]
        entry = Entry(source, first, topology.links[source][satellite].port(source), math.inf)
        destination = self._network.roles.station_at(legs[-1][-1])
        return Route(destination, tuple(_hops(legs, positions, first, topology)), (entry,), index)


def _hops(legs: list[Path], positions: list[int], first: int, topology: Topology) -> Iterator[Hop]:
    """A packet has the route's first label, and then that of the function that it last met."""
    labels = [first, *(function_label(first, position) for position in positions)]
    for step, (leg, label) in enumerate(zip(legs, labels, strict=True)):
        is_last = step == len(legs) - 1
        for at in range(step == 0, len(leg) - 1):
            here, then, *_ = ahead = leg[at : at + 3]
            if len(ahead) == 2 and not is_last:
                # A detour must not skip the function's satellite, so this hop has none.
                yield Hop(here, label, topology.links[here][then].port(here), label)
            else:
                yield topology.hop(ahead, label)
        if not is_last:
            yield Hop(leg[-1], label, FUNCTION_PORT, labels[step + 1])


def _instances(index: SliceIndex, satellites: tuple[int, ...]) -> list[Instance]:
    return [Instance(index, position, node) for position, node in enumerate(satellites)]
