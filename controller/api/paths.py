"""Finds the paths in a plan, by following its labels as a packet would."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from controller.core.chains import chain_ends
from skyslice.addresses import FUNCTION_PORT
from skyslice.control import BUCKETS, Entry, Plan, Route
from skyslice.network import Network, light_time_s


def peers_at(network: Network, now: float) -> dict[tuple[int, int], int]:
    """The node at the far end of each (node, port) that should have carrier."""
    lit = [each for each in network.plan.contacts(now, now) if each.up_s <= now < each.down_s]
    return {(c.a, c.a_port): c.b for c in lit} | {(c.b, c.b_port): c.a for c in lit}


def listed(
    network: Network,
    plan: Plan,
    now: float,
    slices: Sequence[int],
    sources: Sequence[int],
    destinations: Sequence[int],
) -> list[dict[str, Any]]:
    """One entry for each path. A pair that has no way has none."""
    ways, positions = _Ways(network, plan, now), network.sky.positions(max(0.0, now))
    return [
        {
            "slice": network.scenario.slices[index].name,
            "source": network.stations[source].name,
            "destination": network.stations[destination].name,
            "layer": layer,
            "weight": buckets / BUCKETS,
            "delay_ms": 1e3 * light_time_s(positions, nodes[:-1], nodes[1:]).sum(),
            "nodes": [network.names[node] for node in nodes],
        }
        for index, source, destination in product(slices, sources, destinations)
        if source != destination
        for layer, buckets, route, entry in ways.entries(index, source, destination)
        if len(nodes := np.array(ways.follow(route, entry)))
    ]


class _Ways:
    def __init__(self, network: Network, plan: Plan, now: float) -> None:
        self._satellites = network.satellites
        self._peers = peers_at(network, max(0.0, now))
        self._chained = {index: set(ends) for index, ends in chain_ends(network).items()}
        self._entries: dict[tuple[int | None, int, int], list[tuple[Route, Entry]]]
        self._entries = defaultdict(list)
        for route in plan.routes:
            for entry in route.entries:
                if entry.until_s > now:
                    self._entries[route.slice, entry.node, route.destination].append((route, entry))

    def entries(
        self, index: int, source: int, destination: int
    ) -> Iterator[tuple[str, int, Route, Entry]]:
        """Each way in, with its layer and its number of buckets."""
        node, left = self._satellites + source, BUCKETS
        chained = self._chained.get(index) == {node, self._satellites + destination}
        for route, entry in self._entries[index, node, destination]:
            left -= len(entry.buckets)
            yield "chain" if chained else "overlay", len(entry.buckets), route, entry
        if left and not chained and (base := self._entries[None, node, destination]):
            yield "base", left, *min(base, key=lambda each: each[1].until_s)

    def follow(self, route: Route, entry: Entry) -> list[int]:
        """The nodes passed, or none if the way is broken."""
        hops = {(hop.node, hop.label): hop for hop in route.hops}
        nodes, label, port = [entry.node], entry.label, entry.port
        while port == FUNCTION_PORT or (nodes[-1], port) in self._peers:
            if port != FUNCTION_PORT:
                nodes.append(self._peers[nodes[-1], port])
            if not (hop := hops.pop((nodes[-1], label), None)):
                break
            label, port = hop.next_label, hop.port
        return nodes if nodes[-1] == self._satellites + route.destination else []
