"""Groups satellites into clusters of 6 to 8 around heads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path

from skyslice.arrays import Floats, Ints
from skyslice.graph import Graph

MAX_HOPS = 3
SMALLEST, LARGEST = 6, 8


class Cluster(NamedTuple):
    head: int
    #: The head included.
    members: Ints
    #: From each member to the head.
    hops: Ints


def form_clusters(graphs: Sequence[Graph]) -> list[Cluster]:
    """Cluster by the links between satellites in these snapshots of one constellation.

    The paper's greedy pass leaves scraps between its clusters. So the heads of its largest
    clusters are kept, members are dealt to them anew by an optimal assignment with room for 6 to
    8, and each head moves to its cluster's centre, until nothing changes.
    """
    hops, degree = _hops_and_degrees(graphs)
    size = len(hops)
    cost = hops**2 + size * MAX_HOPS**2 * (hops > MAX_HOPS)
    count = max(round(2 * size / (SMALLEST + LARGEST)), -(-size // LARGEST))
    heads = _greedy_heads(hops, degree)[:count]
    for _ in range(20):
        groups = _assign(cost, heads)
        before, heads = heads, [_centre(cost, degree, group) for group in groups]
        if heads == before:
            break
    return [
        Cluster(head, group, hops[head, group].astype(int))
        for head, group in zip(heads, groups, strict=True)
    ]


def whole_shell(graphs: Sequence[Graph]) -> Cluster:
    """Every satellite, around the most central one."""
    hops, degree = _hops_and_degrees(graphs)
    members = np.arange(len(hops))
    head = _centre(hops, degree, members)
    return Cluster(head, members, hops[head].astype(int))


def _hops_and_degrees(graphs: Sequence[Graph]) -> tuple[Floats, Floats]:
    size = graphs[0].satellites
    links = np.concatenate([graph.links[graph.links.max(axis=1) < size] for graph in graphs])
    degree = np.bincount(links.ravel(), minlength=size) / len(graphs)
    adjacent = coo_array((np.ones(len(links)), tuple(links.T)), (size, size)).tocsr()
    return np.minimum(size, shortest_path(adjacent, directed=False, unweighted=True)), degree


def _greedy_heads(hops: Floats, degree: Floats) -> list[int]:
    """The free satellite of highest mean degree takes the nearest free ones. Largest first."""
    free, found = np.ones(len(hops), bool), []
    for head in np.argsort(-degree, kind="stable").tolist():
        if free[head]:
            near = np.flatnonzero(free & (hops[head] <= MAX_HOPS))
            members = near[np.argsort(hops[head, near], kind="stable")[: SMALLEST + 1]]
            free[members] = False
            found.append((-len(members), head))
    return [head for _, head in sorted(found)]


def _assign(cost: Floats, heads: list[int]) -> list[Ints]:
    seats = np.repeat(cost[heads], LARGEST, axis=0)
    place = np.tile(np.arange(LARGEST), len(heads))
    # Every cluster's first seats are filled before any of its spare ones.
    seats += 4 * cost.max() * ((place > 0).astype(int) + (place >= SMALLEST))[:, None]
    seat, satellite = linear_sum_assignment(seats)
    return [np.sort(satellite[seat // LARGEST == index]) for index in range(len(heads))]


def _centre(cost: Floats, degree: Floats, group: Ints) -> int:
    return int(group[np.lexsort((-degree[group], cost[np.ix_(group, group)].sum(axis=1)))[0]])
