"""Seats behind Gymnasium's two interfaces: one seat, or several of one simulation."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from skyslice.arrays import Bools, Floats
from workbench.learning.seats import Seats

Info = dict[str, Any]


class TwinEnv(gymnasium.Env):
    """Each episode draws a seat. The scenario's own policy has the others."""

    def __init__(self, seats: Seats) -> None:
        self._seats = seats
        self.observation_space, self.action_space = seats.observation_space, seats.action_space

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Floats, Info]:
        super().reset(seed=seed)
        (observation,), _, (info,) = self._seats.reset(1, seed, self.np_random)
        return observation, info

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, Info]:
        (observation,), (reward,), (info,) = self._seats.step(np.asarray(action)[None], 1)
        return observation, float(reward), False, self._seats.is_over, info


class TwinVectorEnv(VectorEnv):
    """All of its episodes end together, and the step after that begins the next."""

    def __init__(self, seats: Seats, num_envs: int) -> None:
        seats.check_count(num_envs)
        self._seats, self.num_envs = seats, num_envs
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space = seats.observation_space
        self.single_action_space = seats.action_space
        self.observation_space = batch_space(seats.observation_space, num_envs)
        self.action_space = batch_space(seats.action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Floats, Info]:
        super().reset(seed=seed)
        begun = self._seats.reset(self.num_envs, seed, self.np_random)
        return begun.observations, self._batched(begun.infos)

    def step(self, actions: Floats) -> tuple[Floats, Floats, Bools, Bools, Info]:
        seats, count = self._seats, self.num_envs
        observations, rewards, infos = (
            seats.reset(count, None, self.np_random)
            if seats.is_over
            else seats.step(actions, count)
        )
        terminated, truncated = np.zeros(count, bool), np.full(count, seats.is_over)
        return observations, rewards, terminated, truncated, self._batched(infos)

    def _batched(self, infos: list[Info]) -> Info:
        """As Gymnasium has them: each key's values, and under `_key` who has one."""
        values = {key: np.array([info[key] for info in infos]) for key in infos[0]}
        return values | {f"_{key}": np.ones(self.num_envs, bool) for key in values}
