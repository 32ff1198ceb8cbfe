"""The routes between every station and each satellite that has a computer on its switch."""

import math
from collections.abc import Iterator

import numpy as np

from controller.core.hops import Topology
from controller.core.labels import Labels, shape_of
from skyslice.addresses import ONBOARD_PORT
from skyslice.control.desired import POP, Entry, Hop, Onboard, Route
from skyslice.geometry.nodes import Node, Role, Roles
from skyslice.graph import Graph, Path
from skyslice.paths import shortest_trees


class OnboardRoutes:
    """They take the least delay, and last until they are replaced."""

    def __init__(self, roles: Roles, labels: Labels) -> None:
        self._roles, self._labels = roles, labels
        self.satellites: set[Node] = set()
        self.routes: tuple[Route, ...] = ()

    def draw(self, topology: Topology, graph: Graph) -> None:
        """Routes whose rules would be the same keep the same objects."""
        old = {(each.hops, each.entries): each for each in self.routes}
        drawn = (
            route
            for path in self._paths(graph)
            for route in (self._up(path, topology), self._down(path[::-1], topology))
        )
        self.routes = tuple(old.get((each.hops, each.entries), each) for each in drawn)

    def _paths(self, graph: Graph) -> Iterator[Path]:
        """From each station to each of the satellites."""
        if self.satellites:
            trees = shortest_trees(graph, np.array(sorted(self.satellites)))
            for tree in range(len(self.satellites)):
                paths = (trees.path(tree, node) for node in self._roles.nodes(Role.STATION))
                yield from filter(None, paths)

    def _up(self, path: Path, topology: Topology) -> Route:
        def hops(label: int) -> Iterator[Hop]:
            for at in range(1, len(path) - 2):
                yield topology.hop(path[at : at + 3], label)
            if len(path) > 2:
                yield Hop(path[-2], label, _port(topology, *path[-2:]), label)
            yield Hop(path[-1], label, ONBOARD_PORT, POP)

        label = self._labels.take((Onboard.TO.name, shape_of(hops(0))), topology.until_s)
        entry = Entry(path[0], label, _port(topology, *path[:2]), math.inf)
        return Route(path[-1], tuple(hops(label)), (entry,), Onboard.TO)

    def _down(self, path: Path, topology: Topology) -> Route:
        aheads = [path[at : at + 3] for at in range(1, len(path) - 1)]
        shape = shape_of(topology.hop(each, 0) for each in aheads)
        label = self._labels.take((Onboard.FROM.name, shape), topology.until_s) if aheads else POP
        hops = tuple(topology.hop(each, label) for each in aheads)
        entry = Entry(path[0], label, _port(topology, *path[:2]), math.inf)
        return Route(self._roles.station_at(path[-1]), hops, (entry,), Onboard.FROM)


def _port(topology: Topology, here: Node, then: Node) -> int:
    return topology.links[here][then].port(here)
