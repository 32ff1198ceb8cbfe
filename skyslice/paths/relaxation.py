"""Least distances to many roots at once, with one root in each lane of the processor's vectors.

Dijkstra's algorithm spends its time on a heap, once for each root. Here each node holds a row of
distances, one for each root, and lowers the whole row from its neighbours' rows until none changes.
It sweeps to and fro by node number. Satellites are numbered plane by plane, so that takes about
six visits a node; any other numbering gives the same distances, in more sweeps. On a full shell it
is many times faster than SciPy (`scripts/bench scale`), which is why it is here.

Arc `2 * row + column` leaves the node `links[row, column]`. Lengths may be floating-point delays,
or 32-bit whole numbers, of which a vector holds twice as many.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from skyslice.arrays import Floats, Ints

#: Neighbours are taken four at a time, as a satellite has four lasers.
GROUP = 4
#: Rows are padded to a multiple of this, so that no vector loop has a slow tail.
_LANES = {np.dtype(np.float64): 8, np.dtype(np.int32): 32}
#: Without NaN and signed zero, a minimum is one instruction. Sums stay exact.
_MATH = {"nnan", "nsz"}


class Neighbours(NamedTuple):
    """A graph's shape and its roots, which serve for any lengths."""

    #: Paths cross only the nodes below this one.
    transit: int
    roots: Ints
    #: Each node's first group. A group has transit nodes and the arcs to them; a spare place in it
    #: has the node itself, and -1.
    first: Ints
    near: Ints
    arcs: Ints
    #: A row for each arc into a root that is not transit: the root's lane, the arc's tail, the arc.
    last_hops: Ints


def distance_table(nodes: int, roots: int, dtype: Any) -> np.ndarray:
    """Room for `fill_distances`: (nodes, roots), with the roots padded to whole vectors."""
    lanes = _LANES[np.dtype(dtype)]
    return np.empty((nodes, -(-roots // lanes) * lanes), dtype)


def least_delays(
    nodes: int, transit: int, links: Ints, delay_s: Floats, roots: Ints
) -> tuple[Floats, Ints]:
    """Delays and next hops, shape (nodes, roots).

    Every link's delay must be large enough to change a sum that it is added to.
    """
    table = distance_table(nodes, len(roots), np.float64)
    next_hop = _least_delays(transit, links, delay_s, roots, table)
    return table[:, : len(roots)], next_hop[:, : len(roots)]


@njit(cache=True)
def _least_delays(transit: int, links: Ints, delay_s: Floats, roots: Ints, table: Floats) -> Ints:
    graph, lengths = find_neighbours(len(table), transit, links, roots), np.repeat(delay_s, 2)
    fill_distances(graph, lengths, np.inf, table)
    return _next_hops(graph, lengths, table)


@njit(cache=True)
def find_neighbours(nodes: int, transit: int, links: Ints, roots: Ints) -> Neighbours:
    degree = np.zeros(nodes, dtype=np.int64)
    for row in range(len(links)):
        for end in range(2):
            degree[links[row, end]] += links[row, 1 - end] < transit
    first = np.zeros(nodes + 1, dtype=np.int64)
    for node in range(nodes):
        first[node + 1] = first[node] + (degree[node] + GROUP - 1) // GROUP
    near = np.empty((first[nodes], GROUP), dtype=np.uint32)
    arcs = np.full((first[nodes], GROUP), -1, dtype=np.int32)
    for node in range(nodes):
        for group in range(first[node], first[node + 1]):
            for slot in range(GROUP):
                near[group, slot] = node
    for row in range(len(links)):
        for end in range(2):
            node, other = links[row, end], links[row, 1 - end]
            if other < transit:
                degree[node] -= 1
                place = (first[node] + degree[node] // GROUP, degree[node] % GROUP)
                near[place], arcs[place] = other, 2 * row + end
    return Neighbours(transit, roots, first, near, arcs, _last_hops(nodes, transit, links, roots))


@njit(cache=True)
def _last_hops(nodes: int, transit: int, links: Ints, roots: Ints) -> Ints:
    lane_of = np.full(nodes, -1)
    same_root = np.full(len(roots), -1)
    for lane, root in enumerate(roots):
        if root >= transit:
            same_root[lane], lane_of[root] = lane_of[root], lane
    found = []
    for row in range(len(links)):
        for end in range(2):
            lane = lane_of[links[row, 1 - end]]
            while lane >= 0:
                found.append((lane, links[row, end], 2 * row + end))
                lane = same_root[lane]
    table = np.empty((len(found), 3), np.int64)
    for row, (lane, node, arc) in enumerate(found):
        table[row, 0], table[row, 1], table[row, 2] = lane, node, arc
    return table


@njit(cache=True)
def fill_distances(graph: Neighbours, lengths: Any, unreachable: float, distance: Any) -> None:
    """`lengths` has an entry for each arc. `unreachable` plus any of them must not overflow."""
    distance.fill(unreachable)
    for lane, root in enumerate(graph.roots):
        distance[root, lane] = 0
    # No path crosses a station, so one that is a root tells its neighbours directly.
    for lane, node, arc in graph.last_hops:
        distance[node, lane] = min(distance[node, lane], lengths[arc])
    cost = np.zeros(graph.arcs.shape, lengths.dtype)
    for group in range(len(cost)):
        for slot in range(GROUP):
            if graph.arcs[group, slot] >= 0:
                cost[group, slot] = lengths[graph.arcs[group, slot]]
    _settle(distance, graph.first, graph.near, cost, 0, graph.transit)
    _settle(distance, graph.first, graph.near, cost, graph.transit, len(distance))


@njit(cache=True, fastmath=_MATH)
def _settle(distance: Any, first: Ints, near: Ints, cost: Any, low: int, high: int) -> None:
    """Lower the rows of the nodes from `low` up to `high` until none changes."""
    # Numba widens sums of 32-bit numbers, and they vectorise only if they are cast back.
    lanes, narrow = distance.shape[1], distance.dtype.type
    due = np.ones(len(distance), dtype=np.bool_)
    changed, forwards = True, True
    while changed:
        changed = False
        for step in range(high - low):
            node = np.uint32(low + step if forwards else high - 1 - step)
            if not due[node]:
                continue
            lowered = False
            for group in range(first[node], first[node + 1]):
                a, b, c, d = near[group, 0], near[group, 1], near[group, 2], near[group, 3]
                wa, wb, wc, wd = cost[group, 0], cost[group, 1], cost[group, 2], cost[group, 3]
                for lane in range(lanes):
                    best = min(
                        min(narrow(distance[a, lane] + wa), narrow(distance[b, lane] + wb)),
                        min(narrow(distance[c, lane] + wc), narrow(distance[d, lane] + wd)),
                    )
                    lowered |= best < distance[node, lane]
                    distance[node, lane] = min(best, distance[node, lane])
            if lowered:
                changed = True
                for group in range(first[node], first[node + 1]):
                    for slot in range(GROUP):
                        due[near[group, slot]] = True
            due[node] = False
        forwards = not forwards


@njit(cache=True, fastmath=_MATH)
def _next_hops(graph: Neighbours, lengths: Floats, delay: Floats) -> Ints:
    """For each node and lane, a neighbour through which its delay is reached, or -1."""
    next_hop = np.full(delay.shape, -1, dtype=np.int32)
    first, near, arcs = graph.first, graph.near, graph.arcs
    for node in range(len(delay)):
        for group in range(first[node], first[node + 1]):
            for slot in range(GROUP):
                if arcs[group, slot] < 0:
                    break
                other, length = near[group, slot], lengths[arcs[group, slot]]
                for lane in range(delay.shape[1]):
                    via = delay[other, lane] + length
                    tight = (via == delay[node, lane]) & (via < np.inf)
                    next_hop[node, lane] = np.int32(other) if tight else next_hop[node, lane]
    for lane, node, arc in graph.last_hops:
        if delay[node, lane] == lengths[arc]:
            next_hop[node, lane] = graph.roots[lane]
    return next_hop
