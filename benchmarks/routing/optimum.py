"""Maximum concurrent flow as a linear programme, and the load of a routing, both from scratch."""

from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from skyslice.graph import Graph
from skyslice.routes import Demands, Routing


def concurrent_flow_lp(graph: Graph, demands: Demands, method: str = "highs") -> float:
    """The largest multiple of the demands that fits, for stations of one unlimited link each.

    The programme is the compact one: stations are folded into their satellites, and there is one
    commodity for each destination satellite, not for each pair.
    """
    ground = graph.is_ground_link
    home = np.arange(graph.nodes)
    home[graph.links[ground, 1]] = graph.links[ground, 0]
    size, lasers = graph.satellites, graph.links[~ground]
    traffic = np.zeros((size, size))
    np.add.at(traffic, (home[demands.destinations], home[demands.sources]), demands.rate_bps)
    traffic[np.diag_indices(size)] -= traffic.sum(axis=1)
    supply = traffic[traffic.any(axis=1)]
    unit, top = np.abs(supply).max(), graph.rate_bps[~ground].max()
    arcs = np.arange(2 * len(lasers))
    ends = np.r_[lasers.ravel(), lasers[:, ::-1].ravel()]
    incidence = sparse.coo_array(
        (np.repeat([1.0, -1.0], len(arcs)), (ends, np.r_[arcs, arcs])), (size, len(arcs))
    )
    balance = sparse.kron(sparse.eye_array(len(supply)), incidence)
    sharing = sparse.kron(np.ones((1, len(supply))), sparse.eye_array(len(arcs)))
    result = linprog(
        np.r_[np.zeros(sharing.shape[1]), -1],
        A_ub=sparse.hstack([sharing, np.zeros((len(arcs), 1))]),
        b_ub=np.repeat(graph.rate_bps[~ground], 2) / top,
        A_eq=sparse.hstack([balance, -supply.reshape(-1, 1) / unit]),
        b_eq=np.zeros(supply.size),
        method=method,
    )
    if not result.success:
        raise RuntimeError(f"HiGHS failed: {result.message}")
    return float(result.x[-1] * top / unit)


def peak_and_delay(graph: Graph, demands: Demands, routing: Routing) -> tuple[float, float]:
    """The busiest link's utilisation, and a bit's mean propagation delay in seconds."""
    arc = {hop: 2 * row + column for hop, (row, column) in graph.link_index.items()}
    load = [0.0] * len(arc)
    for rate, paths in zip(demands.rate_bps.tolist(), routing.paths, strict=True):
        for nodes, weight in paths:
            for hop in pairwise(nodes):
                load[arc[hop]] += rate * weight
    load_bps = np.reshape(load, (-1, 2))
    delay_s = load_bps.sum(axis=1) @ graph.delay_s / demands.rate_bps.sum()
    return float((load_bps.max(axis=1) / graph.rate_bps).max()), float(delay_s)
