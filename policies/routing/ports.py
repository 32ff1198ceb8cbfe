"""A graph as tables of directed arcs, for compiled code.

Arc `2 * row + column` is that direction of that link, so `load_bps.ravel()` is indexed by arc,
and `arc ^ 1` is the way back.
"""

from typing import NamedTuple

import numpy as np

from policies.routing.repeatable import rounded
from skyslice.arrays import Floats, Ints
from skyslice.graph import Graph


class Ports(NamedTuple):
    #: Nodes below this pass traffic on; the rest only send and receive.
    transit: int
    #: For each arc, the node that it enters, its delay and its rate.
    head: Ints
    delay_s: Floats
    rate_bps: Floats
    #: (nodes, ports): each node's arcs into transit nodes, padded with -1.
    out: Ints
    #: The destinations. Other tables name a destination by its place here, its `tree`.
    roots: Ints
    #: (roots, nodes): the arc from a node straight down to a root that is not transit, or -1.
    down: Ints


def build_ports(graph: Graph, roots: Ints) -> Ports:
    """`roots` must be distinct."""
    transit = graph.transit
    tail = graph.links.ravel()
    head = graph.links[:, ::-1].astype(np.int32).ravel()
    arcs = np.flatnonzero(head < transit)
    arcs = arcs[np.lexsort((head[arcs], tail[arcs]))]
    port = np.arange(len(arcs)) - np.searchsorted(tail[arcs], tail[arcs])
    out = np.full((graph.nodes, port.max(initial=0) + 1), -1, np.int32)
    out[tail[arcs], port] = arcs
    tree = np.full(graph.nodes, -1)
    tree[roots] = np.arange(len(roots))
    last = np.flatnonzero((head >= transit) & (tree[head] >= 0))
    down = np.full((len(roots), graph.nodes), -1, np.int32)
    down[tree[head[last]], tail[last]] = last
    delay_s = np.repeat(rounded(graph.delay_s), 2)
    rate_bps = np.repeat(graph.rate_bps, 2).astype(float)
    return Ports(int(transit), head, delay_s, rate_bps, out, roots.astype(np.int64), down)
