"""Unseen channels, and what policies and learning agents achieve on them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import Progress
from stable_baselines3 import A2C

from policies.starris import Rules
from policies.starris.env import Batch
from policies.starris.scene import Scene
from policies.starris.surface import check_answer
from policies.starris.training import Hyperparameters, learn, make_agent, mean_sum_rate
from skyslice.arrays import Floats
from skyslice.scenario.cells import SurfaceSettings

IDEAL = Rules()
CHECKPOINTS = 20
#: The best PPO found for the paper's design. With so many action dimensions the probability ratio
#: leaves the clip range at once, so longer rollouts and more epochs learn less.
RAW = Hyperparameters(rollout=256, epochs=2, learning_rate=3e-4)
#: REINFORCE: one step on each fresh batch, with the batch's mean as baseline and no critic.
PLAIN_GRADIENT = partial(A2C, vf_coef=0.0, normalize_advantage=True, use_rms_prop=False)


class Trial:
    """One size of the reference scene, with channels that no training draws."""

    def __init__(self, seed: int, count: int, **settings: Any) -> None:
        self.scene = Scene(SurfaceSettings(**settings))
        self.batch = Batch(self.scene, "raw", np.random.default_rng((seed, 2)), count)
        self.draws = [self.batch.channels[index] for index in range(count)]

    def solve(self, policy: Any, rules: Rules = IDEAL) -> tuple[Floats, Floats]:
        """Each draw's sum rate, and its bound if the policy gives one."""
        answers = [check_answer(policy.configure(each, rules), each, rules) for each in self.draws]
        rates = [answer.rates(each).sum() for answer, each in zip(answers, self.draws, strict=True)]
        return np.array(rates), np.array([answer.bound for answer in answers], float)

    def mean(self, policy: Any, rules: Rules = IDEAL) -> float:
        return float(self.solve(policy, rules)[0].mean())

    def learning_curve(
        self,
        label: str,
        seed: int,
        steps: int,
        hyper: Hyperparameters = RAW,
        algorithm: Callable[..., Any] | None = None,
    ) -> Floats:
        """The paper's design: its sum rate from no training to `steps`. Zero once it diverges."""
        agent = make_agent(self.scene, "raw", seed, hyper, algorithm)
        curve = [mean_sum_rate(agent, self.batch)]
        with Progress(console=Console(stderr=True), transient=True) as progress:
            task = progress.add_task(label, total=steps)

            def report(done: int) -> None:
                progress.update(task, completed=done)
                if len(curve) < CHECKPOINTS and done >= steps * len(curve) / CHECKPOINTS:
                    curve.append(mean_sum_rate(agent, self.batch))

            if learn(agent, steps, report):
                curve.append(mean_sum_rate(agent, self.batch))
        return np.pad(curve, (0, CHECKPOINTS + 1 - len(curve)))
