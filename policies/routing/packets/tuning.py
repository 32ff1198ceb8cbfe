"""A forwarder's numbers as a task for `policies.evolution`, the same for a learner and a rule."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from policies.routing.fl_a2c.settings import DELAY_UNIT_S
from policies.routing.packets.forwarders import Forwarder
from policies.routing.packets.run import simulate_packets
from skyslice.arrays import Floats
from skyslice.graph import Graph
from skyslice.routes import Demands

DURATION_S = 0.8
#: Of each of the task's two kinds, which are alike and only let two workers share a generation.
EPISODES = 3


@dataclass(frozen=True, eq=False)
class Forwarding:
    cases: list[tuple[Graph, Demands]]
    forwarder: Callable[[Floats], Forwarder]
    kinds = ("traffic", "traffic")

    def episode(self, kind: str, rng: np.random.Generator) -> Callable[[Floats], float]:
        (graph, demands), seed = self.cases[rng.integers(len(self.cases))], int(rng.integers(2**31))

        def reward(numbers: Floats) -> float:
            """The mean over all packets of the paper's reward, less a constant."""
            router = self.forwarder(numbers)
            totals = simulate_packets(
                lambda _: graph, demands, router, DURATION_S, seed=seed
            ).totals()
            return 2 * totals["delivered"] - np.nan_to_num(totals["delay_s"]) / DELAY_UNIT_S

        return reward
