"""Follows a desired state's labels as the switches would, to find the path that a packet takes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from skyslice.addresses import FUNCTION_PORT, function_position
from skyslice.control.desired import POP, DesiredState, Detour, Entry, Hop, Instance, Route
from skyslice.geometry.nodes import Node, Port, StationIndex
from skyslice.network import Network
from skyslice.slices import Pair

#: MPLS's time to live.
_MOST_HOPS = 255

#: One direction of a link, from the first node to the second, or a chain's function.
Step = tuple[Node, Node] | Instance
#: Where a packet gets its label, and the route that the label belongs to.
Ingress = tuple[Route, Entry]


@dataclass(frozen=True)
class PacketPath:
    nodes: tuple[Node, ...] = ()
    steps: tuple[Step, ...] = ()
    #: Whether it ends at its destination, and not at a dead port or for want of a rule.
    arrives: bool = False


NO_PATH = PacketPath()


@dataclass
class _BaseRoutes:
    """One destination's trees, and each source's entry that wins until some time."""

    routes: list[Route]
    until_s: float = math.inf
    ingress: dict[StationIndex, Ingress] = field(default_factory=dict)


class Forwarding:
    """The switches' tables at one moment. Paths are remembered for as long as they hold."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._bases = [_BaseRoutes([]) for _ in network.stations]
        self._own: dict[Pair, list[Ingress]] = {}
        self._peers: Mapping[Port, Node] = {}
        self._running: Mapping[Instance, float] = {}
        self._paths: dict[Route, dict[Entry, PacketPath]] = {}
        self._hops: dict[Route, dict[tuple[Node, int], Hop]] = {}

    def install(self, desired: DesiredState, peers: Mapping[Port, Node], now: float) -> None:
        """`peers` has the ports with carrier. Give the same object while they stay the same."""
        if peers is not self._peers or desired.instances.keys() != self._running.keys():
            self._paths = {}
        self._peers, self._running, self._own = peers, desired.instances, {}
        station_at = self._network.roles.station_at
        trees: list[list[Route]] = [[] for _ in self._bases]
        for route in desired.routes:
            if route.slice is None:
                trees[route.destination].append(route)
                continue
            for entry in route.entries:
                if entry.until_s > now:
                    pair = Pair(route.slice, station_at(entry.node), route.destination)
                    self._own.setdefault(pair, []).append((route, entry))
        for destination, routes in enumerate(trees):
            if routes != (base := self._bases[destination]).routes or now >= base.until_s:
                self._bases[destination] = self._winning_entries(routes, now)
        if len(self._hops) > len(desired.routes):
            kept = set(desired.routes)
            self._paths = {route: paths for route, paths in self._paths.items() if route in kept}
            self._hops = {route: hops for route, hops in self._hops.items() if route in kept}

    def own_ingress(self, pair: Pair) -> list[Ingress]:
        """The entries of the slice's own routes, each for some of the hash buckets."""
        return self._own.get(pair, [])

    def base_ingress(self, pair: Pair) -> Ingress | None:
        """The entry for the buckets that those leave. A chained pair has none."""
        if self._network.is_chained(pair):
            return None
        return self._bases[pair.destination].ingress.get(pair.source)

    def path(self, pair: Pair, bucket: int) -> PacketPath:
        """The path of the flows in one hash bucket."""
        for route, entry in self._own.get(pair, ()):
            if bucket in entry.buckets:
                return self.follow(route, entry)
        base = self.base_ingress(pair)
        return self.follow(*base) if base else NO_PATH

    def follow(self, route: Route, entry: Entry) -> PacketPath:
        if (paths := self._paths.get(route)) is None:
            paths = self._paths[route] = {}
        if (path := paths.get(entry)) is None:
            path = paths[entry] = self._walk(route, entry)
        return path

    def _winning_entries(self, routes: list[Route], now: float) -> _BaseRoutes:
        """Of a source's entries that have not expired, the one that ends first wins."""
        base, station_at = _BaseRoutes(routes), self._network.roles.station_at
        ends_s: dict[Node, float] = {}
        for route in routes:
            for entry in route.entries:
                end_s = ends_s.get(entry.node)
                if now < entry.until_s and (end_s is None or entry.until_s < end_s):
                    ends_s[entry.node] = entry.until_s
                    base.ingress[station_at(entry.node)] = route, entry
        base.until_s = min(ends_s.values(), default=math.inf)
        return base

    def _walk(self, route: Route, entry: Entry) -> PacketPath:
        if route not in self._hops:
            self._hops[route] = {(hop.node, hop.label): hop for hop in route.hops}
        nodes: list[Node] = [entry.node]
        steps: list[Step] = []
        hop: Hop | None = Hop(entry.node, POP, entry.port, entry.label)
        while hop and len(steps) < _MOST_HOPS:
            if hop.port == FUNCTION_PORT:
                assert route.slice is not None
                instance = Instance(route.slice, function_position(hop.next_label), hop.node)
                if instance not in self._running:
                    break
                steps.append(instance)
            elif not self._cross(hop.port, nodes, steps) and not (
                hop.detour and self._take_detour(hop.detour, nodes, steps)
            ):
                break
            if hop.next_label == POP:
                arrives = nodes[-1] == self._network.roles.station_node(route.destination)
                return PacketPath(tuple(nodes), tuple(steps), arrives)
            hop = self._hops[route].get((nodes[-1], hop.next_label))
        return PacketPath(tuple(nodes), tuple(steps))

    def _take_detour(self, detour: Detour, nodes: list[Node], steps: list[Step]) -> bool:
        ports = detour.backup_port, *(hop.port for hop in detour.hops)
        return all(self._cross(port, nodes, steps) for port in ports)

    def _cross(self, port: int, nodes: list[Node], steps: list[Step]) -> bool:
        """Go on from the last node by one of its ports, if that has carrier."""
        if (peer := self._peers.get(Port(nodes[-1], port))) is None:
            return False
        steps.append((nodes[-1], peer))
        nodes.append(peer)
        return True
