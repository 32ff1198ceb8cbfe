"""Problems on any networkx graph, and the random ones of the experiments."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import networkx as nx
import numpy as np

from policies.chaining.chain import Chain
from policies.chaining.problem import Problem
from policies.chaining.substrate import Substrate
from skyslice.errors import InputError
from skyslice.graph import Graph

LINK_BPS = 1e9
PACKET_BITS = 8 * 1500
DIAMETER_S = 2e-3


def from_networkx(
    network: Any,
    cpu_hz: Mapping[Hashable, float],
    chains: Sequence[Chain],
    fronthaul_bps: float = LINK_BPS,
    migration_s: float = 0.0,
    duplex: bool = True,
) -> Problem:
    """A problem on an undirected graph whose edges have `delay_s` and `rate_bps`.

    `cpu_hz` and the chains name nodes as the graph does; the problem numbers them in the graph's
    order. Chains with one source share its fronthaul, a link of no length from an added station.
    An edge has its rate in each direction if `duplex`, and otherwise in both together.
    """
    if network.is_directed() or network.is_multigraph():
        raise InputError("chains need a simple undirected graph; convert it with networkx.Graph")
    index = {node: number for number, node in enumerate(network)}
    named = [node for c in chains for node in (c.source, c.destination, *c.current)]
    if strangers := [node for node in (*cpu_hz, *named) if node not in index]:
        raise InputError(f"the graph has no node {strangers[0]!r}")
    amounts = [*cpu_hz.values(), fronthaul_bps]
    amounts += [x for c in chains for x in (c.rate_pps, c.packet_bits, *(c.cycles or [0]))]
    if not (cpu_hz and chains and all(0 < amount < np.inf for amount in amounts)):
        raise InputError("give hosts, and chains with functions; all amounts must be positive")
    rows = []
    for a, b, edge in network.edges(data=True):
        if not (edge.get("delay_s", -1) >= 0 and 0 < edge.get("rate_bps", 0) < np.inf):
            raise InputError(f"edge {a!r}-{b!r} needs a delay_s of 0 or more, and a rate_bps")
        rows.append((index[a], index[b], edge["delay_s"], edge["rate_bps"]))
    sources = dict.fromkeys(chain.source for chain in chains)
    station = {source: len(index) + number for number, source in enumerate(sources)}
    rows += [(index[source], node, 0.0, fronthaul_bps) for source, node in station.items()]
    table = np.array(rows, dtype=float)
    nodes, links = len(index) + len(station), table[:, :2].astype(np.int64)
    graph = Graph(nodes, len(index), links, table[:, 2], table[:, 3])
    names = [*map(str, index), *(f"the users at {source}" for source in station)]
    numbered = [
        replace(
            chain,
            source=station[chain.source],
            destination=index[chain.destination],
            current=tuple(index[node] for node in chain.current),
        )
        for chain in chains
    ]
    ends = [end for chain in numbered for end in (chain.source, chain.destination)]
    hosts = {index[node]: capacity for node, capacity in cpu_hz.items()}
    return Problem(Substrate(graph, names, hosts, ends, duplex), numbered, migration_s)


def random_problem(
    topology: Any,
    chains: int,
    hosts: int,
    rng: np.random.Generator,
    load: float = 0.6,
    duplex: bool = False,
) -> Problem:
    """Three functions a chain, λ ~ U(0.5, 1.5) a ms and w ~ U(0.5, 2) thousand cycles.

    Hosts and ends are drawn from the nodes. The hosts are alike, and `load` is their mean
    utilisation. Delays follow the edges' `dist`, or 1, scaled to a diameter of 2 ms. Each edge is
    one resource of 1 Gbit/s, or with `duplex` one for each direction.
    """
    network = nx.convert_node_labels_to_integers(topology)
    diameter = nx.diameter(network, weight="dist")
    for _, _, edge in network.edges(data=True):
        edge.update(delay_s=edge.get("dist", 1) * DIAMETER_S / diameter, rate_bps=LINK_BPS)
    drawn = []
    for number in range(chains):
        source, destination = rng.choice(len(network), 2, replace=False).tolist()
        rate_pps, cycles = rng.uniform(500, 1500), tuple(rng.uniform(500, 2000, 3).tolist())
        drawn.append(Chain(f"chain {number}", source, destination, rate_pps, PACKET_BITS, cycles))
    each_hz = sum(chain.rate_pps * sum(chain.cycles) for chain in drawn) / (load * hosts)
    nodes = rng.choice(len(network), hosts, replace=False).tolist()
    return from_networkx(network, dict.fromkeys(nodes, each_hz), drawn, duplex=duplex)
