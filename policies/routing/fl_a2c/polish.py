"""Our last stage of training: a search on whole episodes, for what each feature should weigh.

A2C teaches each packet what is best for itself. That is not best for all: packets that all heed a
neighbour's old news of its queue only move the queue back and forth.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from policies.evolution import Budget, Mapper, evolve
from policies.routing.fl_a2c.networks import NARROW
from policies.routing.fl_a2c.settings import Training
from policies.routing.packets import features
from policies.routing.packets.episodes import FULL_RATE, draw_case
from policies.routing.packets.forwarders import Greedy
from policies.routing.packets.tuning import EPISODES, Forwarding
from skyslice.arrays import Floats
from skyslice.network import Network

#: The features that differ between a packet's ports, and what a change of 1 does to each.
UNITS = {
    features.HOP_CHANGE: 0.2,
    features.DETOUR: 0.3,
    features.QUEUE: 0.3,
    features.NEXT_QUEUE: 0.2,
    features.CAME_FROM: 0.4,
    features.PRICE: 0.25,
}
CASES, STEP = 24, 1.0


def polish(
    actor: Floats,
    network: Network,
    settings: Training,
    generations: int,
    mapper: Mapper = map,
    tick: Callable[[], object] = lambda: None,
) -> Floats:
    rng = np.random.default_rng([settings.seed, 0, 1])
    cases = [
        draw_case(network, rng, FULL_RATE, number < settings.own_traffic * CASES)
        for number in range(CASES)
    ]
    task, budget = Forwarding(cases, partial(_greedy, actor)), Budget(generations, EPISODES, STEP)
    return _reweighted(
        actor, evolve(task, np.zeros(len(UNITS)), budget, settings.seed, mapper, tick)
    )


def _greedy(actor: Floats, numbers: Floats) -> Greedy:
    return Greedy(_reweighted(actor, numbers))


def _reweighted(actor: Floats, numbers: Floats) -> Floats:
    """The actor that finds each feature, times its number, added to the priced detour."""
    actor = actor.copy()
    first_layer = actor[0, : features.FEATURES * NARROW].reshape(-1, NARROW)
    for (feature, unit), number in zip(UNITS.items(), numbers.tolist(), strict=True):
        first_layer[feature] += unit * number * first_layer[features.PRICED_DETOUR]
    return actor
