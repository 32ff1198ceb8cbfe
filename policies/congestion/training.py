"""Trains QLCC's table on random links: Q-learning, and then a search on whole episodes.

Q-learning finds the table's shape from nothing, but leaves it noisy, and one round's reward hardly
shows fairness or slow starvation. So the table is smoothed, and improved by an evolution strategy
that tries each change both ways on the same link.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from policies.congestion.layout import EDGES, GAINS, SHAPE, STATES
from policies.congestion.links import MIX, Episode, draw_episodes
from policies.congestion.qlearning import QLearner
from skyslice.arrays import Floats, Ints

#: The smooth table is a sum of one term for each of these groups of features.
TERMS = ((), *((name,) for name in EDGES), ("queue", "jitter"), ("queue", "loss"))


@dataclass(frozen=True)
class Settings:
    q_generations: int = 8
    search_generations: int = 100
    #: For each entry of `links.MIX`, in a generation of search. Q-learning takes three times as
    #: many, and validation twice.
    links: int = 16
    #: The search's first step, which falls to a tenth of this.
    step: float = 3.0


@dataclass(frozen=True)
class Trained:
    table: Ints
    #: The validation score after each stage.
    scores: dict[str, float]


def train(settings: Settings, seed: int, done: Callable[[], None] = lambda: None) -> Trained:
    """The table of whichever stage validates best. `done` is called after each generation."""
    rng = np.random.default_rng(seed)
    validation = draw_episodes(rng, 2 * settings.links)
    learner = QLearner()
    for _ in range(settings.q_generations):
        learner.learn(draw_episodes(rng, 3 * settings.links))
        done()
    basis = smooth_basis()
    gains = _smoothed(np.array(GAINS)[learner.table], learner.tries.sum(axis=-1), basis)
    tables = {"q-learning": learner.table, "smoothed": nearest_actions(gains)}
    for step in np.linspace(settings.step, settings.step / 10, settings.search_generations):
        episodes = draw_episodes(rng, settings.links)
        gains += step * _ascent(gains, basis, episodes, rng)
        done()
    tables["searched"] = nearest_actions(gains)
    scores = {stage: score(table, validation) for stage, table in tables.items()}
    return Trained(tables[max(scores, key=scores.__getitem__)], scores)


def score(table: Ints, episodes: Sequence[Episode]) -> float:
    return float(np.mean([episode.score(table) for episode in episodes]))


def nearest_actions(gains: Floats) -> Ints:
    return np.searchsorted(np.convolve(GAINS, [0.5, 0.5], "valid"), gains).reshape(SHAPE)


def smooth_basis() -> Floats:
    """A row for each direction of search: how much it changes the gain in each state."""
    bins = dict(zip(EDGES, np.indices(SHAPE), strict=True))
    # With no queue at all the link may be far from full, so larger changes are worth trying.
    reach = np.where(bins["queue"] == 0, 1.5, 1)
    rows = []
    for term in TERMS:
        for cell in np.ndindex(*(len(EDGES[name]) + 1 for name in term)):
            row = np.full(SHAPE, 30.0 if "queue" in term else 10.0)
            for name, index in zip(term, cell, strict=True):
                row *= bins[name] == index
            rows.append((gaussian_filter1d(row, 0.7, axis=0) * reach).ravel())
    return np.array(rows)


def _smoothed(gains: Ints, tries: Floats, basis: Floats) -> Floats:
    """The sum of smooth terms that is nearest to the table in the states that were visited."""
    weights = STATES * tries.ravel() / tries.sum()
    mean = np.average(gains.ravel(), weights=weights)
    weighted = basis * weights
    ridge = 30.0**2 * STATES / 50 * np.eye(len(basis))
    return (
        mean
        + np.linalg.solve(weighted @ basis.T + ridge, weighted @ (gains.ravel() - mean)) @ basis
    )


def _ascent(
    gains: Floats, basis: Floats, episodes: Sequence[Episode], rng: np.random.Generator
) -> Floats:
    changes = rng.normal(size=(len(episodes), len(basis))) @ basis
    gained = np.array(
        [
            episode.score(nearest_actions(gains + change))
            - episode.score(nearest_actions(gains - change))
            for episode, change in zip(episodes, changes, strict=True)
        ]
    ).reshape(-1, len(MIX))
    # Each kind of link has an equal say, and no single episode has much.
    gained /= 1.5 * np.median(np.abs(gained), axis=0) + 1e-9
    return gained.clip(-3, 3).ravel() @ changes / len(episodes)
