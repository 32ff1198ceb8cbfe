"""The paper's other learners, on FL-A2C's features, networks, rewards and budget.

For Sarsa and MAD2QN, a port's score is its action value.
"""

from dataclasses import dataclass

import numpy as np
import torch

from policies.routing.fl_a2c.a2c import A2C, Minibatch, policy_loss
from policies.routing.fl_a2c.experience import Experience
from policies.routing.fl_a2c.models import Models, values
from policies.routing.fl_a2c.networks import outputs
from policies.routing.fl_a2c.settings import Training
from skyslice.arrays import Floats, Ints

TARGET_ROUNDS, REPLAY_ROUNDS = 5, 10


def _scores(weights: Floats, rows: np.ndarray) -> Floats:
    """0 at closed ports."""
    is_open = rows["is_open"].copy()
    return np.where(is_open, outputs(weights, rows["agent"], rows["features"].copy(), is_open), 0)


def _at(scores: torch.Tensor, action: torch.Tensor) -> torch.Tensor:
    return scores.gather(-1, action[..., None])[..., 0]


@dataclass(frozen=True)
class Reinforce(A2C):
    """The policy gradient on a packet's whole return, with no critic."""

    def usable(self, experience: Experience, slots: int) -> Ints:
        return experience.finished(slots)

    def targets(self, models: Models, rows: np.ndarray, after: np.ndarray) -> Floats:
        return rows["gain"]

    def loss(self, batch: Minibatch, settings: Training) -> torch.Tensor:
        return policy_loss(batch, batch.target, settings.entropy)


@dataclass(frozen=True)
class Sarsa(A2C):
    """On-policy action values, ε-greedy, with ε falling from 1 to 0.05 in the first third."""

    def explore(self, scores: Floats, done: float, rng: np.random.Generator) -> Floats:
        wild = rng.random((len(scores), 1)) < max(0.05, 1 - 3 * done)
        return np.where(wild & np.isfinite(scores), rng.random(scores.shape), scores)

    def worth(self, models: Models, after: np.ndarray) -> Floats:
        return _scores(models.actor.weights, after)[np.arange(len(after)), after["action"]]

    def loss(self, batch: Minibatch, settings: Training) -> torch.Tensor:
        return (batch.target - _at(batch.scores(), batch.action)) ** 2


@dataclass(frozen=True)
class Mad2qn(Sarsa):
    """Multi-agent duelling double DQN. The anchors serve as its target networks."""

    def usable(self, experience: Experience, slots: int) -> Ints:
        return experience.rewarded(REPLAY_ROUNDS * slots)

    def worth(self, models: Models, after: np.ndarray) -> Floats:
        is_open = after["is_open"]
        best = np.where(is_open, _scores(models.actor.weights, after), -np.inf).argmax(axis=1)
        advantage = _scores(models.actor.anchor, after)
        mean = advantage.sum(axis=1) / np.maximum(1, is_open.sum(axis=1))
        return values(models.critic.anchor, after) + advantage[np.arange(len(after)), best] - mean

    def loss(self, batch: Minibatch, settings: Training) -> torch.Tensor:
        advantage = batch.scores()
        mean = (advantage * batch.is_open).sum(dim=-1) / batch.is_open.sum(dim=-1).clamp(min=1)
        return (batch.target - batch.value() - _at(advantage, batch.action) + mean) ** 2

    def after_round(self, models: Models, rounds: int) -> None:
        if rounds % TARGET_ROUNDS == 0:
            for stack in models:
                stack.anchor[:] = stack.weights
