"""Spreads demands over paths, and proves how far the busiest link is from the best possible."""

import numpy as np

from policies.routing.flows.paths import (
    UNREACHABLE,
    PathSets,
    Prices,
    add_shortest,
    arc_flows,
    equalise,
    whole_lengths,
)
from policies.routing.ports import build_ports
from policies.routing.repeatable import dot
from policies.routing.shortest import MAX_PATHS
from skyslice.arrays import Floats, Ints
from skyslice.graph import Graph
from skyslice.paths.relaxation import distance_table, fill_distances, find_neighbours
from skyslice.routes import Demands, WeightedPath

#: In `relieve`, a link's price rises by this many mean path delays for a whole rate of excess.
STIFFNESS = 20.0
#: In `level`, how far the threshold lies from the bound toward the peak.
AIM = 0.2
#: In `level`, delay's weight beside the tolls. Without it, new paths wander for tiny gains.
STRAIGHTNESS = 0.3
#: The rounds for which it keeps that weight.
PATIENCE = 25


class Flows:
    """Demands on their least-delay paths, until `relieve` or `level` moves them.

    `peak` is the utilisation of the busiest link, and no routing has a peak below `bound`.
    Without other load, the maximum concurrent flow is between 1 / peak and 1 / bound times the
    demands. Demands that have no way are left out.
    """

    def __init__(self, graph: Graph, demands: Demands, load_bps: Floats | None = None) -> None:
        self._demands = demands
        # A station with one link has no choice, so its traffic starts and ends at its satellite.
        tail = graph.links.ravel()
        degree = np.bincount(tail, minlength=graph.nodes)
        uplinks = np.flatnonzero((degree[tail] == 1) & graph.roles.is_station(tail))
        proxy = np.arange(graph.nodes)
        proxy[tail[uplinks]] = tail[uplinks ^ 1]
        roots, tree = _distinct(proxy[demands.destinations])
        keys, self._commodity = _distinct(tree * graph.nodes + proxy[demands.sources])
        self._ports = build_ports(graph, roots)
        links = np.array(graph.links, np.int64, order="C")
        self._neighbours = find_neighbours(graph.nodes, graph.transit, links, self._ports.roots)
        self._distance = distance_table(graph.nodes, len(roots), np.int32)
        shape = (len(keys), MAX_PATHS)
        self._sets = PathSets(
            source=keys % graph.nodes,
            tree=keys // graph.nodes,
            rate=np.bincount(self._commodity, demands.rate_bps, len(keys)).astype(float),
            held=np.zeros(len(keys), np.int64),
            flow=np.zeros(shape),
            start=np.zeros(shape, np.uint32),
            stop=np.zeros(shape, np.uint32),
            arcs=np.empty(64 * len(keys) + graph.nodes, np.uint32),
            used=np.zeros(1, np.int64),
        )
        self._add_paths(self._ports.delay_s)
        self._carried = self._sets.rate * (self._sets.held > 0)
        self._load = arc_flows(self._sets, len(tail))
        self._other = np.zeros(len(tail)) if load_bps is None else load_bps.ravel().astype(float)
        self._forced = self._set_aside(graph, uplinks)
        self._bound = self._node_bound(graph, np.concatenate([uplinks, uplinks ^ 1]))
        self._bound = (self._other / self._ports.rate_bps).max(initial=self._bound)

    @property
    def peak(self) -> float:
        return max(self._forced, self._free_peak())

    @property
    def bound(self) -> float:
        return max(self._forced, self._bound)

    def relieve(self, knee: float, rounds: int = 15) -> None:
        """Minimise delay plus a steep penalty on each link's utilisation above `knee`."""
        rate, delay_s = self._ports.rate_bps, self._ports.delay_s
        shift = self._other - knee * rate
        if not np.any((self._load + shift > 0) & (self._load > 0)):
            return
        weight = STIFFNESS * dot(self._load, delay_s) / self._carried.sum() / rate
        for _ in range(rounds):
            before = self._load
            self._descend(delay_s, weight, shift, only_priced=False)
            if np.abs((self._load - before) / rate).max() < 0.002:
                break

    def level(
        self, gap: float = 0.008, enough: float = 0.0, rounds: int = 100, fade: float = 0.93
    ) -> None:
        """Lower the peak until it is `enough`, or proven within `gap` of the least possible.

        Each round tolls the flow above a threshold between bound and peak, and moves traffic off
        the tolls. By duality any link lengths give a bound, and the tolls that remain give a
        good one: traffic times distance, over capacity times length. Delay's weight biases both
        peak and bound, so if the first rounds do not settle it, it shrinks by `fade` each round.
        """
        rate, delay_s = self._ports.rate_bps, self._ports.delay_s
        weight, lengths, faded = 1 / (rate * rate), np.zeros(len(rate)), 1.0
        for done in range(rounds):
            peak = self._free_peak()
            if peak <= enough or self._bound >= (1 - gap) * peak:
                break
            shift = self._other - (self._bound + AIM * (peak - self._bound)) * rate
            toll = weight * np.maximum(0, self._load + shift)
            if done > PATIENCE:
                faded = max(0.05, faded * fade)
            base = delay_s * (STRAIGHTNESS * faded * dot(toll, rate) / dot(delay_s, rate))
            self._descend(base, weight, shift, only_priced=True)
            toll = weight * np.maximum(0, self._load + shift)
            lengths = lengths / 2 + toll / (dot(toll, rate) or 1)
            whole = self._measure(lengths)
            travelled = dot(self._carried, self._distance[self._sets.source, self._sets.tree])
            proven = (travelled + dot(self._other, whole)) / dot(rate, whole)
            self._bound = max(self._bound, proven)

    def paths(self) -> list[list[WeightedPath]]:
        """Each demand's paths, as `Routing` holds them."""
        sets, head = self._sets, self._ports.head
        nodes = head[sets.arcs[: sets.used[0]]].tolist()
        share = np.divide(
            sets.flow, sets.rate[:, None], np.ones_like(sets.flow), where=sets.rate[:, None] > 0
        )
        columns = (x.tolist() for x in (sets.source, sets.held, sets.start, sets.stop, share))
        inner = [
            [((source, *nodes[starts[k] : stops[k]]), shares[k]) for k in range(count)]
            for source, count, starts, stops, shares in zip(*columns, strict=True)
        ]
        ends = (self._demands.sources, self._demands.destinations, self._commodity)
        return [
            [WeightedPath(_joined(a, path, b), weight) for path, weight in inner[commodity]]
            for a, b, commodity in zip(*(x.tolist() for x in ends), strict=True)
        ]

    def _free_peak(self) -> float:
        return float(((self._load + self._other) / self._ports.rate_bps).max(initial=0))

    def _set_aside(self, graph: Graph, uplinks: Ints) -> float:
        """Take out the links that no choice can relieve, and return their peak."""
        sources, destinations = self._demands.sources, self._demands.destinations
        moving = (self._sets.held > 0)[self._commodity] & (sources != destinations)
        stations, peak = graph.links.ravel()[uplinks], 0.0
        for arcs, ends in ((uplinks, sources), (uplinks ^ 1, destinations)):
            load = np.bincount(ends, self._demands.rate_bps * moving, graph.nodes)[stations]
            peak = ((load + self._other[arcs]) / self._ports.rate_bps[arcs]).max(initial=peak)
            self._other[arcs] = 0
        return float(peak)

    def _node_bound(self, graph: Graph, forced: Ints) -> float:
        """What a node sends, or receives, must fit through its own links."""
        usable = self._ports.rate_bps.copy()
        usable[forced] = 0
        capacity = np.bincount(graph.links.ravel(), usable, graph.nodes)
        ends = self._sets.source, self._ports.roots[self._sets.tree]
        rate = self._carried * (ends[0] != ends[1])
        most = np.maximum(*(np.bincount(end, rate, graph.nodes) for end in ends))
        return float((most[most > 0] / capacity[most > 0]).max(initial=0))

    def _measure(self, lengths: Floats) -> Ints:
        whole = whole_lengths(lengths)
        fill_distances(self._neighbours, whole, UNREACHABLE, self._distance)
        return whole

    def _add_paths(self, lengths: Floats) -> None:
        whole, done = self._measure(lengths), 0
        while True:
            done = add_shortest(self._ports, self._sets, whole, self._distance, done)
            if done == len(self._sets.held):
                return
            self._sets = self._sets._replace(arcs=np.tile(self._sets.arcs, 2))

    def _descend(self, base: Floats, weight: Floats, shift: Floats, only_priced: bool) -> None:
        prices = Prices(base, weight, self._load + shift)
        self._add_paths(base + weight * np.maximum(0, prices.excess))
        for _ in range(2):
            equalise(self._sets, prices, only_priced)
        self._load = prices.excess - shift


def _distinct(values: Ints) -> tuple[Ints, Ints]:
    """As `np.unique` with its inverse, without the sort, which a small solve would notice."""
    place = np.bincount(values)
    present = np.flatnonzero(place > 0)
    place[present] = np.arange(len(present))
    return present, place[values]


def _joined(source: int, path: tuple[int, ...], destination: int) -> tuple[int, ...]:
    """A path between two proxies, with the stations that they stand for put back."""
    if source == destination:
        return (source,)
    return (source,) * (source != path[0]) + path + (destination,) * (destination != path[-1])
