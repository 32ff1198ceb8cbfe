"""The trained actor as a router of whole paths."""

from pathlib import Path as File

import numpy as np

from policies.routing.fl_a2c.networks import load_actor, outputs
from policies.routing.packets.features import PACKET, View, build_view, port_features
from policies.routing.shortest import MAX_PATHS, least_delay_paths
from policies.routing.steady import Footprint, Steady
from skyslice.arrays import Floats
from skyslice.graph import Graph, Path
from skyslice.routes import Demands, Routing, WeightedPath

#: Load stands in for a queue, which is empty up to the first utilisation and all but full at the
#: second. It is never quite full, since a path must exist however busy the links are.
QUEUE_FROM, QUEUE_TO, FULLEST = 0.4, 0.8, 0.99


class FlA2c:
    """Walks the actor from source to destination, once for each eighth of a pair's traffic.

    Each wave of walks sees the load of the waves before it. A walk takes the actor's best port,
    so equal inputs give equal paths. `fallbacks` counts the pairs of which some walk looped or
    stranded, and took the least-delay path instead.
    """

    def __init__(self, weights: File | None = None) -> None:
        self._actor = load_actor(weights)
        self._steady = Steady()

    def route(self, graph: Graph, demands: Demands, load_bps: Floats) -> Routing:
        roots, tree = np.unique(demands.destinations, return_inverse=True)
        view = build_view(graph, roots)
        starts = np.zeros(len(tree), PACKET)
        starts["node"], starts["tree"], starts["previous"] = demands.sources, tree, -1
        reachable = np.isfinite(view.hops_to_go[tree, demands.sources])
        load, seen = load_bps.ravel().astype(float), None
        #: Each distinct wave's walks, and how many waves in a row took them.
        waves: list[list[Path]] = []
        repeats: list[int] = []
        shortest: list[Path] = []
        gave_up: set[int] = set()
        for _ in range(MAX_PATHS):
            queue = np.interp(load / view.ports.rate_bps, (QUEUE_FROM, QUEUE_TO), (0, FULLEST))
            if seen is None or not np.array_equal(queue, seen):
                seen, walks = queue, self._walk(view, starts, queue)
                for index in np.flatnonzero(reachable).tolist():
                    if not walks[index]:
                        shortest = shortest or least_delay_paths(graph, demands)
                        walks[index] = shortest[index]
                        gave_up.add(index)
                # If all the demand on the busiest link would queue nothing, every wave is the same.
                if (
                    (load + demands.rate_bps.sum()) / view.ports.rate_bps <= QUEUE_FROM
                ).all() and not waves:
                    waves, repeats = [walks], [MAX_PATHS]
                    break
                wave = [[WeightedPath(path, 1 / MAX_PATHS)] for path in walks]
                added = Footprint(graph, wave).load(demands.rate_bps, len(load))
                waves.append(walks)
                repeats.append(0)
            load += added
            repeats[-1] += 1
        chosen: list[dict[Path, int]] = [{} for _ in tree]
        for walks, count in zip(waves, repeats, strict=True):
            for counts, path in zip(chosen, walks, strict=True):
                counts[path] = counts.get(path, 0) + count
        fresh = [[WeightedPath(p, n / MAX_PATHS) for p, n in each.items() if p] for each in chosen]
        return Routing(self._steady.settle(graph, demands, load_bps, fresh), len(gave_up))

    def _walk(self, view: View, starts: np.ndarray, queue: Floats) -> list[Path]:
        """Every pair's walk, all in step. One that loops or strands is empty."""
        ports, fill = view.ports, queue[None].astype(np.float32)
        goal = ports.roots[starts["tree"]]
        trail = np.full((len(starts), view.max_hops + 1), -1)
        trail[:, 0] = starts["node"]
        walking, packets = np.arange(len(starts)), starts
        alive = np.isfinite(view.hops_to_go[starts["tree"], starts["node"]])
        for hop in range(1, view.max_hops + 1):
            alive &= packets["node"] != goal[walking]
            walking, packets = walking[alive], packets[alive]
            if not len(walking):
                break
            features, is_open = port_features(view, packets, fill, 0)
            port = outputs(self._actor, np.zeros(len(walking), int), features, is_open).argmax(1)
            down = ports.down[packets["tree"], packets["node"]]
            there = ports.head[np.where(down >= 0, down, ports.out[packets["node"], port])]
            alive = (down >= 0) | is_open.any(axis=1)
            alive &= (trail[walking, :hop] != there[:, None]).all(axis=1)
            trail[walking[alive], hop] = there[alive]
            packets["previous"] = packets["node"]
            packets["node"], packets["hops"] = there, hop
        return [
            tuple(nodes[: nodes.index(end) + 1]) if end in nodes else ()
            for nodes, end in zip(trail.tolist(), goal.tolist(), strict=True)
        ]
