"""Follows a plan's entries and hops as the switches would, to find the way that a packet takes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from emulation.twin.stages import Stages
from skyslice.addresses import FUNCTION_LABEL_MASK, FUNCTION_PORT
from skyslice.control import POP, Detour, Entry, Hop, Instance, Plan, Route
from skyslice.network import Network

#: MPLS's time to live.
_MOST_HOPS = 255


@dataclass(frozen=True)
class Way:
    nodes: tuple[int, ...] = ()
    #: Its links and functions, in order.
    stages: tuple[int, ...] = ()
    #: Whether it ends at its destination, and not at a dead port or for want of a rule.
    arrives: bool = False


_NOWHERE = Way()


@dataclass
class _Base:
    """One destination's trees, and each source's entry that wins until some time."""

    routes: list[Route]
    until_s: float = math.inf
    entries: dict[int, tuple[Route, Entry]] = field(default_factory=dict)


class Ways:
    def __init__(self, network: Network, stages: Stages) -> None:
        self._satellites = network.satellites
        self._stages = stages
        self._bases = [_Base([]) for _ in network.stations]
        self._own: dict[tuple[int, int, int], list[tuple[Route, Entry]]] = {}
        self._peers: Mapping[tuple[int, int], int] = {}
        self._running: Mapping[Instance, float] = {}
        self._traced: dict[Route, dict[Entry, Way]] = {}
        self._rules: dict[Route, dict[tuple[int, int], Hop]] = {}
        #: A chained pair has its own route or none.
        self._closed = set()
        for index, each in enumerate(network.scenario.slices):
            if each.chain:
                ends = each.chain.source, each.chain.destination
                a, b = (network.station_index(name, "chain") for name in ends)
                self._closed |= {(index, a, b), (index, b, a)}

    def install(self, plan: Plan, peers: Mapping[tuple[int, int], int], now: float) -> None:
        if peers is not self._peers or plan.instances.keys() != self._running.keys():
            self._traced = {}
        self._peers, self._running, self._own = peers, plan.instances, {}
        trees: list[list[Route]] = [[] for _ in self._bases]
        for route in plan.routes:
            if route.slice is None:
                trees[route.destination].append(route)
                continue
            for entry in route.entries:
                if entry.until_s > now:
                    pair = route.slice, entry.node - self._satellites, route.destination
                    self._own.setdefault(pair, []).append((route, entry))
        for destination, routes in enumerate(trees):
            if routes != (base := self._bases[destination]).routes or now >= base.until_s:
                self._bases[destination] = self._choose(routes, now)
        if len(self._rules) > len(plan.routes):
            kept = set(plan.routes)
            self._traced = {route: ways for route, ways in self._traced.items() if route in kept}
            self._rules = {route: hops for route, hops in self._rules.items() if route in kept}

    def way(self, slice_index: int, source: int, destination: int, bucket: int) -> Way:
        """Between two stations, for the flows in one hash bucket."""
        pair = slice_index, source, destination
        for route, entry in self._own.get(pair, ()):
            if bucket in entry.buckets:
                return self._follow(route, entry)
        chosen = self._bases[destination].entries.get(source)
        return self._follow(*chosen) if chosen and pair not in self._closed else _NOWHERE

    def _choose(self, routes: list[Route], now: float) -> _Base:
        base = _Base(routes)
        for route in routes:
            for entry in route.entries:
                best = base.entries.get(source := entry.node - self._satellites)
                if now < entry.until_s and (best is None or entry.until_s < best[1].until_s):
                    base.entries[source] = route, entry
                    base.until_s = min(base.until_s, entry.until_s)
        return base

    def _follow(self, route: Route, entry: Entry) -> Way:
        if (ways := self._traced.get(route)) is None:
            ways = self._traced[route] = {}
        if (way := ways.get(entry)) is None:
            way = ways[entry] = self._trace(route, entry)
        return way

    def _trace(self, route: Route, entry: Entry) -> Way:
        if route not in self._rules:
            self._rules[route] = {(hop.node, hop.label): hop for hop in route.hops}
        nodes: list[int] = [entry.node]
        stages: list[int] = []
        hop: Hop | None = Hop(entry.node, POP, entry.port, entry.label)
        while hop and len(stages) < _MOST_HOPS:
            if hop.port == FUNCTION_PORT:
                assert route.slice is not None
                position = (hop.next_label & FUNCTION_LABEL_MASK) - 1
                if (instance := Instance(route.slice, position, hop.node)) not in self._running:
                    break
                stages.append(self._stages.index(instance))
            elif not self._leave(hop.port, nodes, stages) and not (
                hop.detour and self._go_around(hop.detour, nodes, stages)
            ):
                break
            if hop.next_label == POP:
                arrives = nodes[-1] == self._satellites + route.destination
                return Way(tuple(nodes), tuple(stages), arrives)
            hop = self._rules[route].get((nodes[-1], hop.next_label))
        return Way(tuple(nodes), tuple(stages))

    def _go_around(self, detour: Detour, nodes: list[int], stages: list[int]) -> bool:
        ports = detour.backup_port, *(hop.port for hop in detour.hops)
        return all(self._leave(port, nodes, stages) for port in ports)

    def _leave(self, port: int, nodes: list[int], stages: list[int]) -> bool:
        """Go on from the last node by one of its ports, if that has carrier."""
        if (peer := self._peers.get((nodes[-1], port))) is None:
            return False
        stages.append(self._stages.index((nodes[-1], peer)))
        nodes.append(peer)
        return True
