"""Keeps a pair on its last paths while they are about as good as the new ones.

Every change of paths costs flow-mods and reorders packets, and measured rates are noisy.
"""

from itertools import chain, pairwise, repeat

import numpy as np

from skyslice.arrays import Floats, Ints
from skyslice.graph import Graph
from skyslice.routes import Demands, WeightedPath

Choice = list[list[WeightedPath]]

#: Old paths may be this much longer than the new ones,
DELAY_SLACK = 1.05
#: and their busiest link this much busier than the new ones', or else below `COMFORTABLE`.
#: That must stay under what a link saturated by TCP measures, or it would never be relieved.
LOAD_SLACK = 0.05
COMFORTABLE = 0.85


class Footprint:
    """One entry for each arc of each path: its demand, its arc and its weight."""

    def __init__(self, graph: Graph, choice: Choice) -> None:
        #: Whether each demand has paths, and the graph all their links.
        self.alive = np.array([bool(paths) for paths in choice], bool)
        paths = [(demand, *path) for demand, each in enumerate(choice) for path in each]
        demands, nodes, weights = zip(*paths, strict=True) if paths else ((), (), ())
        hops = [max(len(each) - 1, 0) for each in nodes]
        steps = chain.from_iterable(map(pairwise, nodes))
        places = chain.from_iterable(map(graph.link_index.get, steps, repeat((-1, 0))))
        row, column = np.fromiter(places, np.int64).reshape(-1, 2).T
        demand = np.repeat(np.array(demands, np.int64), hops)
        self.alive[demand[row < 0]] = False
        kept = row >= 0
        self.demand: Ints = demand[kept]
        self.arc: Ints = (2 * row + column)[kept]
        self.weight = np.repeat(np.array(weights, float), hops)[kept]
        self.delay_s = np.bincount(
            self.demand, self.weight * graph.delay_s[self.arc // 2], len(choice)
        )

    def load(self, rate_bps: Floats, arcs: int) -> Floats:
        return np.bincount(self.arc, rate_bps[self.demand] * self.weight, arcs).astype(float)

    def peaks(self, utilisation: Floats) -> Floats:
        peaks = np.zeros(len(self.alive))
        np.maximum.at(peaks, self.demand, utilisation[self.arc])
        return peaks


class Steady:
    def __init__(self) -> None:
        self._last: dict[tuple[int, int], list[WeightedPath]] = {}

    def settle(self, graph: Graph, demands: Demands, load_bps: Floats, fresh: Choice) -> Choice:
        """The fresh paths, with the last answer's put back wherever they will do."""
        pairs = list(zip(demands.sources.tolist(), demands.destinations.tolist(), strict=True))
        last = [self._last.get(pair, []) for pair in pairs]
        if any(last) and last != fresh:
            keep = _will_do(graph, demands.rate_bps, load_bps.ravel(), last, fresh)
            fresh = [old if kept else new for old, new, kept in zip(last, fresh, keep, strict=True)]
        self._last = dict(zip(pairs, fresh, strict=True))
        return fresh


def _will_do(graph: Graph, rate: Floats, other: Floats, last: Choice, fresh: Choice) -> list[bool]:
    old, new = Footprint(graph, last), Footprint(graph, fresh)
    # A station's only link is the same whatever the choice, and must not hide the others.
    degree = np.bincount(graph.links.ravel(), minlength=graph.nodes)
    capacity = np.repeat(np.where(degree[graph.links].min(axis=1) > 1, graph.rate_bps, np.inf), 2)
    ideal = (other + new.load(rate, len(other))) / capacity
    allowed = np.maximum(COMFORTABLE, new.peaks(ideal) + LOAD_SLACK)
    keep = old.alive & new.alive & (old.delay_s <= DELAY_SLACK * new.delay_s)
    while True:
        mixed = other + old.load(rate * keep, len(other)) + new.load(rate * ~keep, len(other))
        crowded = keep & (old.peaks(mixed / capacity) > allowed)
        if not crowded.any():
            return keep.tolist()
        keep &= ~crowded
