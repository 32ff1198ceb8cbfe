"""The learned distribution of a forecast's standardised errors, as a table of P(z > knot)."""

import numpy as np
from numba import njit
from scipy.special import ndtr

from skyslice.arrays import Floats

#: Knots are a fifth of a deviation apart near 0, and ever wider towards 200 deviations.
SPACING, BELOW, ABOVE = 0.1, 14, 54
KNOTS = 2 * np.sinh(SPACING * np.arange(-BELOW, ABOVE))
#: Before any data: normal, but for a small part with a power-law tail.
FIRST_TABLE = 0.99 * ndtr(-KNOTS) + 0.005 * (1 - KNOTS / np.sqrt(2 + KNOTS**2))
#: That table counts as this many observations, and the oldest fade after this many.
PRIOR_COUNT = 1000.0
MAX_COUNT = 3000.0


@njit(cache=True)
def exceedance(table: Floats, z: float) -> float:
    """P(error > z)."""
    if not z > KNOTS[0]:
        return 1 - (1 - table[0]) * (KNOTS[0] / z) ** 2
    if z >= KNOTS[-1]:
        return table[-1] * (KNOTS[-1] / z) ** 2
    place = np.log(z / 2 + np.sqrt(z * z / 4 + 1)) / SPACING + BELOW
    knot = min(int(place), len(table) - 2)
    return table[knot] + (place - knot) * (table[knot + 1] - table[knot])


@njit(cache=True)
def absorb(table: Floats, low: float, high: float, count: float) -> None:
    """Add an error between `low` and `high`, spread over that interval as the table expects."""
    above = exceedance(table, high)
    scale = 1 / max(exceedance(table, low) - above, 1e-300)
    rate = 1 / min(PRIOR_COUNT + count, MAX_COUNT)
    for knot in range(len(table)):
        beyond = min(max((table[knot] - above) * scale, 0.0), 1.0)
        # A trace of the first table keeps every error possible, and so within a price's reach.
        table[knot] += rate * (0.99 * beyond + 0.01 * FIRST_TABLE[knot] - table[knot])
