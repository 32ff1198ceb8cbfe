"""TACA on a moving constellation: each window is a new task, learned from a source policy."""

from collections.abc import Mapping

import numpy as np

from policies.chaining.chain import Decision
from policies.chaining.problem import Problem
from policies.chaining.queues import action_size
from policies.chaining.search import Search
from policies.chaining.taca import Taca, action_layout
from policies.chaining.weights import FEATURES, SLOTS, load_weights
from skyslice.arrays import Floats
from skyslice.scenario.chains import Chaining

#: An untrained chain's score for a host falls by this much with each place in the ranking.
PREFERENCE = 1.0


class TacaPlacer:
    """The source is `chaining.weights` if there are any, and otherwise the last window's policy."""

    def __init__(self, seed: int = 0, settings: Chaining | None = None) -> None:
        self._settings = settings or Chaining()
        self._rng = np.random.default_rng(seed)
        self._search = Search(seed)
        self._source: dict[str, Floats] = {}

    def place(self, problem: Problem) -> Decision:
        file = self._settings.weights
        if file and any(chain.name not in self._source for chain in problem.chains):
            self._source = load_weights(file, problem.chains)
        learner = Taca(problem, self._rng, join_policy(problem, self._source))
        before = learner.decide()
        learner.learn(self._settings.learning_steps)
        decision = learner.decide()
        if problem.cost(decision.place) > problem.cost(before.place):
            decision = before
        elif not file:
            self._source |= split_policy(problem, learner.policy)
        decision = Decision(problem.settle(decision.place), decision.claims)
        if problem.fits(decision):
            return decision
        return Decision(self._search.place(problem).place, fallback=True)


def split_policy(problem: Problem, policy: Floats) -> dict[str, Floats]:
    """Each chain's weights, by its name."""
    owner = action_layout(problem).chain
    return {chain.name: policy[owner == index] for index, chain in enumerate(problem.chains)}


def join_policy(problem: Problem, weights: Mapping[str, Floats]) -> Floats:
    """A policy from each chain's weights. A chain without any prefers a small detour."""
    policy = np.zeros((action_size(problem), FEATURES))
    functions, chains = len(problem.function_chain), len(problem.chains)
    preference = np.tile(PREFERENCE * np.arange(SLOTS), chains)
    policy[functions * SLOTS : (functions + chains) * SLOTS, 0] = -preference
    owner = action_layout(problem).chain
    for index, chain in enumerate(problem.chains):
        if chain.name in weights:
            policy[owner == index] = weights[chain.name]
    return policy
