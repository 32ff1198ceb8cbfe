"""What a routing policy is given, and what it returns."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from skyslice.arrays import Floats, Ints
from skyslice.graph import Graph, Path


@dataclass(frozen=True, eq=False)
class Demands:
    """Traffic to route: an entry for each ordered pair of nodes that may send. A rate may be 0."""

    sources: Ints
    destinations: Ints
    rate_bps: Floats


class WeightedPath(NamedTuple):
    nodes: Path
    #: The share of the pair's traffic. A pair's shares add up to 1.
    weight: float


@dataclass(frozen=True)
class Routing:
    #: For each demand, its paths from source to destination; none if there is no way.
    paths: list[list[WeightedPath]]
    #: How many times the policy gave up and took the shortest path.
    fallbacks: int = 0


class Router(Protocol):
    def route(self, graph: Graph, demands: Demands, load_bps: Floats) -> Routing:
        """Choose paths. `load_bps`, shape (links, 2), is other traffic already on each link."""
        ...
