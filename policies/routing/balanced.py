"""Multipath traffic engineering."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np

from policies.routing.shortest import MAX_PATHS, least_delay_paths
from skyslice.arrays import Floats
from skyslice.graph import Graph, Path
from skyslice.routes import Demands, Routing, WeightedPath


class Balanced:
    """Places each demand an eighth at a time, on links that cost more as they fill."""

    def route(self, graph: Graph, demands: Demands, load_bps: Floats) -> Routing:
        load = load_bps.astype(float)
        placed: list[Counter[Path]] = [Counter() for _ in demands.sources]
        for _ in range(MAX_PATHS):
            full = np.clip(load.max(axis=1) / graph.rate_bps - 0.3, 0, 2)
            priced = replace(graph, delay_s=graph.delay_s * np.exp(20 * full))
            for index, path in enumerate(least_delay_paths(priced, demands)):
                placed[index][path] += 1
                for hop in pairwise(path):
                    load[graph.link_index[hop]] += demands.rate_bps[index] / MAX_PATHS
        return Routing(
            [[WeightedPath(p, n / MAX_PATHS) for p, n in each.items() if p] for each in placed]
        )
