"""The network that chains are placed on: its hosts, its links and the ways between them."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numba import njit

from skyslice.arrays import Floats, Ints
from skyslice.graph import Graph
from skyslice.paths import shortest_trees


class Substrate:
    """Traffic takes the least-delay path between stops. A link out of a source is fronthaul."""

    def __init__(
        self,
        graph: Graph,
        names: Sequence[str],
        cpu_hz: Mapping[int, float],
        ends: Iterable[int],
        duplex: bool = True,
    ) -> None:
        """`cpu_hz` has the nodes that may run functions; `ends` those where chains start or end.

        A `duplex` link has its rate in each direction; otherwise the two directions share it.
        """
        self.graph, self.names = graph, names
        self.hosts = np.array(list(cpu_hz), dtype=np.int64)
        self.cpu_hz: Floats = np.array(list(cpu_hz.values()), dtype=float)
        nodes = list(dict.fromkeys([*cpu_hz, *ends]))
        #: From a node to its place among the terminals: the hosts, then the other ends.
        self.terminal = {node: index for index, node in enumerate(nodes)}
        self.nodes = np.array(nodes, dtype=np.int64)
        self.trees = shortest_trees(graph, self.nodes)
        self.delay_s = np.ascontiguousarray(self.trees.delay_s[:, self.nodes])
        self.capacity = np.concatenate([self.cpu_hz, np.repeat(graph.rate_bps, 2)])
        no_link = np.full(len(self.hosts), -1)
        self.tail = np.concatenate([no_link, graph.links.ravel()])
        self.head = np.concatenate([no_link, graph.links[:, ::-1].ravel()])
        self.carrier = np.arange(len(self.capacity))
        if not duplex:
            self.carrier[len(self.hosts) + 1 :: 2] -= 1
        order = np.argsort(self.tail, kind="stable")
        starts = np.searchsorted(self.tail[order], np.arange(graph.nodes))
        next_hop = np.ascontiguousarray(self.trees.next_hop, dtype=np.int32)
        self.toward = np.empty_like(next_hop)
        self.longest_path = _find_links(next_hop, order, starts, self.head, self.nodes, self.toward)

    def describe(self, resource: int) -> str:
        if resource < len(self.hosts):
            return f"the CPU of {self.names[self.hosts[resource]]}"
        tail, head = self.tail[resource], self.head[resource]
        kind = "ground link" if self.graph.roles.is_station(max(tail, head)) else "link"
        return f"the {kind} from {self.names[tail]} to {self.names[head]}"


@njit(cache=True)
def _find_links(
    next_hop: Ints, order: Ints, starts: Ints, head: Ints, terminals: Ints, toward: Ints
) -> int:
    """Fill `toward` with the link to each next hop. Returns the most hops between terminals."""
    longest = 0
    hops = np.empty(next_hop.shape[1], np.int64)
    for tree in range(len(next_hop)):
        for node in range(next_hop.shape[1]):
            toward[tree, node], hops[node] = -1, 0
            if next_hop[tree, node] >= 0:
                entry = starts[node]
                while head[order[entry]] != next_hop[tree, node]:
                    entry += 1
                toward[tree, node] = order[entry]
        for start in terminals:
            node, count = start, 0
            while next_hop[tree, node] >= 0 and not hops[node]:
                node, count = next_hop[tree, node], count + 1
            hops[start] = count + hops[node]
            longest = max(longest, hops[start])
    return longest
