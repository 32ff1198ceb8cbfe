"""What the slicing and the routing twin have in common."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box

from skyslice.arrays import Floats
from skyslice.errors import InputError
from skyslice.network import Network
from workbench.learning.twin import PausingTwin

#: Scenario seeds are drawn from below this.
_SEEDS = 2**31


class Step(NamedTuple):
    """Each has an entry for each seat."""

    observations: Floats
    rewards: Floats
    infos: list[dict[str, Any]]


class Seats(ABC):
    """Episodes of one scenario, in each of which an agent takes some of the seats."""

    observation_space: Box
    action_space: Box
    #: What a seat is, in the plural.
    noun: str

    def __init__(self, network: Network, end_s: float) -> None:
        self._network, self._end_s = network, end_s
        self._twin: PausingTwin[Any, Any] | None = None

    @property
    def is_over(self) -> bool:
        return self._twin is None or self._twin.is_over

    @property
    @abstractmethod
    def most(self) -> int:
        """How many seats there are."""

    @property
    def worthwhile(self) -> int:
        """How many of them have anything to decide."""
        return self.most

    def check_count(self, count: int) -> None:
        if not 1 <= count <= self.most:
            raise InputError(
                f"num_envs {count}: one simulation has from 1 to {self.most} {self.noun}; "
                'for more simulations, give vectorization_mode="sync" or "async"'
            )

    def reset(self, count: int, seed: int | None, rng: np.random.Generator) -> Step:
        """A seed is the scenario's, so the episode has the traffic and faults of that run."""
        seed = int(rng.integers(_SEEDS)) if seed is None else seed
        begun = self._begin(self._network.with_seed(seed), count, rng)
        return begun._replace(infos=[{"seed": seed, **info} for info in begun.infos])

    def step(self, actions: Floats, count: int) -> Step:
        if self.is_over:
            raise ResetNeeded("no episode is running; call reset")
        shape = self.action_space.shape
        if np.shape(actions) != (count, *shape) or not np.isfinite(actions).all():
            raise InputError(f"an action is {shape[0]} finite numbers, not {actions!r:.60}")
        return self._act(np.asarray(actions))

    @abstractmethod
    def _begin(self, network: Network, count: int, rng: np.random.Generator) -> Step:
        """Start `_twin`, and draw the seats."""

    @abstractmethod
    def _act(self, actions: Floats) -> Step: ...
