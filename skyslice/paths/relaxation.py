"""Least delays to many roots at once, with one root in each lane of the processor's vectors.

Dijkstra's algorithm spends its time on a heap, once for each root. Here each node holds a row of
delays, one for each root, and lowers the whole row from its neighbours' rows until none changes.
It sweeps to and fro by node number. Satellites are numbered plane by plane, so that takes about
six visits a node; any other numbering gives the same delays, in more sweeps.
"""

import numpy as np
from numba import njit

from skyslice.arrays import Floats, Ints

#: Neighbours are taken four at a time, as a satellite has four lasers.
GROUP = 4
#: Rows are padded to a multiple of this, so that no vector loop has a slow tail.
LANES = 8
#: Without NaN and signed zero, a minimum is one instruction. Sums stay exact.
_MATH = {"nnan", "nsz"}


@njit(cache=True)
def relax(
    nodes: int, transit: int, links: Ints, weights: Floats, roots: Ints
) -> tuple[Floats, Ints]:
    """Delays and next hops, shape (nodes, roots). Paths cross only nodes below `transit`.

    Every weight must be large enough to change a delay that it is added to.
    """
    first, near, cost = _neighbours(nodes, transit, links, weights)
    lanes = -(-len(roots) // LANES) * LANES
    delay = np.full((nodes, lanes), np.inf)
    for lane, root in enumerate(roots):
        delay[root, lane] = 0
    # No path crosses a station, so one that is a root tells its neighbours directly.
    last_hops = _last_hops(nodes, transit, links, roots)
    for lane, node, row in last_hops:
        delay[node, lane] = min(delay[node, lane], weights[row])
    _settle(delay, first, near, cost, 0, transit)
    _settle(delay, first, near, cost, transit, nodes)
    next_hop = _next_hops(delay, first, near, cost)
    for lane, node, row in last_hops:
        if delay[node, lane] == weights[row]:
            next_hop[node, lane] = roots[lane]
    return delay[:, : len(roots)], next_hop[:, : len(roots)]


@njit(cache=True)
def _last_hops(nodes: int, transit: int, links: Ints, roots: Ints) -> list[tuple[int, int, int]]:
    """The lane, the far node and the link's row, for each link of a root that is not transit."""
    lane_of = np.full(nodes, -1)
    same_root = np.full(len(roots), -1)
    for lane, root in enumerate(roots):
        if root >= transit:
            same_root[lane], lane_of[root] = lane_of[root], lane
    found = []
    for row in range(len(links)):
        for end in range(2):
            lane = lane_of[links[row, end]]
            while lane >= 0:
                found.append((lane, links[row, 1 - end], row))
                lane = same_root[lane]
    return found


@njit(cache=True)
def _neighbours(
    nodes: int, transit: int, links: Ints, weights: Floats
) -> tuple[Ints, Ints, Floats]:
    """Each node's first group, and the groups' transit nodes and weights, padded with infinity."""
    degree = np.zeros(nodes, dtype=np.int64)
    for row in range(len(links)):
        for end in range(2):
            degree[links[row, end]] += links[row, 1 - end] < transit
    first = np.zeros(nodes + 1, dtype=np.int64)
    for node in range(nodes):
        first[node + 1] = first[node] + (degree[node] + GROUP - 1) // GROUP
    near = np.zeros((first[nodes], GROUP), dtype=np.uint32)
    cost = np.full((first[nodes], GROUP), np.inf)
    for row in range(len(links)):
        for end in range(2):
            node, other = links[row, end], links[row, 1 - end]
            if other < transit:
                degree[node] -= 1
                place = (first[node] + degree[node] // GROUP, degree[node] % GROUP)
                near[place], cost[place] = other, weights[row]
    return first, near, cost


@njit(cache=True, fastmath=_MATH)
def _settle(delay: Floats, first: Ints, near: Ints, cost: Floats, low: int, high: int) -> None:
    """Lower the rows of the nodes from `low` up to `high` until none changes."""
    lanes = delay.shape[1]
    due = np.ones(len(delay), dtype=np.bool_)
    changed, forwards = True, True
    while changed:
        changed = False
        for step in range(high - low):
            node = np.uint32(low + step if forwards else high - 1 - step)
            if not due[node]:
                continue
            due[node] = lowered = False
            for group in range(first[node], first[node + 1]):
                a, b, c, d = near[group, 0], near[group, 1], near[group, 2], near[group, 3]
                wa, wb, wc, wd = cost[group, 0], cost[group, 1], cost[group, 2], cost[group, 3]
                for lane in range(lanes):
                    best = min(
                        min(delay[a, lane] + wa, delay[b, lane] + wb),
                        min(delay[c, lane] + wc, delay[d, lane] + wd),
                    )
                    lowered |= best < delay[node, lane]
                    delay[node, lane] = min(best, delay[node, lane])
            if lowered:
                changed = True
                for group in range(first[node], first[node + 1]):
                    for slot in range(GROUP):
                        due[near[group, slot]] = True
        forwards = not forwards


@njit(cache=True, fastmath=_MATH)
def _next_hops(delay: Floats, first: Ints, near: Ints, cost: Floats) -> Ints:
    """For each node and lane, a neighbour through which its delay is reached, or -1."""
    next_hop = np.full(delay.shape, -1, dtype=np.int32)
    for node in range(len(delay)):
        for group in range(first[node], first[node + 1]):
            for slot in range(GROUP):
                other, weight = near[group, slot], cost[group, slot]
                for lane in range(delay.shape[1]):
                    via = delay[other, lane] + weight
                    tight = (via == delay[node, lane]) & (via < np.inf)
                    next_hop[node, lane] = np.int32(other) if tight else next_hop[node, lane]
    return next_hop
