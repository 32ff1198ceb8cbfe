"""Trains on Stable-Baselines3, a whole batch of channels to each step of the environment."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import ActorCriticPolicy
from torch import nn

from policies.batched_env import BatchedEnv
from policies.starris.env import Batch, Design, spaces
from policies.starris.scene import Scene
from policies.starris.weights import WIDTHS, Layers
from skyslice.arrays import Floats


@dataclass(frozen=True)
class Hyperparameters:
    #: Channels drawn for each update.
    rollout: int = 2048
    minibatch: int = 256
    epochs: int = 4
    learning_rate: float = 1e-3
    #: The natural logarithm of the exploration noise at the start, for actions in ±1.
    log_std: float = -1.5


class ChannelsEnv(BatchedEnv):
    """`count` environments in one set of arrays.

    Where users happen to stand moves the sum rate far more than an action does. So the reward is
    given less that of the all-zero action on the same channels, which leaves the policy gradient
    as it was and takes out most of its noise.
    """

    def __init__(self, scene: Scene, design: Design, count: int, seed: int) -> None:
        self._scene, self._design = scene, design
        # The second word keeps training off the channels that a plain seed draws.
        self._rng = np.random.default_rng((seed, 1))
        super().__init__(count, *spaces(scene, design))

    def reset(self) -> Floats:
        self._batch = Batch(self._scene, self._design, self._rng, self.num_envs)
        return self._batch.observations

    def step_wait(self) -> Any:
        earned, neutral = (
            self._batch.rewards(self._batch.rates(actions))
            for actions in (self._actions, np.zeros_like(self._actions))
        )
        ended = np.ones(self.num_envs, bool)
        return self.reset(), earned - neutral, ended, [{} for _ in ended]


class _PerUser(nn.Module):
    """An actor and a critic, each applied to every user with the same weights."""

    def __init__(self, users: int) -> None:
        super().__init__()
        self.actor, self.critic = self._hidden(), self._hidden()
        self.actor.append(nn.Linear(*WIDTHS[-2:]))
        self.latent_dim_pi, self.latent_dim_vf = users * WIDTHS[-1], WIDTHS[-2]

    @staticmethod
    def _hidden() -> nn.Sequential:
        pairs = pairwise(WIDTHS[:-1])
        return nn.Sequential(*(part for pair in pairs for part in (nn.Linear(*pair), nn.Tanh())))

    def forward(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.forward_actor(features), self.forward_critic(features)

    def forward_actor(self, features: torch.Tensor) -> torch.Tensor:
        return self.actor(features.unflatten(1, (-1, WIDTHS[0]))).flatten(1)

    def forward_critic(self, features: torch.Tensor) -> torch.Tensor:
        return self.critic(features.unflatten(1, (-1, WIDTHS[0]))).mean(dim=1)


class PerUserPolicy(ActorCriticPolicy):
    def _build_mlp_extractor(self) -> None:
        self.mlp_extractor: Any = _PerUser(self.features_dim // WIDTHS[0])

    def _build(self, lr_schedule: Callable[[float], float]) -> None:
        super()._build(lr_schedule)
        # The usual last layer would mix the users. The actor's own takes its place, and its gain.
        self.action_net = nn.Identity()
        self.init_weights(self.mlp_extractor.actor[-1], gain=0.01)


def make_agent(
    scene: Scene,
    design: Design,
    seed: int,
    hyper: Hyperparameters,
    algorithm: Callable[..., BaseAlgorithm] | None = None,
) -> BaseAlgorithm:
    """PPO, or another of Stable-Baselines3's on-policy algorithms, with γ = 0."""
    # Networks this small only lose time to threads.
    torch.set_num_threads(1)
    count = min(hyper.rollout, 256)
    shared: dict[str, Any] = {
        "policy": PerUserPolicy if design == "aligned" else "MlpPolicy",
        "env": ChannelsEnv(scene, design, count, seed),
        "n_steps": hyper.rollout // count,
        "learning_rate": hyper.learning_rate,
        "gamma": 0.0,
        "policy_kwargs": {"log_std_init": hyper.log_std},
        "seed": seed,
        "device": "cpu",
    }
    agent = (algorithm or partial(PPO, batch_size=hyper.minibatch, n_epochs=hyper.epochs))(**shared)
    # The usual logger leaves a folder behind at each training.
    agent.set_logger(Logger(None, []))
    return agent


def mean_sum_rate(agent: BaseAlgorithm, batch: Batch) -> float:
    """What the agent's mean actions achieve on these channels, in bit/s/Hz."""
    actions = agent.predict(batch.observations, deterministic=True)[0]
    return float(batch.rates(actions).sum(axis=1).mean())


def learn(agent: BaseAlgorithm, steps: int, report: Callable[[int], object]) -> bool:
    """Train for at least `steps`, telling `report` the steps done after each batch.

    Returns false if the network diverged first.
    """

    def carry_on(*_: Any) -> bool:
        report(agent.num_timesteps)
        return True

    def finite() -> bool:
        policy: Any = agent.policy
        # The noise is lost when its logarithm is merely large.
        values = [*policy.parameters(), policy.log_std.abs().exp()]
        return all(each.isfinite().all() for each in values)

    try:
        agent.learn(steps, callback=carry_on)
    except ValueError:
        # This is how torch refuses a distribution that holds NaN or has no width.
        if finite():
            raise
    return finite()


def actor_layers(agent: BaseAlgorithm) -> Layers:
    """The network of an `aligned` agent, as the `ppo` policy runs it."""
    policy: Any = agent.policy
    return [
        (layer.weight.detach().numpy().copy(), layer.bias.detach().numpy().copy())
        for layer in policy.mlp_extractor.actor
        if isinstance(layer, nn.Linear)
    ]
