"""The overlay: the routes that slices' own policies chose, above the base."""

import math
from dataclasses import dataclass
from itertools import pairwise

from controller.core.hops import Topology
from controller.core.labels import Labels, shape_of
from controller.core.requests import HashedPath, PairPaths
from skyslice.control.desired import Entry, Hop, Route
from skyslice.geometry.nodes import Roles
from skyslice.graph import Graph
from skyslice.slices import Pair

#: The overlap of a handover has room for this much time in flight.
_FLIGHT_S = 0.3


@dataclass(frozen=True)
class _RoutedPair:
    paths: tuple[HashedPath, ...]
    route: Route
    #: The links that the route was made for.
    topology: Topology


class Overlay:
    """One routing policy's routes. Each expires with the first of its links."""

    def __init__(self, roles: Roles, labels: Labels) -> None:
        self._roles = roles
        self._labels = labels
        self._pairs: dict[Pair, _RoutedPair] = {}

    @property
    def routes(self) -> list[Route]:
        return [each.route for each in self._pairs.values()]

    def replace(self, chosen: PairPaths, topology: Topology, graph: Graph, now: float) -> None:
        """Take a policy's answer. Pairs whose routes would be the same keep the same objects."""
        pairs = {}
        for pair, paths in chosen.items():
            old = self._pairs.get(pair)
            if old and old.topology is topology and old.paths == paths:
                pairs[pair] = old
            elif route := self._route(pair, paths, topology, graph, now):
                route = old.route if old and old.route.has_rules_of(route) else route
                pairs[pair] = _RoutedPair(paths, route, topology)
        self._pairs = pairs

    def keep(self, topology: Topology, graph: Graph, now: float) -> None:
        """Drop the routes whose links are gone, and keep the others' labels and detours."""
        if any(each.topology is not topology for each in self._pairs.values()):
            chosen = {pair: each.paths for pair, each in self._pairs.items()}
            self.replace(chosen, topology, graph, now)

    def _route(
        self,
        pair: Pair,
        paths: tuple[HashedPath, ...],
        topology: Topology,
        graph: Graph,
        now: float,
    ) -> Route | None:
        """None if a link failed or ended while the policy was thinking."""
        steps = [step for path in paths for step in pairwise(path.nodes)]
        if not all(b in topology.links.get(a, ()) for a, b in steps):
            return None
        # Packets that enter last must still arrive before the links go, however long their path.
        late_s = max(graph.path_delay_s(path.nodes) for path in paths) - _FLIGHT_S
        until_s = min(topology.links[a][b].end_s for a, b in steps) - max(0, math.ceil(late_s))
        source, first_bucket = self._roles.station_node(pair.source), 0
        hops: list[Hop] = []
        entries: list[Entry] = []
        for nodes, buckets in paths:
            aheads = [nodes[at : at + 3] for at in range(1, len(nodes) - 1)]
            shape = shape_of(topology.hop(each, 0) for each in aheads)
            label = self._labels.take(shape, max(now, topology.until_s))
            hops += [topology.hop(each, label) for each in aheads]
            port = topology.links[source][nodes[1]].port(source)
            hashes = range(first_bucket, first_bucket + buckets)
            entries.append(Entry(source, label, port, until_s, hashes))
            first_bucket += buckets
        return Route(pair.destination, tuple(hops), tuple(entries), pair.slice)
