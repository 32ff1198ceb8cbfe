"""What is remembered of past demand: a few running means, and the size of its steps."""

import math

import numpy as np
from numba import njit

from skyslice.arrays import Floats

#: One row a slice, and a last row for the mean slice. A rise is the peak less the request.
HISTORY = np.dtype(
    [
        (name, float)
        for name in (
            "windows",  # counted in the last row only, like the next
            "busy",  # windows not known to be idle
            "peaks",  # windows whose peak was shown
            "requested",
            "last_peak",
            "fast_peak",
            "slow_peak",
            "largest_peak",  # which fades
            "fast_rise",
            "slow_rise",
            "divisor",  # of every exact peak so far
            "changes",  # how many peaks bear the divisor out
            "unit",  # demand comes in multiples of this
            "median",  # of this window's forecast
        )
    ]
)
#: The rates of the fast and the slow running means.
FAST = 0.25
SLOW = 0.04
#: The largest peak fades by this share in 1 / δ windows, so it outlasts the gaps between bursts.
LARGEST_FADE = 0.3
#: A common divisor is trusted after this many changes in demand.
ENOUGH_CHANGES = 8


@njit(cache=True)
def remember(past: np.void, peak: float, rise: float) -> None:
    past["peaks"] += 1
    fast, slow = max(FAST, 1 / past["peaks"]), max(SLOW, 1 / past["peaks"])
    past["last_peak"] = peak
    past["fast_peak"] += fast * (peak - past["fast_peak"])
    past["slow_peak"] += slow * (peak - past["slow_peak"])
    past["fast_rise"] += fast * (rise - past["fast_rise"])
    past["slow_rise"] += slow * (rise - past["slow_rise"])


@njit(cache=True)
def note_largest(past: np.void, peak: float, delta: float) -> None:
    past["largest_peak"] = max(peak, (1 - LARGEST_FADE * delta) * past["largest_peak"])


@njit(cache=True)
def note_steps(past: np.void, pool: np.void, peak: float) -> None:
    """If users need three blocks each, a fourth block serves nobody: find such a unit."""
    if peak > 0:
        for row in (past, pool):
            row["divisor"] = math.gcd(int(row["divisor"]), int(peak))
            row["changes"] += past["peaks"] > 0 and peak != np.ceil(past["last_peak"])


@njit(cache=True)
def unit_of(past: np.void, pool: np.void) -> float:
    if past["changes"] >= ENOUGH_CHANGES:
        return past["divisor"]
    return pool["divisor"] if pool["changes"] >= ENOUGH_CHANGES else 1.0


@njit(cache=True)
def note_context(moments: Floats, context: Floats, windows: float) -> None:
    """Each feature's running mean (row 0) and variance (row 1), over all slices."""
    for i in range(len(context)):
        rate = 1 / (min(windows, 5000.0) * len(context) + i + 1)
        for k in range(context.shape[1]):
            gap = context[i, k] - moments[0, k]
            moments[0, k] += rate * gap
            moments[1, k] = (1 - rate) * (moments[1, k] + rate * gap * gap)
