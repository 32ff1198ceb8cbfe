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
        self._theta, self._omega = np.zeros(shape), np.zeros(shape)
        self._source = np.zeros(shape) if source is None else np.array(source, dtype=float)
        if self._source.shape != shape:
            raise InputError("the source policy was learned for chains of other lengths")
        self._queues, self._layout = empty_queues(problem), action_layout(problem)
        self._value = np.zeros(1 + len(self._queues.observation))
        #: ζ, the steps taken, the TD error's mean square, and the least τ so far.
        self._running = np.array([float(source is not None), 0.0, 0.0, np.inf])

    def move_to(self, problem: Problem) -> None:
        """Go on with the same chains at another moment, when other delays are the good ones."""
        self.problem, self._layout, self._running[3] = problem, action_layout(problem), np.inf

    @property
    def policy(self) -> Floats:
        """The weights of the mean action, (1 − ζ)·own + ζ·source."""
        return self._theta + self._running[0] * (self._source - self._theta)

    def learn(self, steps: int) -> Floats:
        """Act and learn. Returns each step's delay τ, exploration included."""
        problem, delays_s = self.problem, np.empty(steps)
        _learn(
            problem.tables,
            self._queues,
            problem.most_shares,
            *self._layout,
            self._theta,
            self._source,
            self._omega,
            self._value,
            self._running,
            self._settings,
            self._rng,
            delays_s,
        )
        return delays_s

    def decide(self, observation: Floats | None = None) -> Decision:
        """The mean action's placement and shares; by default, at mean arrivals and no backlog."""
        t, (chain, stage, _) = self.problem.tables, self._layout
        action, by_arrivals, by_backlog = self.policy.T.copy()
        if observation is not None:
            action += by_arrivals * observation[chain] + by_backlog * observation[stage]
        place, claims = np.empty_like(t.current), np.empty(len(self.problem.stage_chain))
        decode(t, action, place, claims)
        return Decision(place, claims)


def action_layout(problem: Problem) -> tuple[Ints, Ints, Ints]:
    """Where each entry of the action finds its chain and stage in the observation.

    The third array lists the entries in use: a chain may have fewer hosts than slots.
    """
    chains = np.arange(len(problem.chains))
    first_stages = problem.function_stage[problem.tables.first[:-1]]
    scored = np.repeat(np.concatenate([problem.function_stage, first_stages]), SLOTS)
    stage = np.concatenate([scored, np.arange(len(problem.stage_chain))])
    chain = problem.stage_chain[stage]
    entry = np.arange(len(stage))
    used = (entry >= len(scored)) | (entry % SLOTS < problem.tables.choices[chain])
    return chain, len(chains) + stage, entry[used]


@njit(cache=True, error_model="numpy")
def _learn(
    t: Tables,
    q: Queues,
    most: int,
    chain: Ints,
    stage: Ints,
    used: Ints,
    theta: Floats,
    source: Floats,
    omega: Floats,
    value: Floats,
    running: Floats,
    h: Hyperparameters,
    rng: np.random.Generator,
    delays_s: Floats,
) -> None:
    zeta, taken, variance, least_s = running[0], running[1], running[2], running[3]
    action, psi = np.zeros(len(theta)), np.zeros(theta.shape)
    place, claims = np.empty(len(t.demand), np.int64), np.empty(len(q.chain))
    before = np.empty(len(q.observation))
    for step in range(len(delays_s)):
        if taken % h.episode_steps == 0:
            q.packets[:] = 0.0
            q.observation[:] = 0.0
        # The actor: a ~ N(θφ, 1), whose compatible features are ψ = (a − θφ)φᵀ.
        predicted, norm = 0.0, 0.0
        for entry in used:
            noise = rng.standard_normal()
            action[entry] = noise
            for k, phi in enumerate(
                (1.0, q.observation[chain[entry]], q.observation[stage[entry]])
            ):
                action[entry] += phi * ((1 - zeta) * theta[entry, k] + zeta * source[entry, k])
                psi[entry, k] = noise * phi
                predicted += omega[entry, k] * psi[entry, k]
                norm += psi[entry, k] ** 2
        for k in range(len(before)):
            before[k] = q.observation[k]
        decode(t, action, place, claims)
        delays_s[step] = advance(t, q, place, claims, most, rng)

        # The critic: δ = r + βV′ − V, with V = vᵀφ.
        least_s = min(least_s * (1 + h.forgetting), delays_s[step])
        reward = (least_s / delays_s[step]) ** h.sharpness
        delta, size = reward + (h.discount - 1) * value[0], 1.0
        for k in range(len(before)):
            delta += value[k + 1] * (h.discount * q.observation[k] - before[k])
            size += before[k] ** 2
        rate = max(h.value_rate, 1 / (taken + 1)) * delta / size
        value[0] += rate
        for k in range(len(before)):
            value[k + 1] += rate * before[k]

        # The advantage ωᵀψ is fitted to δ. Being compatible, ω is the actor's natural gradient.
        variance += max(0.01, 1 / (taken + 1)) * (delta**2 - variance)
        rate = h.advantage_rate * (delta / np.sqrt(variance + 1e-12) - predicted) / norm
        for entry in used:
            for k in range(FEATURES):
                omega[entry, k] += rate * psi[entry, k]
                theta[entry, k] += h.actor_rate * omega[entry, k] - h.shrinkage * theta[entry, k]
        zeta, taken = zeta * h.transfer_decay, taken + 1
    running[0], running[1], running[2], running[3] = zeta, taken, variance, least_s
