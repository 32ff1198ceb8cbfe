"""The network at one moment, as policies see it."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np

from skyslice.arrays import Bools, Floats, Ints
from skyslice.geometry.nodes import Node, Roles

Path = tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes below `satellites` pass packets on, gateways among them. The rest are stations.

    Row `i` of `links` joins two nodes in both directions. Arrays about traffic have shape
    (links, 2): column 0 is from `links[i, 0]` to `links[i, 1]`, and column 1 the way back.
    """

    nodes: int
    satellites: int
    links: Ints
    delay_s: Floats
    rate_bps: Floats
    #: Whether a path may pass through a station.
    relays: bool = False

    @cached_property
    def roles(self) -> Roles:
        return Roles(self.satellites, self.nodes - self.satellites)

    @property
    def transit(self) -> int:
        """Paths may pass through the nodes below this one."""
        return self.nodes if self.relays else self.satellites

    @property
    def is_ground_link(self) -> Bools:
        return self.roles.is_ground_link(self.links)

    @cached_property
    def link_index(self) -> dict[tuple[int, int], tuple[int, int]]:
        """From (node, next node) to the link's row and the direction's column."""
        return _index_of(self.links.astype(np.int64).tobytes())

    def keep(self, rows: Bools) -> "Graph":
        """The same nodes with only some of the links."""
        links, delay_s, rate_bps = self.links[rows], self.delay_s[rows], self.rate_bps[rows]
        return Graph(self.nodes, self.satellites, links, delay_s, rate_bps, self.relays)

    def path_delay_s(self, path: Path) -> float:
        rows = [self.link_index[hop][0] for hop in pairwise(path)]
        return float(np.sum(self.delay_s[rows]))


@lru_cache(maxsize=2)
def _index_of(links: bytes) -> dict[tuple[int, int], tuple[int, int]]:
    """One second's graph usually has the links of the last."""
    pairs = np.frombuffer(links, np.int64).reshape(-1, 2).tolist()
    index = {(a, b): (row, 0) for row, (a, b) in enumerate(pairs)}
    return index | {(b, a): (row, 1) for row, (a, b) in enumerate(pairs)}
