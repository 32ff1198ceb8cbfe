"""Tunes the hand-written packet rules that `fl-a2c` is measured against.

They are given more than the learner is: traffic among cities at the paper's full link rate, as in
`scripts/bench learning`, and several times its processor time.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.options import Figures, Options
from benchmarks.routing.instances import draw
from benchmarks.routing.optimum import concurrent_flow_lp
from policies.evolution import Budget, evolve
from policies.routing.fl_a2c.settings import DELAY_UNIT_S
from policies.routing.packets import features
from policies.routing.packets.forwarders import Rule
from policies.routing.packets.run import simulate_packets
from policies.routing.shells import PAPER_SHELL, scaled
from skyslice.arrays import Floats
from skyslice.graph import Graph
from skyslice.routes import Demands

#: Where the search starts.
BY_HAND = {"HOP_CHANGE": 1, "DETOUR": 0.5, "QUEUE": 1, "NEXT_QUEUE": 0.5, "CAME_FROM": 2}
PRICED_BY_HAND = BY_HAND | {"HOP_CHANGE": 0.3, "DETOUR": 0, "PRICED_DETOUR": 1}
UNIT, DURATION_S = 0.15, 0.8


@dataclass(frozen=True)
class _Task:
    start: Mapping[str, float]
    cases: list[tuple[Graph, Demands]]
    kinds = ("cities",)

    def costs(self, numbers: Floats) -> dict[str, float]:
        changes = zip(self.start.items(), numbers.tolist(), strict=True)
        return {name: cost + UNIT * max(cost, 1) * change for (name, cost), change in changes}

    def episode(self, kind: str, rng: np.random.Generator) -> Callable[[Floats], float]:
        (graph, demands), seed = self.cases[rng.integers(len(self.cases))], int(rng.integers(2**31))

        def reward(numbers: Floats) -> float:
            """A packet's mean, as the paper's learner has it."""
            rule = Rule({getattr(features, key): x for key, x in self.costs(numbers).items()})
            totals = simulate_packets(
                lambda _: graph, demands, rule, DURATION_S, seed=seed
            ).totals()
            return 2 * totals["delivered"] - totals["delay_s"] / DELAY_UNIT_S

        return reward


def run(options: Options) -> Figures:
    # `scripts/bench learning` draws from another stream, and on other shells.
    rng, cases = np.random.default_rng([options.seed, 1]), []
    for _ in range(2 if options.quick else 16):
        instance = draw(PAPER_SHELL, rng, failed=rng.uniform(0, 0.05))
        most = concurrent_flow_lp(instance.graph(), instance.demands)
        cases.append((instance.graph(), scaled(instance.demands, rng.uniform(0.9, 1.1) * most)))
    figures: Figures = {}
    budget = Budget(generations=3 if options.quick else 30, episodes=5, step=0.7)
    for name, start in (("queue_aware", BY_HAND), ("price_aware", PRICED_BY_HAND)):
        task = _Task(start, cases)
        costs = task.costs(evolve(task, np.zeros(len(start)), budget, options.seed))
        figures |= {f"{name}_{key.lower()}": cost for key, cost in costs.items()}
    return figures
