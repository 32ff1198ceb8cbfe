"""The trained actor as a router of whole paths."""

from collections import Counter
from itertools import product
from pathlib import Path as File

import numpy as np
from numba import njit

from policies.routing.fl_a2c.networks import load_actor, outputs_in_order
from policies.routing.packets.features import PACKET, port_features
from policies.routing.packets.prices import Prices, settled_prices
from policies.routing.packets.view import View, build_view
from policies.routing.shortest import MAX_PATHS, least_delay_paths
from policies.routing.steady import Footprint, Steady
from skyslice.arrays import Floats, Ints
from skyslice.graph import Graph, Path
from skyslice.routes import Demands, Routing, WeightedPath

#: Load stands in for a queue, which is empty up to the first utilisation and all but full at the
#: second. It is never quite full, since a path must exist however busy the links are.
QUEUE_FROM, QUEUE_TO, FULLEST = 0.4, 0.8, 0.99
#: From the first utilisation on, a link's price rises by this much for a whole rate. Unlike a
#: queue it has no top, so that of two full links the less overloaded is the cheaper.
PRICE_SLOPE = 25.0
#: A wave's pairs walk in this many turns. All at once, they would all flee to the same idle link.
TURNS = 3


class FlA2c:
    """Walks the actor from source to destination, once for each eighth of a pair's traffic.

    Each walk sees the load of the waves and turns before it. A walk takes the actor's best port
    that leads somewhere new, so equal inputs give equal paths. `fallbacks` counts the pairs of
    which some walk stranded, and took the least-delay path instead.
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
        load, rate_bps = load_bps.ravel().astype(float), view.ports.rate_bps
        # If all the demand on the busiest link would queue nothing, every wave would be the same.
        is_idle = ((load + demands.rate_bps.sum()) / rate_bps <= QUEUE_FROM).all()
        waves, turns = (1, 1) if is_idle else (MAX_PATHS, TURNS)
        heaviest_first = np.flatnonzero(reachable)[
            np.argsort(-demands.rate_bps[reachable], kind="stable")
        ]
        chosen: list[Counter[Path]] = [Counter() for _ in tree]
        shortest: list[Path] = []
        gave_up: set[int] = set()
        for _, turn in product(range(waves), range(min(turns, len(heaviest_first)))):
            rows = heaviest_first[turn::turns]
            walks = self._walk(view, starts[rows], (load / rate_bps - QUEUE_FROM).clip(0))
            for place, row in enumerate(rows.tolist()):
                if not walks[place]:
                    shortest = shortest or least_delay_paths(graph, demands)
                    walks[place] = shortest[row]
                    gave_up.add(row)
                chosen[row][walks[place]] += 1
            taken = Footprint(graph, [[WeightedPath(path, 1 / waves)] for path in walks])
            load += taken.load(demands.rate_bps[rows], len(load))
        fresh = [[WeightedPath(path, n / waves) for path, n in each.items()] for each in chosen]
        return Routing(self._steady.settle(graph, demands, load_bps, fresh), len(gave_up))

    def _walk(self, view: View, starts: np.ndarray, excess: Floats) -> list[Path]:
        prices = settled_prices(view, PRICE_SLOPE * excess)
        fill = np.interp(excess, (0, QUEUE_TO - QUEUE_FROM), (0, FULLEST))[None].astype(np.float32)
        trails, lengths = _walks(self._actor, view, prices, starts, fill)
        return [
            tuple(nodes[:n]) for nodes, n in zip(trails.tolist(), lengths.tolist(), strict=True)
        ]


@njit(cache=True)
def _walks(
    actor: Floats, view: View, prices: Prices, packets: np.ndarray, fill: Floats
) -> tuple[Ints, Ints]:
    """Each packet's nodes, and their number, which is 0 if it strands."""
    ports, agent = view.ports, np.zeros(1, np.int64)
    trails = np.full((len(packets), view.max_hops + 1), -1)
    lengths = np.zeros(len(packets), np.int64)
    for row in range(len(packets)):
        packet, trail = packets[row], trails[row]
        trail[0], goal = packet["node"], ports.roots[packet["tree"]]
        tree, node, hops = packet["tree"], packet["node"], 0
        while node != goal and hops < view.max_hops:
            arc, best = ports.down[tree, node], -np.inf
            if arc < 0:
                features, is_open = port_features(view, prices, packets[row : row + 1], fill, 0)
                scores = outputs_in_order(actor, agent, agent, features, is_open)
                for port in range(scores.shape[1]):
                    way = ports.out[node, port]
                    if scores[0, port] > best and ports.head[way] not in trail:
                        arc, best = way, scores[0, port]
            if arc < 0:
                break
            packet["previous"], node, hops = node, ports.head[arc], hops + 1
            packet["node"], packet["hops"], trail[hops] = node, hops, node
        lengths[row] = hops + 1 if node == goal else 0
    return trails, lengths
