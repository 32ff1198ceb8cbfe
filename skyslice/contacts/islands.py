"""Which islands each station needs a link to, so that every two stations share one.

An island is a group of satellites that lasers join. Two shells are two islands, and a half-built
shell may be several. A path stays on one island, so both of its stations need a link to it.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from skyslice.arrays import Bools, Ints


def find_islands(satellites: int, lasers: Ints) -> Ints:
    """Each satellite's island. They are numbered from the largest."""
    matrix = coo_array((np.ones(len(lasers)), tuple(lasers.T)), shape=(satellites, satellites))
    labels = connected_components(matrix, directed=False)[1]
    by_size = np.argsort(-np.bincount(labels), kind="stable")
    return np.argsort(by_size)[labels]


def needed_islands(in_sight: Bools, links: int) -> Bools:
    """At most `links` islands for each station, shape (stations, islands).

    `in_sight` has shape (moments, stations, islands). This is the greedy set cover: the island
    that joins the most pairs at the most moments is taken first, and the largest of equals.
    """
    _, stations, islands = in_sight.shape
    needed = np.zeros((stations, islands), bool)
    shared = np.flatnonzero((in_sight.sum(axis=1) > 1).any(axis=0))
    # Counts are whole numbers, which single precision holds exactly and multiplies fastest.
    sees = in_sight[:, :, shared].astype(np.float32)
    apart = np.repeat(1 - np.eye(stations, dtype=np.float32)[None], len(sees), axis=0)
    while len(shared):
        can_link = sees * (needed[:, shared] | (needed.sum(axis=1, keepdims=True) < links))
        pairs_joined = (can_link * (apart @ can_link)).sum(axis=0, dtype=np.int64)
        best = pairs_joined.sum(axis=0).argmax()
        if not (gains := pairs_joined[:, best] > 0).any():
            break
        needed[gains, shared[best]] = True
        linked = sees[:, :, best] * needed[:, shared[best]]
        apart *= 1 - linked[:, :, None] * linked[:, None, :]
    return needed
