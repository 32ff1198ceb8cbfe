"""The path and the round trip of every pair of stations that talk, at one moment."""

import math
from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from skyslice.geometry.nodes import StationIndex
from skyslice.graph import Graph, Path
from skyslice.network import Network
from skyslice.paths import shortest_trees
from skyslice.paths.bent_pipe import preferring_bent_pipes


class RoundTrip(NamedTuple):
    source: StationIndex
    destination: StationIndex
    #: Propagation, and what the access model adds on average. Infinite without a path.
    rtt_s: float
    path: Path


def round_trips(network: Network, graph: Graph) -> Iterator[RoundTrip]:
    nodes = network.station_nodes
    if not network.pop_of:
        trees = shortest_trees(graph, nodes, once=True)
        for source, destination in combinations(range(len(nodes)), 2):
            path = trees.path(destination, nodes.item(source))
            rtt_s = 2 * trees.delay_s.item(destination, nodes.item(source)) + _access_s(
                network, path
            )
            yield RoundTrip(source, destination, rtt_s, path)
        return
    to_pop = {
        pop: shortest_trees(preferring_bent_pipes(network, graph, pop), nodes[[pop]], once=True)
        for pop in set(network.pop_of)
    }
    for cell, pop in enumerate(network.pop_of):
        path = to_pop[pop].path(0, nodes.item(cell))
        rtt_s = 2 * graph.path_delay_s(path) + _access_s(network, path) if path else math.inf
        yield RoundTrip(cell, pop, rtt_s, path)


def laser_hops(network: Network, path: Path) -> int:
    return sum(network.roles.is_satellite(max(hop)) for hop in pairwise(path))


def _access_s(network: Network, path: Path) -> float:
    access = network.scenario.access
    radio_ms = sum(
        way.least_ms + way.wait_ms + way.step_ms for way in (access.uplink, access.downlink)
    )
    if not (radio_ms or access.laser_hop_ms):
        return 0.0
    radio_links = int(network.roles.is_cell(np.array(list(pairwise(path)))).sum())
    return (radio_links * radio_ms + 2 * laser_hops(network, path) * access.laser_hop_ms) / 1000
