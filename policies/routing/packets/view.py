"""The topology as every node can work it out from the orbits."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from policies.routing.ports import Ports, build_ports
from policies.routing.repeatable import with_rounded_delays
from skyslice.arrays import Floats, Ints
from skyslice.graph import Graph
from skyslice.paths import shortest_trees

#: Decisions are batched in slots of this length.
SLOT_S = 1e-3


class View(NamedTuple):
    ports: Ports
    #: (roots, nodes): the least delay to a root, and the fewest hops, a last downlink not counted.
    delay_to_go_s: Floats
    hops_to_go: Floats
    #: The mean delay of a link between satellites: the unit of a detour.
    unit_s: float
    max_hops: int


def build_view(graph: Graph, roots: Ints, max_hops: int | None = None) -> View:
    """By default a packet may take the paper's 30 hops, or twice the longest way if more."""
    graph = with_rounded_delays(graph)
    ports = build_ports(graph, roots)
    counted = replace(graph, delay_s=np.ones(len(graph.links)))
    hops = shortest_trees(counted, roots, often=True).delay_s
    max_hops = max_hops or max(30, 2 * int(hops.max(initial=0, where=np.isfinite(hops))))
    lasers = graph.delay_s[~graph.is_ground_link]
    return View(
        ports,
        np.ascontiguousarray(shortest_trees(graph, roots, often=True).delay_s, float),
        np.ascontiguousarray(hops - (roots >= ports.transit)[:, None], float),
        float(lasers.mean()) if lasers.any() else SLOT_S,
        max_hops,
    )
