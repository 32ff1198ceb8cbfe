"""Steers chains through their functions: start the new instance, move the path, stop the old."""

import math
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from controller.core.hops import Wiring
from controller.core.labels import CHAIN_LABELS, Labels, shape_of
from policies.chaining import PlacedChain, ScenarioChains
from skyslice.addresses import FUNCTION_PORT
from skyslice.control import Entry, Hop, Instance, Route
from skyslice.graph import Graph, Path
from skyslice.network import Network
from skyslice.paths import shortest_trees
from skyslice.record.rows import EventRow, Row

#: An instance outlives its path by this long, for the change of rules and the packets under way.
LINGER_S = 4.0


def chain_ends(network: Network) -> dict[int, tuple[int, int]]:
    """For each slice that has a chain, the nodes of its two stations."""
    chains = ScenarioChains(network).chains
    return {index: (chain.source, chain.destination) for index, chain in chains.items()}


class Chains:
    """A chained pair has this route or none: its packets never take the base."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._labels = Labels(CHAIN_LABELS)
        self.ends = chain_ends(network)
        #: The satellites that each chain's packets go through now.
        self.current: dict[int, tuple[int, ...]] = {}
        self._wanted: dict[int, tuple[int, ...]] = {}
        self._running: set[Instance] = set()
        self._needed_s: dict[Instance, float] = {}
        self._routes: dict[tuple[int, bool], Route] = {}
        self.instances: Mapping[Instance, float] = {}

    @property
    def routes(self) -> list[Route]:
        return list(self._routes.values())

    def resume(self, running: Collection[Instance]) -> None:
        """Carry on with the functions that an earlier controller left running."""
        for index in self.ends.keys() - self.current.keys():
            found = {each.position: each.satellite for each in running if each.slice == index}
            chain = self._network.scenario.slices[index].chain
            if chain and len(found) == len(chain.functions):
                self.current[index] = tuple(found[position] for position in sorted(found))

    def place(self, placed: Mapping[int, PlacedChain], now: float) -> None:
        rates = dict(self.instances)
        for index, chain in placed.items():
            self._wanted[index] = chain.satellites
            rates |= zip(_instances(index, chain.satellites), chain.rate_bps, strict=True)
        self._keep(rates, now)

    def set_running(self, running: Collection[Instance]) -> None:
        self._running = set(running)

    def steer(self, wiring: Wiring, graph: Graph, now: float, rows: list[Row]) -> None:
        """Route each chain over these links, by its new placement if all of that is running."""
        self._keep(self.instances, now)
        for index, wanted in self._wanted.items():
            old = self.current.get(index)
            if wanted != old and self._running.issuperset(_instances(index, wanted)):
                self.current[index] = wanted
                names = " > ".join(self._network.names[node] for node in wanted)
                kind = "migration" if old else "placement"
                rows.append(EventRow(now, kind, self._network.scenario.slices[index].name, names))
        for index, satellites in self.current.items():
            source, destination = self.ends[index]
            stops = (source, *satellites, destination)
            trees = shortest_trees(graph, np.array(stops[1:]))
            legs = [trees.path(leg, start) for leg, start in enumerate(stops[:-1])]
            for back in (False, True):
                old_route = self._routes.pop((index, back), None)
                if all(legs):
                    route = self._route(index, legs, back, wiring, now)
                    if old_route and (old_route.hops, old_route.entries) == (
                        route.hops,
                        route.entries,
                    ):
                        route = old_route
                    self._routes[index, back] = route
        self._labels.release(now)

    def _keep(self, rates: Mapping[Instance, float], now: float) -> None:
        for index, satellites in (*self.current.items(), *self._wanted.items()):
            self._needed_s |= dict.fromkeys(_instances(index, satellites), now)
        self._needed_s = {each: t_s for each, t_s in self._needed_s.items() if now < t_s + LINGER_S}
        kept = {each: rate for each, rate in rates.items() if each in self._needed_s}
        self._running.intersection_update(kept)
        if kept != self.instances:
            self.instances = kept

    def _route(self, index: int, legs: list[Path], back: bool, wiring: Wiring, now: float) -> Route:
        numbers = list(range(1, len(legs)))
        if back:
            legs, numbers = [leg[::-1] for leg in reversed(legs)], numbers[::-1]
        first = self._labels.take((index, back, shape_of(_hops(legs, numbers, 0, wiring))), now)
        source, satellite = legs[0][:2]
        entry = Entry(source, first, wiring.links[source][satellite].port(source), math.inf)
        destination = legs[-1][-1] - self._network.satellites
        return Route(destination, tuple(_hops(legs, numbers, first, wiring)), (entry,), index)


def _hops(legs: list[Path], numbers: list[int], first: int, wiring: Wiring) -> Iterator[Hop]:
    """A packet's label is the route's first plus the number of the function that it last met."""
    labels = [first, *(first + number for number in numbers)]
    for step, (leg, label) in enumerate(zip(legs, labels, strict=True)):
        is_last = step == len(legs) - 1
        for at in range(step == 0, len(leg) - 1):
            here, then, *_ = ahead = leg[at : at + 3]
            if len(ahead) == 2 and not is_last:
                # A detour must not skip the function's satellite, so this hop has none.
                yield Hop(here, label, wiring.links[here][then].port(here), label)
            else:
                yield wiring.hop(ahead, label)
        if not is_last:
            yield Hop(leg[-1], label, FUNCTION_PORT, labels[step + 1])


def _instances(index: int, satellites: tuple[int, ...]) -> list[Instance]:
    return [Instance(index, position, node) for position, node in enumerate(satellites)]
