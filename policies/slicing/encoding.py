"""How an agent sees a window and states its blocks, in training and in use alike."""

from dataclasses import dataclass

import numpy as np
from gymnasium.spaces import Box

from policies.slicing.checks import per_slice
from policies.slicing.pool import project
from skyslice.arrays import Floats, Ints

#: Observations are clipped to this magnitude.
BOUND = 100.0


@dataclass(frozen=True)
class Encoding:
    """An observation is every slice's request, then every last peak, then the context by rows.

    Demands are in even shares of the pool, and 0 where unknown. An action is a weight from −1 to 1
    for each slice, and a last one for the blocks that stay unused.
    """

    slices: int
    budget: int
    features: int

    @property
    def observation_space(self) -> Box:
        return Box(-BOUND, BOUND, (self.slices * (2 + self.features),), np.float32)

    @property
    def action_space(self) -> Box:
        return Box(-1.0, 1.0, (self.slices + 1,), np.float32)

    def observe(
        self, requested: Floats | None, last_peak: Floats | None, context: Floats | None
    ) -> Floats:
        parts = [
            np.zeros(self.slices) if demand is None else demand * (self.slices / self.budget)
            for demand in (requested, last_peak)
        ]
        if self.features and context is not None:
            parts.append(context.ravel())
        return np.concatenate(parts).clip(-BOUND, BOUND).astype(np.float32)

    def blocks(self, action: Floats) -> Ints:
        weights = per_slice("action", action, self.slices + 1, -np.inf, np.inf).clip(-1, 1) + 1
        return project(np.rint(weights * 2**30).astype(np.int64), self.budget)[:-1]
