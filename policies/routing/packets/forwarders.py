"""Routers as the packet simulator uses them: they score each packet's ports."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np

from policies.registry import Policy
from policies.routing import check_routing, make_router
from policies.routing.fl_a2c.networks import load_actor, outputs
from policies.routing.packets.features import (
    CAME_FROM,
    DETOUR,
    HOP_CHANGE,
    NEXT_QUEUE,
    PRICED_DETOUR,
    QUEUE,
)
from policies.routing.packets.simulator import Decisions, PacketSimulator
from skyslice.arrays import Bools, Floats
from skyslice.graph import Graph
from skyslice.routes import Demands, Router
from skyslice.scenario.policies import ChosenPolicy

#: The rules' costs, as `scripts/bench routing-rules` finds them. The second also sees prices.
RULE = {HOP_CHANGE: 0.76, DETOUR: 0.08, QUEUE: 1.27, NEXT_QUEUE: 0.73, CAME_FROM: 1.81}
PRICED_RULE = {
    HOP_CHANGE: 0.37,
    DETOUR: -0.55,
    QUEUE: 1.31,
    NEXT_QUEUE: 0.38,
    CAME_FROM: 2.13,
    PRICED_DETOUR: 0.85,
}


class Forwarder(Protocol):
    def __call__(self, simulator: PacketSimulator, decisions: Decisions, /) -> Floats:
        """(packets, ports). A packet takes its best port that has room, but none at -inf."""
        ...


def _only(scores: Floats, decisions: Decisions) -> Floats:
    """Allow just the best port, full or not, as a router that is blind to queues does."""
    # A port that leads nowhere has no features; every other has one that is not 0.
    scores = np.where(decisions.features.any(axis=2), scores, -np.inf)
    best = scores.argmax(axis=1)[:, None] == np.arange(scores.shape[1])
    return np.where(best, 0.0, -np.inf)


def min_delay(simulator: PacketSimulator, decisions: Decisions) -> Floats:
    return _only(-decisions.features[..., DETOUR], decisions)


def min_hop(simulator: PacketSimulator, decisions: Decisions) -> Floats:
    features = decisions.features
    return _only(-10 * features[..., HOP_CHANGE] - features[..., DETOUR], decisions)


@dataclass(frozen=True)
class Rule:
    """A hand-written rule: the open port whose features cost least."""

    costs: Mapping[int, float]

    def __call__(self, simulator: PacketSimulator, decisions: Decisions) -> Floats:
        cost = sum(each * decisions.features[..., feature] for feature, each in self.costs.items())
        return np.where(decisions.is_open, -cost, -np.inf)


queue_aware, price_aware = Rule(RULE), Rule(PRICED_RULE)


@dataclass(frozen=True)
class Spraying:
    """ECMP for single packets: any port on a fewest-hop path, at random."""

    rng: np.random.Generator

    def __call__(self, simulator: PacketSimulator, decisions: Decisions) -> Floats:
        noise = self.rng.random(decisions.is_open.shape)
        return _only(noise - 2 * decisions.features[..., HOP_CHANGE], decisions)


@dataclass(frozen=True, eq=False)
class Greedy:
    """The actors' best-scored ports. `actors` has a row for each node, or one for all."""

    actors: Floats

    def __call__(self, simulator: PacketSimulator, decisions: Decisions) -> Floats:
        agent = decisions.packets["node"] % len(self.actors)
        return outputs(self.actors, agent, decisions.features, decisions.is_open)


class AlongPaths:
    """Follows a router of whole paths, asked anew whenever the satellites move.

    Each node splits a demand's packets as the paths through it do. A packet that a change has
    left off its demand's paths goes by least delay, and is counted in `fallbacks`.
    """

    def __init__(self, router: Router, chosen: Bools, rng: np.random.Generator) -> None:
        self._router, self._chosen, self._rng = router, np.flatnonzero(chosen), rng
        self._graph: Graph | None = None
        self.fallbacks = 0

    def __call__(self, simulator: PacketSimulator, decisions: Decisions) -> Floats:
        if simulator.graph is not self._graph:
            self._ask(simulator)
        packets = decisions.packets
        keys = packets["demand"].astype(int) * simulator.graph.nodes + packets["node"]
        rows = self._keys.searchsorted(keys)
        lost = self._keys[rows] != keys
        self.fallbacks += int(lost.sum())
        race = self._shares[rows] / self._rng.exponential(size=decisions.is_open.shape)
        return _only(np.where(lost[:, None], -decisions.features[..., DETOUR], race), decisions)

    def _ask(self, simulator: PacketSimulator) -> None:
        self._graph = graph = simulator.graph
        every, ports = simulator.demands, simulator.view.ports
        columns = (every.sources, every.destinations, every.rate_bps)
        demands = Demands(*(column[self._chosen] for column in columns))  # type: ignore[arg-type]
        routing = self._router.route(graph, demands, np.zeros((len(graph.links), 2)))
        check_routing(graph, demands, routing)
        steps = [
            (demand * graph.nodes + a, b, path.weight)
            for demand, paths in zip(self._chosen.tolist(), routing.paths, strict=True)
            for path in paths
            for a, b in pairwise(path.nodes)
        ]
        # The last entry is past every real key, so that a search always lands on some row.
        key, there, weight = np.array([*steps, (len(every.sources) * graph.nodes, -1, 0.0)]).T
        self._keys, row = np.unique(key.astype(int), return_inverse=True)
        neighbours = np.where(ports.out >= 0, ports.head[ports.out], -1)
        through = neighbours[self._keys[row] % graph.nodes] == there[:, None]
        self._shares = np.zeros((len(self._keys), ports.out.shape[1]))
        np.add.at(self._shares, row, through * weight[:, None])


#: Each is given a random generator, and its settings.
PER_HOP: dict[str, Callable[..., Forwarder]] = {
    "min-delay": lambda _: min_delay,
    "min-hop": lambda _: min_hop,
    "ecmp": Spraying,
    "queue-aware": lambda _: queue_aware,
    "price-aware": lambda _: price_aware,
    "fl-a2c": lambda _, weights=None: Greedy(load_actor(weights)),
}


def make_forwarder(policy: Policy, chosen: Bools, seed: int = 0) -> Forwarder:
    """A name in `PER_HOP`, or that of any router. `chosen` marks the demands that it will serve."""
    rng, policy = np.random.default_rng([seed, 1]), ChosenPolicy.of(policy)
    if isinstance(policy.source, str) and policy.source in PER_HOP:
        return PER_HOP[policy.source](rng, **policy.settings)
    return AlongPaths(make_router(policy, seed), chosen, rng)
