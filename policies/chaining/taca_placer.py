"""TACA on a moving constellation: each window is a new task, learned from a source policy."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from policies.chaining.chain import Decision
from policies.chaining.guide import guided_place
from policies.chaining.problem import Problem
from policies.chaining.queues import CLAIM_SCALE, action_size
from policies.chaining.search import Search
from policies.chaining.taca import Taca, action_layout
from policies.chaining.weights import FEATURES, SHIPPED, SLOTS, Source, load_weights
from skyslice.arrays import Floats
from skyslice.scenario.chains import Chaining

#: An untrained chain's score for a host falls by this much with each place in the ranking.
PREFERENCE = 1.0
#: The guide's host scores this much above the others, so that few are explored at once.
GUIDED_SCORE = 6.0


class TacaPlacer:
    """The source is `chaining.weights`, or else the shipped guide."""

    #: Without weights, the source is the last window's policy.
    usual_weights: Path | None = SHIPPED

    def __init__(self, seed: int = 0, settings: Chaining | None = None) -> None:
        self._settings = settings or Chaining()
        self._rng = np.random.default_rng(seed)
        self._search = Search(seed)
        self._source = Source(None, {})

    def place(self, problem: Problem) -> Decision:
        file = self._settings.weights or self.usual_weights
        is_known = all(chain.name in self._source.by_chain for chain in problem.chains)
        if file and self._source.guide is None and not is_known:
            self._source = load_weights(file, problem.chains)
        learner = new_learner(problem, self._source, self._rng)
        before = learner.decide()
        learner.learn(self._settings.learning_steps)
        decision = learner.decide()
        if _is_worse(problem, decision, before):
            decision = before
        elif not file:
            learned = split_policy(problem, learner.policy)
            self._source = Source(None, {**self._source.by_chain, **learned})
        decision = Decision(problem.settle(decision.place), decision.claims)
        if problem.fits(decision):
            return decision
        return Decision(self._search.place(problem).place, fallback=True)


class PaperTacaPlacer(TacaPlacer):
    """`taca-paper`: nothing of ours, unless `chaining.weights` has a guide."""

    usual_weights = None


def _is_worse(problem: Problem, decision: Decision, before: Decision) -> bool:
    if (decision.place == before.place).all():
        return problem.delay_s(decision) > problem.delay_s(before)
    return problem.cost(decision.place) > problem.cost(before.place)


def new_learner(problem: Problem, source: Source, rng: np.random.Generator) -> Taca:
    if source.guide is None:
        return Taca(problem, rng, join_policy(problem, source.by_chain))
    return _guided_learner(problem, source.guide, rng)


def _guided_learner(problem: Problem, guide: Floats, rng: np.random.Generator) -> Taca:
    """A learner whose source policy is the guide's placement, with the best shares."""
    place = guided_place(problem, guide)
    problem = problem.preferring(place)
    policy = np.zeros((action_size(problem), FEATURES))
    slots = (problem.tables.ranked[problem.function_chain] == place[:, None]).argmax(axis=1)
    policy[np.arange(len(place)) * SLOTS + slots, 0] = GUIDED_SCORE
    log_claims = np.log(problem.claims(Decision(place)))
    # Functions share CPUs and legs share links, so each kind has a scale of its own.
    is_function = np.isin(np.arange(len(log_claims)), problem.function_stage)
    for kind in (is_function, ~is_function):
        log_claims[kind] -= log_claims[kind].mean()
    policy[-len(log_claims) :, 0] = log_claims / CLAIM_SCALE
    return Taca(problem, rng, policy)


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
