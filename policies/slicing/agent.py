"""Lets a model trained on a slicing environment act as an allocator."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from policies.models import Model, given_model
from policies.slicing.checks import State, matching
from policies.slicing.encoding import Encoding
from skyslice.arrays import Bools, Floats, Ints
from skyslice.errors import InputError


class AgentAllocator(ABC):
    """Subclass it, write `load`, and name the subclass as `module:Class`. It learns no further."""

    def __init__(self, slices: int, budget: int) -> None:
        self.model = self.load()
        shapes = self.model.action_space.shape, self.model.observation_space.shape
        if [len(shape or ()) for shape in shapes] != [1, 1]:
            raise InputError(
                f"{type(self).__name__}'s model was not trained on skyslice/Slicing-v0"
            )
        (actions,), (inputs,) = shapes
        if actions != slices + 1:
            raise InputError(
                f"{type(self).__name__}'s model was trained on {actions - 1} slices, "
                f"not {slices}; train it on this scenario"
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
        action, _ = self.model.predict(self.observe(requested, context), deterministic=True)
        return self.encoding.blocks(action)

    def observe(self, requested: Floats | None, context: Floats | None = None) -> Floats:
        return self.encoding.observe(requested, self.last_peak, context)

    def learn(self, violated: Bools, peak: Floats | None) -> None:
        if peak is not None:
            self.last_peak = peak

    def state(self) -> State:
        return {"last_peak": self.last_peak}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.last_peak = matching(state, self.state())["last_peak"]


class ModelAllocator(AgentAllocator):
    """`sb3`: a model, or its file."""

    def __init__(
        self, slices: int, budget: int, weights: Path | None = None, model: Model | None = None
    ) -> None:
        self._given = given_model(weights, model)
        super().__init__(slices, budget)

    def load(self) -> Model:
        return self._given
