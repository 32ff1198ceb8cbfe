"""The Projectron (Orabona, Keshet and Caputo): a kernel perceptron with a small support set.

A point is a state and an action level. The Gaussian kernel is a factor for the state times
`profile[distance between levels]`, so one pass over the support scores every action. A row of
`support` is the coefficient α, the level, then the state.
"""

import numpy as np
from numba import njit

from skyslice.arrays import Floats

ETA = 0.1
#: Beyond this the kernel is zero in floating point, and `exp` is slow to find that out.
_UNDERFLOW = 746.0
ALPHA, LEVEL, STATE = 0, 1, 2


@njit(cache=True)
def _closeness(row: Floats, state: Floats) -> float:
    distance = 0.0
    for k in range(len(state)):
        distance += (row[STATE + k] - state[k]) ** 2
    return np.exp(-distance) if distance < _UNDERFLOW else 0.0


@njit(cache=True)
def score(support: Floats, size: int, state: Floats, profile: Floats, scores: Floats) -> None:
    """Fill `scores` with h(state, level) for every level. Positive predicts that the SLA is met."""
    scores[:] = 0.0
    for j in range(size):
        weight = support[j, ALPHA] * _closeness(support[j], state)
        if weight != 0.0:
            centre = int(support[j, LEVEL])
            for level in range(
                max(0, centre - len(profile) + 1), min(len(scores), centre + len(profile))
            ):
                scores[level] += weight * profile[abs(level - centre)]


@njit(cache=True)
def _drop_oldest(support: Floats, inverse: Floats, size: int) -> None:
    """Remove the first support vector, and its row and column from the inverse Gram matrix."""
    first = inverse[0].copy()
    for j in range(1, size):
        for k in range(support.shape[1]):
            support[j - 1, k] = support[j, k]
        for k in range(1, size):
            inverse[j - 1, k - 1] = inverse[j, k] - first[j] * first[k] / first[0]


@njit(cache=True)
def correct(
    support: Floats,
    inverse: Floats,
    size: int,
    state: Floats,
    level: int,
    label: float,
    profile: Floats,
) -> int:
    """Learn from a mistake at one point, labelled +1 or −1. Returns the support's new size."""
    if size == len(support):
        _drop_oldest(support, inverse, size)
        size -= 1
    kernel, projection = np.zeros(size), np.zeros(size)
    for j in range(size):
        gap = abs(level - int(support[j, LEVEL]))
        if gap < len(profile):
            kernel[j] = _closeness(support[j], state) * profile[gap]
    residual = 1.0
    for j in range(size):
        for k in range(size):
            projection[j] += inverse[j, k] * kernel[k]
        residual -= projection[j] * kernel[j]
    if residual <= ETA**2:
        for j in range(size):
            support[j, ALPHA] += label * projection[j]
        return size
    for j in range(size):
        for k in range(size):
            inverse[j, k] += projection[j] * projection[k] / residual
        inverse[j, size] = inverse[size, j] = -projection[j] / residual
    inverse[size, size] = 1.0 / residual
    support[size, ALPHA], support[size, LEVEL] = label, level
    for k in range(len(state)):
        support[size, STATE + k] = state[k]
    return size + 1
