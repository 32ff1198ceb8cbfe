"""Advantage actor-critic: how a satellite acts, what it aims for, and its loss."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from policies.routing.fl_a2c.experience import Experience
from policies.routing.fl_a2c.models import Models, values
from policies.routing.fl_a2c.settings import GAMMA, Training
from skyslice.arrays import Floats, Ints


class Minibatch(NamedTuple):
    """One step's samples as (satellites, samples, ...), and the networks' outputs on them."""

    #: The actor's score for each port, and the critic's value; each is computed on demand.
    scores: Callable[[], torch.Tensor]
    value: Callable[[], torch.Tensor]
    is_open: torch.Tensor
    action: torch.Tensor
    target: torch.Tensor


@dataclass(frozen=True)
class A2C:
    """Another learner overrides these methods, and gets the same features, networks and budget."""

    def explore(self, scores: Floats, done: float, rng: np.random.Generator) -> Floats:
        """Scores whose best port is a draw from the softmax. `done` is the share of training."""
        return scores + rng.gumbel(size=scores.shape)

    def usable(self, experience: Experience, slots: int) -> Ints:
        """The rows to learn from, after a round of so many slots."""
        return experience.rewarded(slots)

    def targets(self, models: Models, rows: np.ndarray, after: np.ndarray) -> Floats:
        """r + γV(s′). The next satellite reports its own critic's value of the same packet."""
        return rows["reward"] + GAMMA * np.where(rows["after"] < 0, 0, self.worth(models, after))

    def worth(self, models: Models, after: np.ndarray) -> Floats:
        return values(models.critic.weights, after)

    def loss(self, batch: Minibatch, settings: Training) -> torch.Tensor:
        """The TD error is the critic's error (the paper's 26) and the actor's advantage (25)."""
        error = batch.target - batch.value()
        return error**2 + policy_loss(batch, error.detach(), settings.entropy)

    def after_round(self, models: Models, rounds: int) -> None:
        """Housekeeping, of which A2C has none."""


def policy_loss(batch: Minibatch, advantage: torch.Tensor, entropy: float) -> torch.Tensor:
    log_policy = batch.scores().masked_fill(~batch.is_open, -1e9).log_softmax(dim=-1)
    chosen = log_policy.gather(-1, batch.action[..., None])[..., 0]
    return -chosen * advantage + entropy * (log_policy.exp() * log_policy).sum(dim=-1)
