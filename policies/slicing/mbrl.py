"""The paper's allocator: a classifier of the SLA, plus a margin that bounds its errors (§3)."""

from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numba import njit

from policies.slicing.checks import State
from policies.slicing.learner import Arrays, Learner
from policies.slicing.pool import even_split
from policies.slicing.projectron import LEVEL, STATE, correct, score
from skyslice.arrays import Bools, Floats, Ints

BETA = 0.01
#: Error estimates start at this multiple of δ.
FIRST_ERROR = 0.55
#: The most support vectors and action levels of a slice. They bound its time and memory.
MAX_SUPPORT = 128
MAX_LEVELS = 512
#: Columns of `counts`: support vectors; the highest level; blocks a level; and the lowest level
#: predicted to meet the SLA in this window, or −1.
SIZE, TOP, STEP, LOWEST = range(4)


class _Model(NamedTuple):
    """Each array but `profile` has a row for each slice."""

    states: Floats
    #: The Projectron's support vectors, and their inverse Gram matrix.
    support: Floats
    inverse: Floats
    counts: Ints
    #: For each margin, how often a prediction with it was violated (Eq. 12).
    errors: Floats
    #: The classifier's h(state, level) in this window.
    scores: Floats
    profile: Floats


_stored_model = itemgetter(*_Model._fields[:-1])


@njit(cache=True)
def _decide(model: Arrays, delta: Floats) -> Floats:
    """§3.3: the fewest blocks predicted to meet the SLA, plus the smallest safe margin."""
    states, support, _, counts, errors, scores, profile = _Model(*model)
    wishes = np.empty(len(states))
    for i in range(len(states)):
        top = counts[i, TOP]
        score(support[i], counts[i, SIZE], states[i], profile, scores[i, : top + 1])
        lowest = margin = 0
        while lowest <= top and scores[i, lowest] <= 0.0:
            lowest += 1
        while margin < top and errors[i, margin] > delta[i]:
            margin += 1
        counts[i, LOWEST] = lowest if lowest <= top else -1
        wishes[i] = min(lowest + margin, top) * counts[i, STEP]
    return wishes


@njit(cache=True)
def _learn(model: Arrays, blocks: Ints, violated: Bools) -> bool:
    """§3.1 and §3.2. Returns whether a slice was violated at its highest level."""
    states, support, inverse, counts, errors, scores, profile = _Model(*model)
    outgrown = False
    for i in range(len(states)):
        top = counts[i, TOP]
        level = min(blocks[i] // counts[i, STEP], top)
        outgrown |= violated[i] and level == top
        if counts[i, LOWEST] >= 0 and scores[i, level] > 0.0:
            margin = level - counts[i, LOWEST]
            for m in range(0, margin + 1) if violated[i] else range(margin, top + 1):
                errors[i, m] += BETA * (violated[i] - errors[i, m])  # Eq. 12
        # Fewer blocks would have been violated too, and more would have been enough too.
        label = -1.0 if violated[i] else 1.0
        for other in range(0, level + 1) if violated[i] else range(level, top + 1):
            if label * scores[i, other] <= 0.0:
                counts[i, SIZE] = correct(
                    support[i], inverse[i], counts[i, SIZE], states[i], other, label, profile
                )
                score(support[i], counts[i, SIZE], states[i], profile, scores[i, : top + 1])
    return outgrown


class Mbrl(Learner):
    """The state is (requested, last peak) in blocks or, without requests, the scaled context."""

    def __init__(self, slices: int, budget: int, delta: Floats) -> None:
        # With five slices or fewer, as in the paper, a slice may ask for the whole pool at once.
        self._first_reach = min(budget, max(200, 5 * budget // slices))
        self._first_step = -(-self._first_reach // MAX_LEVELS)
        distance = np.arange(MAX_LEVELS + 1.0)
        self._profiles = {
            True: np.trim_zeros(np.exp(-(distance**2))),
            False: np.exp(-((distance * self._first_step / self._first_reach) ** 2)),
        }
        super().__init__(slices, budget, delta)
        self.rehearse()

    @property
    def support_sizes(self) -> Ints:
        return self.memory["counts"][:, SIZE].copy()

    def blank(self, sees_requests: bool, features: int) -> State:
        slices, width = self.slices, 2 if sees_requests else features
        top = -(-self._first_reach // self._first_step)
        return {
            "states": np.zeros((slices, width)),
            "last_peak": np.zeros(slices),
            "context_scale": np.ones(features),
            "support": np.zeros((slices, MAX_SUPPORT, STATE + width)),
            "inverse": np.zeros((slices, MAX_SUPPORT, MAX_SUPPORT)),
            "counts": np.tile([0, top, self._first_step, -1], (slices, 1)),
            "errors": np.outer(FIRST_ERROR * self.delta, np.ones(MAX_LEVELS + 1)),
            "scores": np.zeros((slices, MAX_LEVELS + 1)),
            "started": np.array(False),
        }

    def in_range(self, memory: State) -> bool:
        counts, levels = memory["counts"], memory["support"][..., LEVEL]
        most = [MAX_SUPPORT, MAX_LEVELS, self.budget, MAX_LEVELS]
        return bool(
            ((counts >= [0, 1, 1, -1]) & (counts <= most)).all()
            and ((levels >= 0) & (levels <= MAX_LEVELS)).all()
            and (memory["blocks"] >= 0).all()
        )

    def decide(self) -> Floats | Ints:
        memory = self.memory
        states, counts = memory["states"], memory["counts"]
        if self.sees_requests:
            states[:, 0] = memory["requested"] / counts[:, STEP]
            states[:, 1] = memory["last_peak"] / counts[:, STEP]
        else:
            scale = memory["context_scale"]
            np.maximum(scale, np.abs(memory["context"]).max(axis=0), out=scale)
            np.divide(memory["context"], scale, out=states)
        wishes = _decide(self._model(), self.delta)
        return wishes if memory["started"] else even_split(self.budget, self.slices)

    def learn(self, violated: Bools, peak: Floats | None) -> None:
        memory = self.memory
        if _learn(self._model(), memory["blocks"], violated):
            self._widen(violated)
        if peak is not None:
            memory["last_peak"] = peak
        memory["started"][()] = True

    def _model(self) -> Arrays:
        return *_stored_model(self.memory), self._profiles[self.sees_requests]

    def _widen(self, violated: Bools) -> None:
        """Double the range of each slice that was violated at the top of it."""
        counts = self.memory["counts"]
        reach = counts[:, TOP] * counts[:, STEP]
        for i in np.flatnonzero(violated & (self.memory["blocks"] >= reach)):
            wider = min(2 * reach[i], self.budget)
            step = max(counts[i, STEP], -(-wider // MAX_LEVELS))
            if step != counts[i, STEP]:
                counts[i, SIZE] = 0
                self.memory["errors"][i] = FIRST_ERROR * self.delta[i]
            counts[i, TOP], counts[i, STEP] = -(-wider // step), step
