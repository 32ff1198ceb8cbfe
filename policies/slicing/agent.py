"""Lets a model trained on a slicing environment act as an allocator."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from policies.slicing.checks import State, matching
from policies.slicing.encoding import Encoding
from skyslice.arrays import Bools, Floats, Ints
from skyslice.errors import InputError


class AgentAllocator(ABC):
    """Subclass it, write `load`, and name the subclass as `module:Class`. It learns no further."""

    def __init__(self, slices: int, budget: int) -> None:
        self.model = self.load()
        (actions,), (inputs,) = self.model.action_space.shape, self.model.observation_space.shape
        if actions != slices + 1:
            raise InputError(
                f"{type(self).__name__}'s model was trained on {actions - 1} slices, "
                f"not {slices}; train it with slices={slices}"
            )
        self.encoding = Encoding(slices, budget, inputs // slices - 2)
        self.last_peak: Floats = np.zeros(slices)

    @abstractmethod
    def load(self) -> Any:
        """The trained model: anything with Stable-Baselines3's `predict` and two spaces."""

    def allocate(self, requested: Floats | None, context: Floats | None) -> Ints:
        given = 0 if context is None else context.shape[1]
        if self.encoding.features not in (0, given):
            raise InputError(
                f"{type(self).__name__}'s model was trained on {self.encoding.features} context "
                f"features and is given {given}; for none, train it with area_share=False"
            )
        observation = self.encoding.observe(requested, self.last_peak, context)
        return self.encoding.blocks(self.model.predict(observation, deterministic=True)[0])

    def learn(self, violated: Bools, peak: Floats | None) -> None:
        if peak is not None:
            self.last_peak = peak

    def state(self) -> State:
        return {"last_peak": self.last_peak}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.last_peak = matching(state, self.state())["last_peak"]
