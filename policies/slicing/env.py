"""The window loop that both environments share, for agents and for allocators."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from policies.slicing.allocator import MAX_BUDGET, Allocator
from policies.slicing.checks import count
from policies.slicing.encoding import Encoding
from skyslice.arrays import Bools, Floats, Ints

MAX_SLICES = 100
MAX_WINDOWS = 1_000_000


class SlicingEnv(gymnasium.Env, ABC):
    """A step is a window. The reward is Eq. 7 over the budget: −(blocks + `penalty` × violations).

    `info` holds what an allocator is given: `requested` and `context` for the coming window and,
    after a step, `blocks`, `violated` and `peak` for the past one.
    """

    def __init__(
        self, slices: int, budget: int, windows: int, features: int, penalty: float
    ) -> None:
        self.slices = count("slices", slices, MAX_SLICES)
        self.budget = count("budget", budget, MAX_BUDGET)
        self.windows = count("windows", windows, MAX_WINDOWS)
        self.penalty = penalty
        self.encoding = Encoding(slices, budget, features)
        self.observation_space = self.encoding.observation_space
        self.action_space = self.encoding.action_space
        self.window = windows

    @abstractmethod
    def begin(self) -> None:
        """Draw a new episode from `np_random`."""

    @abstractmethod
    def outlook(self) -> tuple[Floats | None, Floats | None]:
        """`requested` and `context` at the start of `self.window`."""

    @abstractmethod
    def serve(self, blocks: Ints) -> dict[str, Any]:
        """Run `self.window`. Returns at least `violated` and `peak`."""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        self.window = 0
        self.begin()
        requested, context = self.outlook()
        info = {"requested": requested, "context": context}
        return self.encoding.observe(requested, None, context), info

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        info = self.advance(self.encoding.blocks(action))
        cost = info["blocks"].sum() + self.penalty * info["violated"].sum()
        observation = self.encoding.observe(info["requested"], info["peak"], info["context"])
        return observation, float(-cost / self.budget), False, self.window == self.windows, info

    def advance(self, blocks: Ints) -> dict[str, Any]:
        """A step that is given blocks, and returns only `info`."""
        if self.window == self.windows:
            raise gymnasium.error.ResetNeeded("no episode is running; call reset")
        outcome = self.serve(blocks)
        self.window += 1
        requested, context = self.outlook()
        return {"requested": requested, "context": context, "blocks": blocks, **outcome}


@dataclass(frozen=True)
class Episode:
    """Both arrays are (windows, slices)."""

    blocks: Ints
    violated: Bools

    @property
    def mean_blocks(self) -> float:
        return float(self.blocks.sum(axis=1).mean())

    @property
    def violation_rates(self) -> Floats:
        return self.violated.mean(axis=0)


def play(allocator: Allocator, env: gymnasium.Env, seed: int | None = None) -> Episode:
    """Let an allocator decide and learn through one episode."""
    _, info = env.reset(seed=seed)
    inner = env.unwrapped
    assert isinstance(inner, SlicingEnv), "play needs a slicing environment"
    shape = (inner.windows, inner.slices)
    episode = Episode(np.zeros(shape, np.int64), np.zeros(shape, bool))
    for window in range(inner.windows):
        info = inner.advance(allocator.allocate(info["requested"], info["context"]))
        allocator.learn(info["violated"], info["peak"])
        episode.blocks[window], episode.violated[window] = info["blocks"], info["violated"]
    return episode
