"""Seats behind Stable-Baselines3's own vector interface."""

from typing import Any

import numpy as np

from policies.batched_env import BatchedEnv
from skyslice.arrays import Floats
from workbench.learning.seats import Seats


class TwinVecEnv(BatchedEnv):
    """All of its episodes end together, and that very step begins the next."""

    def __init__(self, seats: Seats, num_envs: int) -> None:
        seats.check_count(num_envs)
        self._seats, self._rng = seats, np.random.default_rng()
        super().__init__(num_envs, seats.observation_space, seats.action_space)

    def reset(self) -> Floats:
        if (seed := self._seeds[0]) is not None:
            self._rng = np.random.default_rng(seed)
        self._reset_seeds()
        observations, _, self.reset_infos = self._seats.reset(self.num_envs, seed, self._rng)
        return observations

    def step_wait(self) -> Any:
        observations, rewards, infos = self._seats.step(self._actions, self.num_envs)
        ended = np.full(self.num_envs, self._seats.is_over)
        if self._seats.is_over:
            for info, last in zip(infos, observations, strict=True):
                info |= {"terminal_observation": last, "TimeLimit.truncated": True}
            observations = self.reset()
        return observations, rewards, ended, infos
