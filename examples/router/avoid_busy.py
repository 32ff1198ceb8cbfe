"""A router: least delay, where a link counts as longer the busier it is."""

from dataclasses import replace

from policies.routing.shortest import least_delay_paths
from skyslice.arrays import Floats
from skyslice.graph import Graph
from skyslice.routes import Demands, Routing, WeightedPath


class AvoidBusy:
    def route(self, graph: Graph, demands: Demands, load_bps: Floats) -> Routing:
        """`load_bps` is other slices' traffic on each link, in both directions."""
        busy = load_bps.max(axis=1) / graph.rate_bps
        lengths = replace(graph, delay_s=graph.delay_s * (1 + 20 * busy))
        paths = least_delay_paths(lengths, demands)
        return Routing([[WeightedPath(path, 1.0)] if path else [] for path in paths])
