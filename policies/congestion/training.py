"""Trains QLCC on random links: Q-learning, and then a search on whole episodes.

Q-learning finds the table's shape from nothing, but leaves it noisy, and one round's reward hardly
shows fairness or slow starvation. So the table is smoothed, and `policies.evolution` improves it
together with the constants and the signals' weights.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from policies.congestion.control import Control
from policies.congestion.layout import GAINS
from policies.congestion.links import Episode, Links
from policies.congestion.qlearning import QLearner
from policies.congestion.spaces import LearnerSpace, RivalSpace, Space, smooth_fit
from policies.evolution import Budget, Mapper, evolve
from skyslice.arrays import Floats

Q_GENERATIONS = 8


@dataclass(frozen=True)
class Trained:
    control: Control
    #: The score after each stage, on links that no stage learned from.
    scores: dict[str, float]


@dataclass(frozen=True)
class _Task:
    space: Space
    links: Links

    @property
    def kinds(self) -> Sequence[str]:
        return self.links.mix

    def episode(self, kind: str, rng: np.random.Generator) -> Callable[[Floats], float]:
        episode = self.links.draw(rng, kind)
        return lambda numbers: episode.score(self.space.control(numbers))


def train(
    links: Links,
    budget: Budget,
    seed: int,
    mapper: Mapper = map,
    tick: Callable[[], object] = lambda: None,
) -> Trained:
    """`tick` is called after each generation of search."""
    rng, learner = np.random.default_rng([seed, 1]), QLearner()
    for _ in range(Q_GENERATIONS):
        learner.learn(links.draw_each(rng, budget.episodes))
    space = LearnerSpace(smooth_fit(np.array(GAINS)[learner.table], learner.tries.sum(axis=-1)))
    numbers = evolve(_Task(space, links), space.origin, budget, seed, mapper, tick)
    stages = {
        "q-learning": Control(learner.table),
        "smoothed": space.control(space.origin),
        "searched": space.control(numbers),
    }
    return _best(stages, links, budget, seed)


def tune_rival(
    links: Links,
    budget: Budget,
    seed: int,
    mapper: Mapper = map,
    tick: Callable[[], object] = lambda: None,
) -> Trained:
    """The same search on the same episodes, over `Threshold`'s numbers and the constants."""
    space = RivalSpace()
    numbers = evolve(_Task(space, links), space.origin, budget, seed, mapper, tick)
    stages = {"by hand": space.control(space.origin), "searched": space.control(numbers)}
    return _best(stages, links, budget, seed)


def score(control: Control, episodes: Sequence[Episode]) -> float:
    return float(np.mean([episode.score(control) for episode in episodes]))


def _best(stages: dict[str, Control], links: Links, budget: Budget, seed: int) -> Trained:
    unseen = links.draw_each(np.random.default_rng([seed, 2]), 2 * budget.episodes)
    scores = {stage: score(control, unseen) for stage, control in stages.items()}
    return Trained(stages[max(scores, key=scores.__getitem__)], scores)
