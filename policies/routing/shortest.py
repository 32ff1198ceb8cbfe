"""Routers that look at the topology and not at the load."""

from dataclasses import replace

import numpy as np

from policies.routing.repeatable import rounded, with_rounded_delays
from skyslice.arrays import Floats
from skyslice.geometry.nodes import Role
from skyslice.graph import Graph, Path
from skyslice.paths import shortest_trees
from skyslice.routes import Demands, Routing, WeightedPath

#: The most paths that a pair is given.
MAX_PATHS = 8


def least_delay_paths(graph: Graph, demands: Demands) -> list[Path]:
    """One path for each demand, empty where there is no way."""
    return _shortest_paths(with_rounded_delays(graph), demands)


def _shortest_paths(graph: Graph, demands: Demands) -> list[Path]:
    roots, tree = np.unique(demands.destinations, return_inverse=True)
    trees = shortest_trees(graph, roots)
    return list(map(trees.path, tree.tolist(), demands.sources.tolist()))


def _unsplit(paths: list[Path]) -> Routing:
    return Routing([[WeightedPath(path, 1.0)] if path else [] for path in paths])


class MinDelay:
    """The path of least propagation delay."""

    def route(self, graph: Graph, demands: Demands, load_bps: Floats) -> Routing:
        return _unsplit(least_delay_paths(graph, demands))


class MinHop:
    """The path of fewest hops; among several, that of least delay."""

    def route(self, graph: Graph, demands: Demands, load_bps: Floats) -> Routing:
        delay_s = rounded(graph.delay_s)
        lengths = delay_s + delay_s.sum() + 1
        return _unsplit(_shortest_paths(replace(graph, delay_s=lengths), demands))


class Ecmp:
    """Every node deals a pair's eight shares evenly over its next hops on fewest-hop paths."""

    def route(self, graph: Graph, demands: Demands, load_bps: Floats) -> Routing:
        roots, tree = np.unique(demands.destinations, return_inverse=True)
        hops = shortest_trees(replace(graph, delay_s=np.ones(len(graph.links))), roots).delay_s
        # A station that relays nothing is nobody's next hop, unless it is the destination.
        onward = hops.copy()
        if not graph.relays:
            stations = onward[:, graph.roles.span(Role.STATION)]
            stations[stations > 0] = np.inf
        neighbours: list[list[int]] = [[] for _ in range(graph.nodes)]
        for a, b in sorted(graph.link_index):
            neighbours[a].append(b)
        to_go, paths = onward.tolist(), []
        for row, source in zip(tree.tolist(), demands.sources.tolist(), strict=True):
            length = hops[row, source]
            shares = [((source,), MAX_PATHS)] if np.isfinite(length) else []
            for left in reversed(range(int(length) if shares else 0)):
                shares = [
                    dealt
                    for path, count in shares
                    for dealt in _deal(
                        path, count, [n for n in neighbours[path[-1]] if to_go[row][n] == left]
                    )
                ]
            paths.append([WeightedPath(path, count / MAX_PATHS) for path, count in shares])
        return Routing(paths)


def _deal(path: Path, count: int, choices: list[int]) -> list[tuple[Path, int]]:
    """Extend a path that holds `count` shares. A hash picks who gets the odd ones."""
    first, ways = hash(path), len(choices)
    return [
        ((*path, choices[(first + turn) % ways]), len(range(turn, count, ways)))
        for turn in range(min(count, ways))
    ]
