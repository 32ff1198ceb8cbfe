"""Allocates a quantile of each slice's recent rises in demand."""

import numpy as np

from policies.slicing.checks import State
from policies.slicing.learner import Learner
from policies.slicing.pool import even_split
from skyslice.arrays import Bools, Floats, Ints


class Forecast(Learner):
    def blank(self, sees_requests: bool, features: int) -> State:
        return {"rises": np.zeros((300, self.slices)), "seen": np.array(0)}

    def decide(self) -> Floats | Ints:
        seen = int(self.memory["seen"])
        if seen < 5:
            return even_split(self.budget, self.slices)
        largest = np.maximum(self.memory["rises"][:seen].max(axis=0), 0)
        return self.memory["requested"] + largest * (1 + 5 / seen)

    def learn(self, violated: Bools, peak: Floats | None) -> None:
        memory = self.memory
        shown = memory["blocks"] * np.where(violated, 1.5, 0.9) if peak is None else peak
        memory["rises"][memory["seen"] % 300] = shown - memory["requested"]
        memory["seen"] += 1
