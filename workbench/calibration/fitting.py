"""Splits a series of delays into the parts of the access model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.special import gammaincinv

from skyslice.arrays import Floats

#: Delays within this long after a reconfiguration, or just before, belong to its spike.
SPIKE_S, _EARLY_S = 0.2, 0.1
#: A period needs this many delays to have a level.
_LEAST_IN_PERIOD = 10
#: The spread is fitted at these quantiles, which reach as far into the tail as users look.
_SHARES = np.append(np.linspace(0.02, 0.98, 49), 0.99)


class Series(NamedTuple):
    t_s: Floats
    delay_ms: Floats


class Parts(NamedTuple):
    """Of one or more series. A level is the median of one period."""

    #: Each delay outside the spikes, less its period's level.
    spread_ms: Floats
    levels_ms: Floats
    #: Each level less the one before.
    steps_ms: Floats
    #: The greatest delay at each reconfiguration, above the level that follows.
    peaks_ms: Floats

    @classmethod
    def joined(cls, parts: Sequence["Parts"]) -> "Parts":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))


class Wait(NamedTuple):
    """A gamma distribution."""

    mean_ms: float
    shape: float


def find_phase_s(series: Series, every_s: float, step_s: float) -> float:
    """The time within the period at which delays most often peak, to the nearest `step_s`."""
    excess_ms = series.delay_ms - np.median(series.delay_ms)
    phases_s = np.arange(0, every_s, step_s)
    within_s = series.t_s % every_s

    def mean_excess_ms(phase_s: float) -> float:
        is_near = (within_s - phase_s + _EARLY_S / 2) % every_s < _EARLY_S + _EARLY_S / 2
        return float(excess_ms[is_near].mean()) if is_near.any() else -np.inf

    return float(max(phases_s, key=mean_excess_ms))


def split(series: Series, every_s: float, phase_s: float) -> Parts:
    periods, since_s = np.divmod(series.t_s - phase_s + _EARLY_S, every_s)
    starts = np.flatnonzero(np.diff(periods)) + 1
    spreads, levels, peaks = [], [], []
    for delay_ms, age_s in zip(
        np.split(series.delay_ms, starts), np.split(since_s, starts), strict=True
    ):
        is_spike = age_s < _EARLY_S + SPIKE_S
        if len(calm_ms := delay_ms[~is_spike]) >= _LEAST_IN_PERIOD:
            levels.append(level_ms := np.median(calm_ms))
            spreads.append(calm_ms - level_ms)
            peaks += [delay_ms[is_spike].max() - level_ms] if is_spike.any() else []
    return Parts(np.concatenate([[], *spreads]), np.array(levels), np.diff(levels), np.array(peaks))


def fit_wait(spread_ms: Floats) -> Wait:
    """By least squares on quantiles, so that a few outliers count for little."""
    wanted_ms = np.quantile(spread_ms, _SHARES)

    def errors_ms(values: Floats) -> Floats:
        start_ms, mean_ms, shape = values
        return start_ms + mean_ms * gammaincinv(shape, _SHARES) / shape - wanted_ms

    first = wanted_ms[0], max(wanted_ms.mean() - wanted_ms[0], 0.1), 2
    _, *wait = least_squares(errors_ms, first, bounds=([-np.inf, 0, 0.2], [np.inf, 500, 50])).x
    return Wait(*wait)


def step_ms(steps_ms: Floats, light_steps_ms: Floats, directions: int) -> float:
    """The `step_ms` of each direction that, beside light time's own steps, gives these."""
    if not len(steps_ms):
        return 0.0
    # The median is robust to the odd change of route. A normal step's is 0.674 deviations.
    measured, light = (
        np.median(np.abs(each)) / 0.674 if len(each) else 0 for each in (steps_ms, light_steps_ms)
    )
    # Each step is the difference of two even draws from 0 to 2 × step_ms, in each direction.
    return float(np.sqrt(max(measured**2 - light**2, 0) * 3 / 2 / directions))
