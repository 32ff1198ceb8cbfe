"""The overlay: the routes that slices' own policies chose, above the base."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

from controller.core.hops import Wiring
from controller.core.labels import Labels, shape_of
from controller.core.routers import Lanes
from skyslice.control import Entry, Hop, Route
from skyslice.graph import Graph

#: The overlap of a handover has room for this much time in flight.
_FLIGHT_S = 0.3


@dataclass(frozen=True)
class _Pair:
    lanes: Lanes
    route: Route
    #: The links that the route was made for.
    wiring: Wiring


class Overlay:
    """One routing policy's routes. Each expires with the first of its links."""

    def __init__(self, satellites: int, labels: Labels) -> None:
        self._satellites = satellites
        self._labels = labels
        self._pairs: dict[tuple[int, int, int], _Pair] = {}

    @property
    def routes(self) -> list[Route]:
        return [pair.route for pair in self._pairs.values()]

    def replace(
        self, chosen: Mapping[tuple[int, int, int], Lanes], wiring: Wiring, graph: Graph, now: float
    ) -> None:
        """Take a policy's answer. Pairs whose routes would be the same keep the same objects."""
        pairs = {}
        for key, lanes in chosen.items():
            old = self._pairs.get(key)
            if old and old.wiring is wiring and old.lanes == lanes:
                pairs[key] = old
                continue
            index, source, destination = key
            steps = [step for path, _ in lanes for step in pairwise(path)]
            if not all(b in wiring.links.get(a, ()) for a, b in steps):
                continue  # A link failed or ended while the policy was thinking.
            used = frozenset(wiring.links[a][b] for a, b in steps)
            # Packets that enter last must still land before the links go, however long their way.
            late_s = max(graph.path_delay_s(path) for path, _ in lanes) - _FLIGHT_S
            until_s = min(contact.end_s for contact in used) - max(0, math.ceil(late_s))
            hops: list[Hop] = []
            entries, first = [], 0
            for path, count in lanes:
                aheads = [path[at : at + 3] for at in range(1, len(path) - 1)]
                shape = shape_of(wiring.hop(each, 0) for each in aheads)
                label = self._labels.take(shape, max(now, wiring.until_s))
                hops += [wiring.hop(each, label) for each in aheads]
                port = wiring.links[source][path[1]].port(source)
                entries.append(Entry(source, label, port, until_s, range(first, first + count)))
                first += count
            route = Route(destination - self._satellites, tuple(hops), tuple(entries), index)
            same = old and (old.route.hops, old.route.entries) == (route.hops, route.entries)
            pairs[key] = _Pair(lanes, old.route if old and same else route, wiring)
        self._pairs = pairs

    def keep(self, wiring: Wiring, graph: Graph, now: float) -> None:
        """Drop the routes whose links are gone, and keep the others' labels and detours."""
        if any(pair.wiring is not wiring for pair in self._pairs.values()):
            self.replace({key: pair.lanes for key, pair in self._pairs.items()}, wiring, graph, now)
