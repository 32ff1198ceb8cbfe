"""The evolution strategy that tunes learned policies and their hand-written rivals alike.

It judges whole episodes, and so sees what one step's reward hides: fairness, slow starvation, and
what a choice costs others. Each random change is tried both ways on the same episode.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from skyslice.arrays import Floats

#: Like `map`: results in the order of the jobs. `ProcessPoolExecutor.map` is one.
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


class Task(Protocol):
    """Numbers to tune, in units such that a change of 1 in all of them is worth trying."""

    @property
    def kinds(self) -> Sequence[str]:
        """The kinds of episode. Each has an equal say; name one twice to give it more."""

    def episode(self, kind: str, rng: np.random.Generator) -> Callable[[Floats], float]:
        """Draw an episode. Returns how some numbers score on it, where higher is better."""


@dataclass(frozen=True)
class Budget:
    generations: int
    #: Of each kind, in a generation.
    episodes: int
    #: The first step, which falls to a tenth of this.
    step: float = 1.0
    #: The share of each step's length by which numbers return to their start. It holds in place
    #: those that have no effect, which noise would carry off.
    decay: float = 0.0


def evolve(
    task: Task,
    start: Floats,
    budget: Budget,
    seed: int,
    mapper: Mapper = map,
    tick: Callable[[], object] = lambda: None,
) -> Floats:
    """Better numbers than `start`. Any `mapper` gives the same. `tick` follows each generation."""
    numbers = start.astype(float)
    for generation, left in enumerate(np.linspace(1, 0, budget.generations).tolist()):
        # Wide changes stand out from the noise, and narrow ones find the very top.
        spread, step = 0.4 + 0.6 * left, budget.step * (0.1 + 0.9 * left)
        jobs = [(kind, (seed, generation, index)) for index, kind in enumerate(task.kinds)]
        slopes = mapper(partial(_slope, task, numbers, spread, budget.episodes), jobs)
        numbers = numbers + step * (
            np.mean(list(slopes), axis=0) - budget.decay * (numbers - start)
        )
        tick()
    return numbers


def _slope(
    task: Task, numbers: Floats, spread: float, episodes: int, job: tuple[str, Sequence[int]]
) -> Floats:
    """The direction in which one kind's scores rise, on the scale of their typical change."""
    kind, seed = job
    rng = np.random.default_rng(seed)
    changes, gained = rng.normal(size=(episodes, len(numbers))), np.empty(episodes)
    for index, change in enumerate(spread * changes):
        score = task.episode(kind, rng)
        gained[index] = score(numbers + change) - score(numbers - change)
    # The root keeps a rare collapse, which is mostly luck, from drowning all the other episodes.
    say = np.sign(gained) * np.sqrt(np.abs(gained))
    say /= np.abs(say).mean() + 1e-12
    return (say[:, None] * changes).mean(axis=0)
