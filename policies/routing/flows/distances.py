"""Distances to many roots at once, for lengths that change at every step of a solve.

Bellman-Ford sweeps relax an arc for all roots in a few vector instructions, which on a
constellation's grid is many times faster than a Dijkstra pass for each. Lengths are whole
numbers, so that a path can be read back exactly.
"""

import numpy as np
from numba import njit

from policies.routing.ports import Ports
from skyslice.arrays import Floats, Ints

UNREACHABLE = 2**30
LANES = 32


def whole_lengths(lengths: Floats) -> Ints:
    """Positive integers in nearly the same proportions, that no path can overflow."""
    return (lengths * (UNREACHABLE / 2 / (lengths.sum() or 1))).astype(np.int32) + np.int32(1)


def distance_table(ports: Ports) -> Ints:
    """Room for `fill_distances`: (nodes, roots), with the roots padded to whole vectors."""
    return np.empty((len(ports.out), -(-len(ports.roots) // LANES) * LANES), np.int32)


@njit(cache=True, inline="always")
def _relax(distance: Ints, node: int, via: int, length: int) -> bool:
    gained = np.int32(0)
    here, there = np.uint64(node), np.uint64(via)
    for lane in range(np.uint64(distance.shape[1])):
        old = distance[here, lane]
        new = min(old, np.int32(distance[there, lane] + length))
        distance[here, lane] = new
        gained = np.int32(gained | np.int32(old ^ new))
    return bool(gained != 0)


@njit(cache=True)
def fill_distances(ports: Ports, length: Ints, distance: Ints) -> None:
    out, head, transit = ports.out, ports.head, ports.transit
    distance.fill(UNREACHABLE)
    changed = np.zeros(len(out), np.bool_)
    for tree, root in enumerate(ports.roots):
        distance[root, tree] = 0
        changed[root] = True
        for arc in out[root]:
            if arc >= 0 and root >= transit:
                distance[head[arc], tree] = length[arc ^ 1]
                changed[head[arc]] = True
    busy, upward = True, True
    while busy:
        busy, upward = False, not upward
        for step in range(transit):
            via = step if upward else transit - 1 - step
            if changed[via]:
                changed[via] = False
                for port in range(out.shape[1]):
                    arc = out[via, port]
                    if arc < 0:
                        break
                    if _relax(distance, head[arc], via, length[arc ^ 1]):
                        changed[head[arc]] = busy = True
    for station in range(transit, len(out)):
        for arc in out[station]:
            if arc >= 0:
                _relax(distance, station, head[arc], length[arc])
