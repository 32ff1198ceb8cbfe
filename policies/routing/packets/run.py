"""Runs the packet simulator from start to finish."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from policies.registry import Policy
from policies.routing.packets.forwarders import AlongPaths, Forwarder, make_forwarder
from policies.routing.packets.results import PacketResults
from policies.routing.packets.simulator import Decisions, PacketSettings, PacketSimulator
from policies.routing.packets.view import SLOT_S
from skyslice.arrays import Floats
from skyslice.errors import InputError
from skyslice.graph import Graph
from skyslice.routes import Demands
from skyslice.scenario.policies import ChosenPolicy


class ByDemand:
    """Gives each demand the router that it names. All of them share the queues."""

    def __init__(self, policies: Sequence[Policy], seed: int) -> None:
        chosen = [ChosenPolicy.of(each) for each in policies]
        names = np.array([each.name for each in chosen], str)
        _, firsts, self._which = np.unique(names, return_index=True, return_inverse=True)
        self._forwarders = [
            make_forwarder(chosen[first], self._which == index, seed)
            for index, first in enumerate(firsts.tolist())
        ]

    @property
    def fallbacks(self) -> int:
        return sum(each.fallbacks for each in self._forwarders if isinstance(each, AlongPaths))

    def __call__(self, simulator: PacketSimulator, decisions: Decisions) -> Floats:
        if len(self._forwarders) == 1:
            return self._forwarders[0](simulator, decisions)
        scores = np.empty(decisions.is_open.shape)
        which = self._which[decisions.packets["demand"]]
        for index, forwarder in enumerate(self._forwarders):
            if (mine := which == index).any():
                scores[mine] = forwarder(simulator, Decisions._make(x[mine] for x in decisions))
        return scores


def advance(simulator: PacketSimulator, forwarder: Forwarder) -> None:
    """One slot."""
    decisions = simulator.observe()
    busy = len(decisions.number)
    simulator.forward(forwarder(simulator, decisions) if busy else decisions.features[..., 0])


def simulate_packets(
    graph_at: Callable[[float], Graph],
    demands: Demands,
    router: str | Sequence[str] | Forwarder,
    duration_s: float,
    settings: PacketSettings | None = None,
    seed: int = 0,
    progress: Callable[[float], None] | None = None,
) -> PacketResults:
    """Offer the demands for `duration_s`, then go on until every packet has met its fate.

    `graph_at` is usually `network.graph`. `router` is a name, a name for each demand, or a
    `Forwarder`. `progress` is told the time reached, every simulated 100 ms.
    """
    if not 0 < duration_s < math.inf:
        raise InputError(f"the duration is {duration_s} s; make it a number above 0")
    if not callable(router):
        count = len(demands.sources)
        if len(names := [router] * count if isinstance(router, str) else router) != count:
            raise InputError(f"{len(names)} routers for {count} demands; name one, or one for each")
        router = ByDemand(names, seed)
    simulator = PacketSimulator(graph_at, demands, settings, seed)
    for slot in range(1, round(duration_s / SLOT_S) + 1):
        advance(simulator, router)
        if progress and slot % 100 == 0:
            progress(slot * SLOT_S)
    simulator.set_rates(np.zeros(len(demands.sources)))
    while simulator.in_flight:
        advance(simulator, router)
    fallbacks = router.fallbacks if isinstance(router, ByDemand) else 0
    return replace(simulator.results(), fallbacks=fallbacks)
