"""Tunes the hand-written packet rules that `fl-a2c` is measured against.

They get the search that ends the learner's training, and get it on traffic among cities, which is
the kind that `scripts/bench learning` has and the learner never sees.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np

from benchmarks.options import Figures, Options
from benchmarks.routing.instances import draw
from benchmarks.routing.optimum import concurrent_flow_lp
from policies.evolution import Budget, evolve
from policies.routing.fl_a2c.polish import STEP
from policies.routing.fl_a2c.settings import SEARCH_GENERATIONS
from policies.routing.packets import features
from policies.routing.packets.forwarders import Rule
from policies.routing.packets.tuning import EPISODES, Forwarding
from policies.routing.shells import PAPER_SHELL, scaled
from skyslice.arrays import Floats
from workbench.workers import open_workers

#: Where the search starts.
BY_HAND = {"HOP_CHANGE": 1, "DETOUR": 0.5, "QUEUE": 1, "NEXT_QUEUE": 0.5, "CAME_FROM": 2}
PRICED_BY_HAND = BY_HAND | {"HOP_CHANGE": 0.3, "DETOUR": 0, "PRICED_DETOUR": 1}
UNIT = 0.15


def _costs(start: Mapping[str, float], numbers: Floats) -> dict[str, float]:
    changes = zip(start.items(), numbers.tolist(), strict=True)
    return {name: cost + UNIT * max(cost, 1) * change for (name, cost), change in changes}


def _rule(start: Mapping[str, float], numbers: Floats) -> Rule:
    return Rule({getattr(features, name): cost for name, cost in _costs(start, numbers).items()})


def run(options: Options) -> Figures:
    # `scripts/bench learning` draws from another stream, and on other shells.
    rng, cases = np.random.default_rng([options.seed, 1]), []
    for _ in range(2 if options.quick else 16):
        instance = draw(PAPER_SHELL, rng, failed=rng.uniform(0, 0.05))
        most = concurrent_flow_lp(instance.graph(), instance.demands)
        cases.append((instance.graph(), scaled(instance.demands, rng.uniform(0.9, 1.1) * most)))
    figures: Figures = {}
    budget = Budget(2 if options.quick else SEARCH_GENERATIONS, EPISODES, STEP)
    for name, start in (("queue_aware", BY_HAND), ("price_aware", PRICED_BY_HAND)):
        task = Forwarding(cases, partial(_rule, start))
        with open_workers() as pool:
            costs = _costs(
                start, evolve(task, np.zeros(len(start)), budget, options.seed, pool.map)
            )
        figures |= {f"{name}_{key.lower()}": cost for key, cost in costs.items()}
    return figures
