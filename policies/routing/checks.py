"""What a routing must satisfy before it is installed."""

import math
from collections.abc import Sequence
from itertools import pairwise
from numbers import Integral, Real

from skyslice.errors import InputError
from skyslice.graph import Graph
from skyslice.routes import Demands, Routing, WeightedPath


class RoutingError(InputError):
    """A router's answer cannot be installed."""


def check_routing(graph: Graph, demands: Demands, routing: Routing) -> None:
    """Raise `RoutingError` at the first fault. A demand may be left without paths."""
    if not isinstance(routing, Routing):
        raise RoutingError(f"route must return a Routing, not {type(routing).__name__}")
    if not isinstance(routing.fallbacks, Integral) or routing.fallbacks < 0:
        raise RoutingError(f"fallbacks must be a count, not {routing.fallbacks!r:.60}")
    count = len(demands.sources)
    if not isinstance(routing.paths, Sequence) or len(routing.paths) != count:
        raise RoutingError(f"paths must hold one list for each of the {count} demands")
    ends = zip(demands.sources.tolist(), demands.destinations.tolist(), strict=True)
    for index, (pair, paths) in enumerate(zip(ends, routing.paths, strict=True)):
        if fault := _demand_fault(graph, pair, paths):
            raise RoutingError(f"demand {index}, from node {pair[0]} to node {pair[1]}: {fault}")


def _demand_fault(graph: Graph, pair: tuple[int, int], paths: list[WeightedPath]) -> str | None:
    if not isinstance(paths, Sequence) or not all(isinstance(p, WeightedPath) for p in paths):
        return f"its paths must be a list of WeightedPath, not {paths!r:.60}"
    for nodes, weight in paths:
        if not isinstance(nodes, tuple) or not all(
            issubclass(kind, Integral) for kind in set(map(type, nodes))
        ):
            return f"a path must be a tuple of node numbers, not {nodes!r:.60}"
        if fault := _path_fault(graph, pair, nodes):
            return f"path {tuple(map(int, nodes))} {fault}"
        if not isinstance(weight, Real) or not 0 < float(weight) <= 1 + 1e-6:
            return f"a weight must be above 0 and at most 1, not {weight!r:.60}"
    total = sum(path.weight for path in paths)
    if paths and not math.isclose(total, 1, abs_tol=1e-6):
        return f"its weights add up to {total:.7g}; make them add up to 1"
    return None


def _path_fault(graph: Graph, pair: tuple[int, int], nodes: tuple[int, ...]) -> str | None:
    if not nodes or (nodes[0], nodes[-1]) != pair:
        return "must start at the source and end at the destination"
    if len(set(nodes)) < len(nodes):
        return f"loops through node {max(nodes, key=nodes.count)}"
    for a, b in pairwise(nodes):
        if (a, b) not in graph.link_index:
            return f"uses a dead link: the graph has none from {a} to {b}"
    if not graph.relays and (crossed := [n for n in nodes[1:-1] if graph.roles.is_station(n)]):
        return f"crosses station {crossed[0]}, which only ground.relays allows"
    return None
