"""The routing job: one policy, with a router for each slice that names it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from controller.core.jobs import Answer, gave_way
from policies.routing import check_routing, make_router
from policies.routing.shortest import MAX_PATHS
from policies.routing.steady import Choice, Footprint
from skyslice.arrays import Floats
from skyslice.control import BUCKETS
from skyslice.graph import Graph, Path
from skyslice.network import Network
from skyslice.record.rows import EventRow, Row
from skyslice.routes import Demands, Router, WeightedPath

BASE_ROUTING = "min-delay"
#: A pair's paths, each with the number of hash buckets that it takes.
Lanes = tuple[tuple[Path, int], ...]


@dataclass(frozen=True)
class RoutingRequest:
    t_s: float
    #: The slices that name this policy now.
    slices: tuple[int, ...]
    graph: Graph
    pair_bps: Mapping[int, Floats]
    #: All traffic on each link, shape (links, 2).
    load_bps: Floats


class Routers:
    """Answers with lanes by (slice, source node, destination node). Other pairs take the base."""

    def __init__(self, network: Network, policy: str) -> None:
        self._network = network
        self._policy = policy
        self._routers: dict[int, Router] = {}
        self._last: dict[int, Choice] = {}
        self._pairs = np.nonzero(~np.eye(len(network.stations), dtype=bool))
        rehearsal = make_router(policy)
        if ":" not in policy:
            # Compile now, so that the first window meets its deadline.
            graph = network.graph(0)
            busy = self._demands(
                np.full((len(network.stations),) * 2, graph.rate_bps.max(initial=1))
            )
            rehearsal.route(graph, busy, np.zeros((len(graph.links), 2)))

    def __call__(self, request: RoutingRequest) -> Answer:
        rows: list[Row] = []
        lanes: dict[tuple[int, int, int], Lanes] = {}
        graph, idle = request.graph, np.zeros((len(self._network.stations),) * 2)
        for index in request.slices if self._policy != BASE_ROUTING else ():
            if index not in self._routers:
                self._routers[index] = make_router(self._policy, self._network.scenario.seed)
            router = self._routers[index]
            demands = self._demands(request.pair_bps.get(index, idle))
            # The part of the measured load that is the slice's own, by the paths that it last had.
            last = Footprint(graph, self._last.pop(index, []))
            own_bps = last.load(demands.rate_bps, request.load_bps.size).reshape(-1, 2)
            try:
                routing = router.route(graph, demands, np.maximum(request.load_bps - own_bps, 0))
                check_routing(graph, demands, routing)
            except Exception as error:  # A user's policy may raise anything.
                rows.append(gave_way(request.t_s, self._policy, BASE_ROUTING, error))
                continue
            self._last[index] = routing.paths
            if routing.fallbacks:
                count = str(routing.fallbacks)
                rows.append(EventRow(request.t_s, "shortest_path_fallbacks", self._policy, count))
            for paths in filter(None, routing.paths):
                nodes = paths[0].nodes
                lanes[index, int(nodes[0]), int(nodes[-1])] = share_buckets(paths)
        return Answer(lanes, rows)

    def close(self) -> None:
        """Routers keep nothing between runs."""

    def _demands(self, pair_bps: Floats) -> Demands:
        sources, destinations = (self._network.satellites + each for each in self._pairs)
        return Demands(sources, destinations, pair_bps[self._pairs])


def share_buckets(paths: list[WeightedPath]) -> Lanes:
    """The heaviest paths, with the buckets shared among them by largest remainder."""
    if len(paths) == 1:
        return ((tuple(map(int, paths[0].nodes)), BUCKETS),)
    # In order of their nodes, so that a small change of weights moves few buckets.
    kept = sorted(sorted(paths, key=lambda path: -path.weight)[:MAX_PATHS])
    weights = np.array([path.weight for path in kept])
    exact = BUCKETS * weights / weights.sum()
    buckets = exact.astype(int)
    buckets[np.argsort(buckets - exact, kind="stable")[: BUCKETS - buckets.sum()]] += 1
    lanes = zip(kept, buckets.tolist(), strict=True)
    return tuple((tuple(map(int, path.nodes)), count) for path, count in lanes if count)
