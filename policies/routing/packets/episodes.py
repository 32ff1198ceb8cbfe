"""Training's traffic: gravity among random satellites, near the most that any routing carries."""

from collections import defaultdict
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from policies.routing.flows.solver import Flows
from policies.routing.packets.simulator import PacketSettings, PacketSimulator
from policies.routing.repeatable import rounded
from policies.routing.shells import gravity, scaled
from skyslice import workload
from skyslice.errors import InputError
from skyslice.graph import Graph
from skyslice.network import Network
from skyslice.paths import shortest_trees
from skyslice.routes import Demands
from skyslice.scenario.links import Links, LinkSettings

DAY_S = 86_400


class Scale(NamedTuple):
    """How heavy an episode is. At any rate a queue holds the paper's 10 ms."""

    rate_bps: float
    queue_packets: int
    #: Whether traffic gathers in a few regions, as people do, or anywhere.
    is_regional: bool

    @property
    def settings(self) -> PacketSettings:
        return PacketSettings(links=Links(isl=LinkSettings(queue_packets=self.queue_packets)))


#: At a fifth of the paper's rate, far fewer packets congest the whole shell, which every satellite
#: has to see if it is to learn from it.
LIGHT = Scale(20e6, 24, is_regional=False)
#: The paper's links. A few hot spots limit the traffic.
FULL_RATE = Scale(100e6, 122, is_regional=True)
#: A region's radius, as light time.
REGION_S = 0.008
#: A scenario's traffic matrix is that of its first so many flows, for a minute each at most.
OWN_FLOWS, OWN_S = 5000, 60


def laser_graph(network: Network, t_s: float, scale: Scale = LIGHT) -> Graph:
    """The satellites alone, at training's link rate."""
    links = network.sky.links_in_sight(np.array([t_s]))
    graph = network.graph_of_links(links[network.roles.is_satellite(links.max(axis=1))], t_s)
    rate_bps = np.full(len(graph.links), scale.rate_bps)
    return replace(
        graph, nodes=network.satellites, satellites=network.satellites, rate_bps=rate_bps
    )


def draw_episode(
    network: Network, rng: np.random.Generator, own_traffic: bool = False
) -> PacketSimulator:
    graph, demands = draw_case(network, rng, LIGHT, own_traffic)
    return PacketSimulator(lambda _: graph, demands, LIGHT.settings, int(rng.integers(2**63)))


def draw_case(
    network: Network, rng: np.random.Generator, scale: Scale, own_traffic: bool
) -> tuple[Graph, Demands]:
    """A moment of the first day, up to 8% of links down, and 80% to 110% of the optimum load.

    `own_traffic` has the proportions of the scenario's flows, if any of those need a laser.
    """
    t_s = rng.uniform(0, DAY_S) / network.scenario.time_scale
    graph = laser_graph(network, t_s, scale)
    graph = graph.keep(rng.random(len(graph.links)) >= rng.uniform(0, 0.08))
    if not len(graph.links):
        raise InputError("constellation: no satellites are linked, so there is nothing to route")
    # Two of the talkers are neighbours, so some demand always has a way.
    others = rng.permutation(graph.satellites)[: rng.integers(10, 100)]
    talkers = np.union1d(rng.choice(graph.links), others)
    weights = rng.lognormal(0, 0.8, (2, len(talkers)))
    if scale.is_regional:
        centres = rng.choice(talkers, rng.integers(2, 7))
        away_s = shortest_trees(graph, centres).delay_s[:, talkers]
        weights *= 0.02 + np.exp(-away_s / REGION_S).sum(axis=0)
    demands = gravity(talkers, *rounded(weights))
    flows = Flows(graph, demands)
    if own_traffic and (own := Flows(graph, matrix := _own_demands(network, t_s))).peak:
        demands, flows = matrix, own
    # A rough optimum will do, since the load is then drawn from a range.
    flows.level(gap=0.02, fade=1)
    return graph, scaled(demands, rng.uniform(0.8, 1.1) / flows.peak)


def _own_demands(network: Network, t_s: float) -> Demands:
    """Between the satellites that are nearest to the stations."""
    positions = network.positions(t_s)
    apart = positions[network.station_nodes, None] - positions[: network.satellites]
    nearest = np.linalg.norm(apart, axis=-1).argmin(axis=1).tolist()
    bits: dict[tuple[int, int], float] = defaultdict(float)
    for flow in islice(workload.flows(network), OWN_FLOWS):
        ends = nearest[flow.source], nearest[flow.destination]
        if ends[0] != ends[1]:
            sending_s = min(flow.stop_s - flow.start_s, OWN_S)
            bits[ends] += min(8 * flow.size_bytes, min(flow.rate_bps, LIGHT.rate_bps) * sending_s)
    sources, destinations = np.array(list(bits), np.int64).reshape(-1, 2).T
    return Demands(sources.copy(), destinations.copy(), np.array(list(bits.values())))
