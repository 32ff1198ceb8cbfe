"""Makes routes to and from a PoP go straight down to a gateway where they can."""

from dataclasses import replace

import numpy as np

from skyslice.geometry.nodes import LinkKind, StationIndex
from skyslice.graph import Graph
from skyslice.network import Network

#: More than the longest fibre takes.
_PENALTY_S = 0.2


def preferring_bent_pipes(network: Network, graph: Graph, station: StationIndex) -> Graph:
    """The graph with weights for delays, for the routes of a station or of a PoP.

    A satellite that serves one of the PoP's stations, and has a feeder link that leads to that
    PoP, uses its lasers only for want of another way.
    """
    if not network.pop_of:
        return graph
    roles, (a, b) = network.roles, graph.links.T
    pop = network.pop_of[station] if station < roles.cells else station
    gateways = a[b == roles.station_node(pop)]
    cells = roles.station_node(np.flatnonzero(np.equal(network.pop_of, pop)))
    bent = np.intersect1d(a[np.isin(b, gateways)], a[np.isin(b, cells)])
    is_shunned = (roles.link_kinds(graph.links) == LinkKind.ISL) & np.isin(graph.links, bent).any(
        axis=1
    )
    return replace(graph, delay_s=graph.delay_s + _PENALTY_S * is_shunned)
