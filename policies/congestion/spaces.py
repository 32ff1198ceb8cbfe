"""What training searches: how a row of numbers becomes a `Control`. All zeros is its start."""

from dataclasses import astuple, dataclass
from functools import cache
from typing import Protocol

import numpy as np
from scipy.ndimage import gaussian_filter1d

from policies.congestion.control import (
    HAND_SET,
    LEAST,
    MOST,
    MOST_WEIGHT,
    WEIGHTS_SHAPE,
    Control,
)
from policies.congestion.layout import EDGES, GAINS, SHAPE, STATES
from policies.congestion.tables import Threshold
from skyslice.arrays import Floats, Ints

#: The smooth table is a sum of one term for each of these groups of features.
TERMS = ((), *((name,) for name in EDGES), ("queue", "jitter"), ("queue", "loss"))
#: What a change of 1 does: to a constant, as a share of its range; to a weight; and to `Threshold`.
CONSTANT_UNIT, WEIGHT_UNIT = 0.08, 55
THRESHOLD_UNITS = (25, 0.2, 0.25, 0.4, 0.12)


class Space(Protocol):
    @property
    def origin(self) -> Floats: ...

    def control(self, numbers: Floats) -> Control: ...


@dataclass(frozen=True, eq=False)
class LearnerSpace:
    """The constants, the signals' weights, and smooth changes to a table of gains."""

    gains: Floats

    @property
    def origin(self) -> Floats:
        return np.zeros(HAND_SET.size + np.prod(WEIGHTS_SHAPE) + len(smooth_basis()))

    def control(self, numbers: Floats) -> Control:
        constants, weights, terms = np.split(
            numbers, np.cumsum([HAND_SET.size, np.prod(WEIGHTS_SHAPE)])
        )
        weights = (WEIGHT_UNIT * weights).clip(-MOST_WEIGHT, MOST_WEIGHT).reshape(WEIGHTS_SHAPE)
        table = nearest_actions(self.gains + terms @ smooth_basis())
        return Control(table, _constants(constants), np.rint(weights).astype(int))


class RivalSpace:
    """The constants, and `Threshold`'s numbers."""

    @property
    def origin(self) -> Floats:
        return np.zeros(HAND_SET.size + len(THRESHOLD_UNITS))

    def control(self, numbers: Floats) -> Control:
        constants, own = np.split(numbers, [HAND_SET.size])
        rule = Threshold(*(astuple(Threshold()) + own * THRESHOLD_UNITS))
        return Control(nearest_actions(rule.gain(_corners())), _constants(constants))


def _constants(numbers: Floats) -> Ints:
    changes = numbers.reshape(HAND_SET.shape) * CONSTANT_UNIT * (MOST - LEAST)
    return np.rint(HAND_SET + changes).clip(LEAST, MOST).astype(int)


@cache
def _corners() -> dict[str, Ints]:
    """Each feature's lower edge, in every state."""
    bins = zip(EDGES.items(), np.indices(SHAPE), strict=True)
    return {name: np.array((0, *edges))[index] for (name, edges), index in bins}


def nearest_actions(gains: Floats) -> Ints:
    return np.searchsorted(np.convolve(GAINS, [0.5, 0.5], "valid"), gains).reshape(SHAPE)


@cache
def smooth_basis() -> Floats:
    """A row for each direction of search: how much it changes the gain in each state."""
    bins = dict(zip(EDGES, np.indices(SHAPE), strict=True))
    # With no queue at all the link may be far from full, so larger changes are worth trying.
    reach = np.where(bins["queue"] == 0, 1.5, 1)
    rows = []
    for term in TERMS:
        for cell in np.ndindex(*(len(EDGES[name]) + 1 for name in term)):
            row = np.full(SHAPE, 18.0 if "queue" in term else 6.0)
            for name, index in zip(term, cell, strict=True):
                row *= bins[name] == index
            rows.append((gaussian_filter1d(row, 0.7, axis=0) * reach).ravel())
    return np.array(rows)


def smooth_fit(gains: Ints, tries: Floats) -> Floats:
    """The sum of smooth terms that is nearest to the table in the states that were visited."""
    basis, weights = smooth_basis(), STATES * tries.ravel() / tries.sum()
    mean = np.average(gains.ravel(), weights=weights)
    weighted = basis * weights
    ridge = 18.0**2 * STATES / 50 * np.eye(len(basis))
    terms = np.linalg.solve(weighted @ basis.T + ridge, weighted @ (gains.ravel() - mean))
    return mean + terms @ basis
