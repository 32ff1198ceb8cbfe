"""Transfer actor-critic (TACA): a Gaussian actor, a compatible critic, and a source policy."""

from typing import NamedTuple

import numpy as np
from numba import njit

from policies.chaining.chain import Decision
from policies.chaining.costs import Tables
from policies.chaining.problem import Problem
from policies.chaining.queues import Queues, action_size, advance, decode, empty_queues
from policies.chaining.weights import FEATURES, SLOTS
from skyslice.arrays import Floats, Ints
from skyslice.errors import InputError


class Hyperparameters(NamedTuple):
    #: Step sizes of the actor θ, the advantage ω and the value v.
    actor_rate: float = 0.02
    advantage_rate: float = 0.5
    value_rate: float = 0.05
    #: β.
    discount: float = 0.1
    #: ζ, the source's part in the policy, is this to the power of the steps taken.
    transfer_decay: float = 0.999
    #: Queues are emptied after this many steps.
    episode_steps: int = 10
    #: The reward is (least τ so far / τ) to this power. With −τ, exploration's overloads drown
    #: every other difference, and the actor settles on a placement that is merely safe.
    sharpness: float = 12.0
    #: The least τ so far is forgotten at this rate a step.
    forgetting: float = 1e-4
    #: θ shrinks by this much a step, so that the actor keeps trying its second choices.
    shrinkage: float = 3e-4


class ActionLayout(NamedTuple):
    """Where each entry of the action finds its chain's arrivals and its stage's backlog."""

    chain: Ints
    stage: Ints
    #: The entries in use: a chain may have fewer hosts than slots.
    used: Ints


class Weights(NamedTuple):
    #: The actor θ, the source's actor, and the advantage ω: a row for each entry of the action.
    theta: Floats
    source: Floats
    omega: Floats
    #: The critic v: a constant, and a weight for each entry of the observation.
    value: Floats


class Progress(NamedTuple):
    zeta: float
    steps: float = 0.0
    #: The TD error's mean square.
    variance: float = 0.0
    #: The least τ so far.
    least_s: float = np.inf


class Task(NamedTuple):
    tables: Tables
    queues: Queues
    most_shares: int
    layout: ActionLayout


class Taca:
    """A learner for one set of chains."""

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        source: Floats | None = None,
        hyperparameters: Hyperparameters | None = None,
    ) -> None:
        """`source` is the `policy` of a learner that had chains of the same lengths."""
        self.problem, self._rng = problem, rng
        self._settings = hyperparameters or Hyperparameters()
        shape = (action_size(problem), FEATURES)
        given = np.zeros(shape) if source is None else np.array(source, dtype=float)
        if given.shape != shape:
            raise InputError("the source policy was learned for chains of other lengths")
        self._queues, self._layout = empty_queues(problem), action_layout(problem)
        value = np.zeros(1 + len(self._queues.observation))
        self._weights = Weights(np.zeros(shape), given, np.zeros(shape), value)
        self._progress = Progress(zeta=float(source is not None))

    def move_to(self, problem: Problem) -> None:
        """Go on with the same chains at another moment, when other delays are the good ones."""
        self.problem, self._layout = problem, action_layout(problem)
        self._progress = self._progress._replace(least_s=np.inf)

    @property
    def policy(self) -> Floats:
        """The weights of the mean action, (1 − ζ)·own + ζ·source."""
        weights = self._weights
        return weights.theta + self._progress.zeta * (weights.source - weights.theta)

    def learn(self, steps: int) -> Floats:
        """Act and learn. Returns each step's delay τ, exploration included."""
        problem, delays_s = self.problem, np.empty(steps)
        task = Task(problem.tables, self._queues, problem.most_shares, self._layout)
        self._progress = _learn(
            task, self._weights, self._progress, self._settings, self._rng, delays_s
        )
        return delays_s

    def decide(self, observation: Floats | None = None) -> Decision:
        """The mean action's placement and shares; by default, at mean arrivals and no backlog."""
        tables, (chain, stage, _) = self.problem.tables, self._layout
        action, by_arrivals, by_backlog = self.policy.T.copy()
        if observation is not None:
            action += by_arrivals * observation[chain] + by_backlog * observation[stage]
        place, claims = np.empty_like(tables.current), np.empty(len(self.problem.stage_chain))
        decode(tables, action, place, claims)
        return Decision(place, claims)


def action_layout(problem: Problem) -> ActionLayout:
    chains = np.arange(len(problem.chains))
    first_stages = problem.function_stage[problem.tables.first[:-1]]
    scored = np.repeat(np.concatenate([problem.function_stage, first_stages]), SLOTS)
    stage = np.concatenate([scored, np.arange(len(problem.stage_chain))])
    chain = problem.stage_chain[stage]
    entry = np.arange(len(stage))
    used = (entry >= len(scored)) | (entry % SLOTS < problem.tables.choices[chain])
    return ActionLayout(chain, len(chains) + stage, entry[used])


@njit(cache=True, error_model="numpy")
def _learn(
    task: Task,
    weights: Weights,
    progress: Progress,
    settings: Hyperparameters,
    rng: np.random.Generator,
    delays_s: Floats,
) -> Progress:
    """Take a step for each entry of `delays_s`, and write its delay τ there."""
    tables, queues, most, (chain, stage, used) = task
    theta, source, omega, value = weights
    zeta, taken, variance, least_s = progress
    action, psi = np.zeros(len(theta)), np.zeros(theta.shape)
    place, claims = np.empty(len(tables.demand), np.int64), np.empty(len(queues.chain))
    before = np.empty(len(queues.observation))
    for step in range(len(delays_s)):
        if taken % settings.episode_steps == 0:
            queues.packets[:] = 0.0
            queues.observation[:] = 0.0
        # The actor: a ~ N(θφ, 1), whose compatible features are ψ = (a − θφ)φᵀ.
        predicted, norm = 0.0, 0.0
        for entry in used:
            noise = rng.standard_normal()
            action[entry] = noise
            for k, phi in enumerate(
                (1.0, queues.observation[chain[entry]], queues.observation[stage[entry]])
            ):
                action[entry] += phi * ((1 - zeta) * theta[entry, k] + zeta * source[entry, k])
                psi[entry, k] = noise * phi
                predicted += omega[entry, k] * psi[entry, k]
                norm += psi[entry, k] ** 2
        for k in range(len(before)):
            before[k] = queues.observation[k]
        decode(tables, action, place, claims)
        delays_s[step] = advance(tables, queues, place, claims, most, rng)

        # The critic: δ = r + βV′ − V, with V = vᵀφ.
        least_s = min(least_s * (1 + settings.forgetting), delays_s[step])
        reward = (least_s / delays_s[step]) ** settings.sharpness
        delta, size = reward + (settings.discount - 1) * value[0], 1.0
        for k in range(len(before)):
            delta += value[k + 1] * (settings.discount * queues.observation[k] - before[k])
            size += before[k] ** 2
        rate = max(settings.value_rate, 1 / (taken + 1)) * delta / size
        value[0] += rate
        for k in range(len(before)):
            value[k + 1] += rate * before[k]

        # The advantage ωᵀψ is fitted to δ. Being compatible, ω is the actor's natural gradient.
        variance += max(0.01, 1 / (taken + 1)) * (delta**2 - variance)
        rate = settings.advantage_rate * (delta / np.sqrt(variance + 1e-12) - predicted) / norm
        for entry in used:
            for k in range(FEATURES):
                omega[entry, k] += rate * psi[entry, k]
                theta[entry, k] += (
                    settings.actor_rate * omega[entry, k] - settings.shrinkage * theta[entry, k]
                )
        zeta, taken = zeta * settings.transfer_decay, taken + 1
    return Progress(zeta, taken, variance, least_s)
