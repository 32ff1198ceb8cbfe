"""The routing job: one policy, with a router for each slice that names it."""

from collections.abc import Mapping

import numpy as np

from controller.core.fallbacks import gave_way
from controller.core.requests import HashedPath, PairPaths, RoutingRequest
from controller.jobs.runner import Answer
from policies.routing import REGISTRY, check_routing, make_router
from policies.routing.shortest import MAX_PATHS
from policies.routing.steady import Choice, Footprint
from skyslice.arrays import Floats, Ints
from skyslice.control.desired import BUCKETS
from skyslice.network import Network
from skyslice.record.rows import EventRow
from skyslice.routes import Demands, Router, WeightedPath
from skyslice.scenario.schema import BASE_ROUTING
from skyslice.slices import Pair, SliceIndex

#: Enough for a rehearsal to reach the kernels that large jobs use.
_REHEARSED_STATIONS = 20


class RoutingJob:
    """`routers` are the slices' own, ready made. By default each is made from the policy's name."""

    def __init__(
        self, network: Network, policy: str, routers: Mapping[SliceIndex, Router] | None = None
    ) -> None:
        self._network = network
        self._policy = policy
        self._chosen = network.scenario.policy(policy)
        self._routers: dict[SliceIndex, Router] = dict(routers or {})
        self._last: dict[SliceIndex, Choice] = {}
        if routers is None:
            self._rehearse()

    def answer(self, request: RoutingRequest) -> Answer[PairPaths]:
        events: list[EventRow] = []
        chosen: PairPaths = {}
        graph = request.graph
        for index in request.slices if self._policy != BASE_ROUTING else ():
            if index not in self._routers:
                self._routers[index] = make_router(self._chosen, self._network.scenario.seed)
            router = self._routers[index]
            demands, others_bps = self.question(request, index)
            self._last.pop(index, None)
            try:
                routing = router.route(graph, demands, others_bps)
                check_routing(graph, demands, routing)
            except Exception as error:  # A user's policy may raise anything.
                events.append(gave_way(request.t_s, self._policy, BASE_ROUTING, error))
                continue
            self._last[index] = routing.paths
            if routing.fallbacks:
                count = str(routing.fallbacks)
                events.append(EventRow(request.t_s, "shortest_path_fallbacks", self._policy, count))
            for (source, destination), paths in zip(
                request.pairs.tolist(), routing.paths, strict=True
            ):
                if paths:
                    chosen[Pair(index, source, destination)] = share_buckets(paths)
        return Answer(chosen, events)

    def question(self, request: RoutingRequest, index: SliceIndex) -> tuple[Demands, Floats]:
        """What a slice's router is given: its demands, and the load that is not its own."""
        idle = np.zeros((len(self._network.stations),) * 2)
        demands = self._demands(request.pairs, request.pair_bps.get(index, idle))
        last = Footprint(request.graph, self._last.get(index, []))
        own_bps = last.load(demands.rate_bps, request.load_bps.size).reshape(-1, 2)
        return demands, np.maximum(request.load_bps - own_bps, 0)

    def close(self) -> None:
        """Routers keep nothing between runs."""

    def _rehearse(self) -> None:
        """Make a router, and let a built-in one compile, so that the first window is in time."""
        router = make_router(self._chosen)
        if REGISTRY.is_builtin(self._chosen):
            graph = self._network.graph(0)
            few = min(len(self._network.stations), _REHEARSED_STATIONS)
            pairs = np.argwhere(~np.eye(few, dtype=bool))
            busy = self._demands(pairs, np.full((few, few), graph.rate_bps.max(initial=1)))
            router.route(graph, busy, np.zeros((len(graph.links), 2)))

    def _demands(self, pairs: Ints, pair_bps: Floats) -> Demands:
        sources, destinations = np.ascontiguousarray(pairs.T)
        nodes = self._network.roles.station_node
        return Demands(nodes(sources), nodes(destinations), pair_bps[sources, destinations])


def share_buckets(paths: list[WeightedPath]) -> tuple[HashedPath, ...]:
    """The heaviest paths, with the buckets shared among them by largest remainder."""
    if len(paths) == 1:
        return (HashedPath(tuple(map(int, paths[0].nodes)), BUCKETS),)
    # In order of their nodes, so that a small change of weights moves few buckets.
    kept = sorted(sorted(paths, key=lambda path: -path.weight)[:MAX_PATHS])
    weights = np.array([path.weight for path in kept])
    exact = BUCKETS * weights / weights.sum()
    buckets = exact.astype(int)
    buckets[np.argsort(buckets - exact, kind="stable")[: BUCKETS - buckets.sum()]] += 1
    shares = zip(kept, buckets.tolist(), strict=True)
    return tuple(HashedPath(tuple(map(int, path.nodes)), count) for path, count in shares if count)
