"""What the learning allocators share: inputs that come and go, and state that can be saved."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from policies.slicing import checks
from policies.slicing.checks import State
from skyslice.arrays import Bools, Floats, Ints
from skyslice.errors import InputError

#: A named tuple's fields, as a plain tuple. Numba takes that a microsecond or two sooner, which is
#: a tenth of a whole window in `scripts/bench slicing`.
Arrays = tuple[Any, ...]


class Learner(ABC):
    """A policy whose whole memory is the arrays in `self.memory`.

    Their shapes depend on which inputs there are. An input that goes missing keeps its last
    value; one that appears for the first time starts the learning afresh.
    """

    overbooks = True

    def __init__(self, slices: int, budget: int, delta: Floats) -> None:
        self.slices, self.budget, self.delta = slices, budget, delta
        self._adopt(False, self._empty(False, 0))

    @abstractmethod
    def blank(self, sees_requests: bool, features: int) -> State:
        """The memory before the first window."""

    @abstractmethod
    def decide(self) -> Floats | Ints:
        """The blocks wished for, given the memory's `requested` and `context`."""

    @abstractmethod
    def learn(self, violated: Bools, peak: Floats | None) -> None:
        """The outcome of the memory's `blocks`."""

    def in_range(self, memory: State) -> bool:
        """Whether a saved memory's indices lie inside its arrays."""
        return True

    def rehearse(self) -> None:
        """Run a window and forget it, so that compiling does not hold up the first real one."""
        self.decide()
        self.learn(np.zeros(self.slices, bool), None)
        self._adopt(False, self._empty(False, 0))

    def allocate(self, requested: Floats | None, context: Floats | None) -> Floats | Ints:
        known = self.memory["context"].shape[1]
        features = known if context is None else context.shape[1]
        sees_requests = self.sees_requests or requested is not None
        if features != known or sees_requests != self.sees_requests:
            self._adopt(sees_requests, self._empty(sees_requests, features))
        if requested is not None:
            self.memory["requested"] = requested
        if context is not None:
            self.memory["context"] = context
        return self.decide()

    def granted(self, blocks: Ints) -> None:
        self.memory["blocks"] = blocks

    def state(self) -> State:
        inputs = np.array([self.sees_requests, self.memory["context"].shape[1]])
        return {"inputs": inputs, **self.memory}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        sees_requests, features = checks.matching(state, {"inputs": np.zeros(2, int)})["inputs"]
        if np.shape(state.get("context", ())) != (self.slices, features):
            raise InputError("the state's context does not match its inputs")
        memory = checks.matching(state, self._empty(bool(sees_requests), int(features)))
        if not self.in_range(memory):
            raise InputError("the state's counts are out of range")
        self._adopt(bool(sees_requests), memory)

    def _empty(self, sees_requests: bool, features: int) -> State:
        return {
            "requested": np.zeros(self.slices),
            "context": np.zeros((self.slices, features)),
            "blocks": np.zeros(self.slices, np.int64),
            **self.blank(sees_requests, features),
        }

    def _adopt(self, sees_requests: bool, memory: State) -> None:
        self.sees_requests, self.memory = sees_requests, memory
