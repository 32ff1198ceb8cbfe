"""The chaining model as a Gymnasium environment, `skyslice/Chaining-v0`."""

from typing import Any

import gymnasium
import networkx as nx
import numpy as np

from policies.chaining.instances import random_problem
from policies.chaining.problem import Problem
from policies.chaining.queues import action_size, advance, decode, empty_queues
from skyslice.arrays import Floats

#: An action's entries lie in [-1, 1], and are multiplied by this to reach TACA's scale.
ACTION_SCALE = 10.0


class ChainingEnv(gymnasium.Env):
    """Every 10 ms, choose hosts and shares (see `queues`). The reward is −log(τ in ms).

    Without a problem it has three chains on four hosts of a 4 × 3 grid.
    """

    def __init__(self, problem: Problem | None = None, slots: int = 200) -> None:
        default = np.random.default_rng(0)
        self.problem = problem or random_problem(nx.grid_2d_graph(4, 3), 3, 4, default)
        self._slots, self._slot = slots, 0
        self._queues = empty_queues(self.problem)
        self.action_space = gymnasium.spaces.Box(-1, 1, (action_size(self.problem),))
        self.observation_space = gymnasium.spaces.Box(-1, 1, self._queues.observation.shape)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        super().reset(seed=seed)
        self._queues, self._slot = empty_queues(self.problem), 0
        return self._queues.observation.astype(np.float32), {}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        problem, queues = self.problem, self._queues
        action = ACTION_SCALE * np.asarray(action, dtype=float)
        if action.shape != self.action_space.shape or not np.isfinite(action).all():
            raise ValueError(f"an action is {action_size(problem)} finite numbers")
        place, claims = np.empty_like(problem.tables.current), np.empty(len(queues.chain))
        decode(problem.tables, action, place, claims)
        delay_s = advance(
            problem.tables, queues, place, claims, problem.most_shares, self.np_random
        )
        self._slot += 1
        info = {
            "delay_s": delay_s,
            "place": place,
            "arrived_packets": queues.arrived.sum(),
            "delivered_packets": queues.delivered.sum(),
            "queued_packets": queues.packets.sum(),
            "backlog_packets": queues.backlog.sum(),
        }
        observation = queues.observation.astype(np.float32)
        return observation, -float(np.log(1e3 * delay_s)), False, self._slot >= self._slots, info
