"""Trains TACA on a scenario's chains, at many moments of its constellation."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from policies.chaining.problem import Problem
from policies.chaining.scenario import ScenarioChains
from policies.chaining.taca import Hyperparameters, Taca
from policies.chaining.taca_placer import join_policy, split_policy
from skyslice.arrays import Floats
from skyslice.errors import InputError
from skyslice.network import Network

VISIT_STEPS = 250
#: Smaller steps than for one task, as the policy has to suit every moment.
HYPERPARAMETERS = Hyperparameters(actor_rate=0.005, shrinkage=5e-5)


def moments(network: Network, times_s: Iterable[float]) -> list[Problem]:
    """The problem at each of these wall times, except those when some chain has no way."""
    chains = ScenarioChains(network)
    found = (chains.problem(network.graph(t_s), {})[1] for t_s in times_s)
    problems = [each for each in found if each and len(each.chains) == len(chains.chains)]
    if not problems:
        raise InputError(
            "at no moment can the stations of every chain reach each other; "
            "see `skyslice check` for their coverage"
        )
    return problems


def train(
    problems: Sequence[Problem],
    steps: int,
    rng: np.random.Generator,
    source: Mapping[str, Floats],
    progress: Callable[[range], Iterable[int]] = iter,
) -> dict[str, Floats]:
    """Each chain's weights, after visits to the problems in random order."""
    learner = Taca(problems[0], rng, join_policy(problems[0], source), HYPERPARAMETERS)
    for done in progress(range(0, steps, VISIT_STEPS)):
        learner.move_to(problems[int(rng.integers(len(problems)))])
        learner.learn(min(VISIT_STEPS, steps - done))
    return split_policy(problems[0], learner.policy)
