"""Least-delay paths."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from skyslice.arrays import Floats, Ints
from skyslice.graph import Graph, Path

#: Below this many roots, or roots × nodes, SciPy takes a few milliseconds and needs no loading.
COMPILED_ROOTS = 8
COMPILED_CELLS = 30_000


@dataclass(frozen=True, eq=False)
class Trees:
    """For each root and node, the least delay to the root and the next node on the way there.

    Both arrays have shape (roots, nodes). `next_hop` is negative at the root, and where there
    is no way; the delay there is 0 and infinite.
    """

    delay_s: Floats
    next_hop: Ints

    def path(self, tree: int, source: int) -> Path:
        """The nodes from `source` to that tree's root, or none if there is no way."""
        if np.isinf(self.delay_s[tree, source]):
            return ()
        path = [source]
        while (node := int(self.next_hop[tree, path[-1]])) >= 0:
            path.append(node)
        return tuple(path)


def shortest_trees(graph: Graph, roots: Ints, *, once: bool = False, often: bool = False) -> Trees:
    """Paths from every node to each root. They cross stations only if the graph has relays.

    Large jobs go to a compiled kernel, unless `once` says that there will be too few of them
    to repay loading it; small ones go too if they come `often`. Delays are the same either way;
    equally short paths may differ.
    """
    large = len(roots) >= COMPILED_ROOTS and len(roots) * graph.nodes >= COMPILED_CELLS
    if once or not (large or often) or not _all_count(graph.delay_s):
        return _dijkstra(graph, roots)
    from skyslice.paths.relaxation import least_delays

    links, roots = np.array(graph.links, np.int64, order="C"), np.array(roots, np.int64)
    delay_s, next_hop = least_delays(
        graph.nodes, graph.transit, links, np.array(graph.delay_s, float), roots
    )
    return Trees(delay_s.T, next_hop.T)


def _all_count(weights: Floats) -> bool:
    """Whether no weight can vanish in a sum, which would let the kernel's next hops loop."""
    return len(weights) > 0 and bool(weights.min() > 1e-14 * weights.sum())


def _dijkstra(graph: Graph, roots: Ints) -> Trees:
    tails, heads = np.concatenate([graph.links, graph.links[:, ::-1]]).T
    weights = np.tile(graph.delay_s, 2)
    # Arcs leave a station from a copy of it that no arc enters, so only a root is ever left.
    first = graph.transit
    copies = graph.nodes - first
    size = graph.nodes + copies
    tails = tails + copies * (tails >= first)
    # Sorting the arcs ourselves is several times as fast as SciPy's conversion on a small shell.
    order = np.argsort(tails * size + heads)
    rows = np.searchsorted(tails[order], np.arange(size + 1)).astype(np.int32)
    matrix = csr_array((weights[order], heads[order].astype(np.int32), rows), shape=(size, size))
    starts = roots + copies * (roots >= first)
    delay_s, before = dijkstra(matrix, indices=starts, return_predecessors=True)
    delay_s, before = delay_s[:, : graph.nodes], before[:, : graph.nodes]
    next_hop = np.where(before >= graph.nodes, before - copies, before)
    delay_s[np.arange(len(roots)), roots] = 0
    next_hop[np.arange(len(roots)), roots] = -1
    return Trees(delay_s, next_hop)
