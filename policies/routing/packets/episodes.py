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
from skyslice.routes import Demands
from skyslice.scenario.links import Links, LinkSettings

DAY_S = 86_400


class Scale(NamedTuple):
    """How heavy an episode is. At any rate a queue holds the paper's 10 ms."""

    rate_bps: float
    queue_packets: int
    most_talkers: int

    @property
    def settings(self) -> PacketSettings:
        return PacketSettings(links=Links(isl=LinkSettings(queue_packets=self.queue_packets)))


#: At a fifth of the paper's rate, far fewer packets congest the whole shell, which every satellite
#: has to see if it is to learn from it.
LIGHT = Scale(20e6, 24, most_talkers=100)
#: The paper's links. With few talkers, a few hot spots limit the traffic.
FULL_RATE = Scale(100e6, 122, most_talkers=25)
#: A scenario's traffic matrix is that of its first so many flows, for a minute each at most.
OWN_FLOWS, OWN_S = 5000, 60


def laser_graph(network: Network, t_s: float, scale: Scale = LIGHT) -> Graph:
    """The satellites alone, at training's link rate."""
    graph = network.graph(t_s)
    graph = graph.keep(~graph.is_ground_link)
    rate_bps = np.full(len(graph.links), scale.rate_bps)
    return replace(graph, nodes=graph.satellites, rate_bps=rate_bps)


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
    others = rng.permutation(graph.satellites)[: rng.integers(10, scale.most_talkers)]
    talkers = np.union1d(rng.choice(graph.links), others)
    demands = gravity(talkers, *rounded(rng.lognormal(0, 0.8, (2, len(talkers)))))
    flows = Flows(graph, demands)
    if own_traffic and (own := Flows(graph, matrix := _own_demands(network, t_s))).peak:
        demands, flows = matrix, own
    # A rough optimum will do, since the load is then drawn from a range.
    flows.level(gap=0.02, fade=1)
    return graph, scaled(demands, rng.uniform(0.8, 1.1) / flows.peak)


def _own_demands(network: Network, t_s: float) -> Demands:
    """Between the satellites that are nearest to the stations."""
    graph = network.graph(t_s)
    ground = graph.is_ground_link
    farthest_first = graph.links[ground][np.argsort(-graph.delay_s[ground], kind="stable")]
    nearest = {network.roles.station_at(b): a for a, b in farthest_first.tolist()}
    bits: dict[tuple[int, int], float] = defaultdict(float)
    for flow in islice(workload.flows(network), OWN_FLOWS):
        ends = nearest.get(flow.source, -1), nearest.get(flow.destination, -1)
        if min(ends) >= 0 and ends[0] != ends[1]:
            sending_s = min(flow.stop_s - flow.start_s, OWN_S)
            bits[ends] += min(8 * flow.size_bytes, min(flow.rate_bps, LIGHT.rate_bps) * sending_s)
    sources, destinations = np.array(list(bits), np.int64).reshape(-1, 2).T
    return Demands(sources.copy(), destinations.copy(), np.array(list(bits.values())))
