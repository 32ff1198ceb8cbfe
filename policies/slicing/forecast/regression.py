"""Online regression for a normal variable that is known only to lie in an interval.

An exact demand, a censored one and a bare met-or-violated label are all such intervals.
"""

import math

import numpy as np
from numba import njit

from skyslice.arrays import Floats

#: An observation further out than this many deviations is learned as if it lay there.
OUTLIER = 4.2
#: A model's rows: this window's inputs, the weights, their prior variances, then their covariance.
INPUTS, WEIGHTS, PRIOR, COVARIANCE = range(4)


def new_models(means: Floats, variances: Floats) -> Floats:
    """One model for each row of prior means and variances."""
    rows = np.stack([np.zeros_like(means), means, variances], axis=1)
    return np.concatenate([rows, variances[:, None] * np.eye(means.shape[1])], axis=1)


@njit(cache=True)
def predict(model: Floats, inputs: Floats, gain: Floats) -> tuple[float, float]:
    """The linear prediction and its variance. Fills `gain`, which `update` needs."""
    mean = variance = 0.0
    for j in range(len(inputs)):
        gain[j] = 0.0
    for j in range(len(inputs)):
        value = inputs[j]
        for k in range(len(inputs)):
            gain[k] += model[COVARIANCE + j, k] * value
    for j in range(len(inputs)):
        mean += model[WEIGHTS, j] * inputs[j]
        variance += gain[j] * inputs[j]
    return mean, max(variance, 0.0)


@njit(cache=True)
def update(model: Floats, gain: Floats, slope: float, curvature: float, forgetting: float) -> None:
    """A Kalman step, from the log evidence's slope and curvature in the prediction.

    Each weight's variance then grows by the share `forgetting`, but never past its prior.
    """
    size = model.shape[1]
    for j in range(size):
        value = gain[j]
        model[WEIGHTS, j] += slope * value
        for k in range(size):
            model[COVARIANCE + j, k] -= curvature * (value * gain[k])
    for j in range(size):
        gain[j] = 1 + forgetting / 2 if model[COVARIANCE + j, j] < model[PRIOR, j] else 1.0
    for j in range(size):
        value = gain[j]
        for k in range(size):
            model[COVARIANCE + j, k] *= value * gain[k]
        # Collinear inputs would otherwise let rounding make the matrix indefinite.
        model[COVARIANCE + j, j] *= 1 + 1e-9


@njit(cache=True)
def truncated_moments(low: float, high: float) -> tuple[float, float, float]:
    """E[z], E[z²] and E[z⁴] of a standard normal z between `low` and `high`."""
    if low > OUTLIER:
        low, high = OUTLIER, OUTLIER + high - low
    elif high < -OUTLIER:
        low, high = low - high - OUTLIER, -OUTLIER
    low = max(low, -8.0)
    high = max(min(high, 8.0), low + 1e-2)
    mass = (math.erfc(low / 2**0.5) - math.erfc(high / 2**0.5)) * (np.pi / 2) ** 0.5
    at_low, at_high = np.exp(-low * low / 2) / mass, np.exp(-high * high / 2) / mass
    second = 1 + low * at_low - high * at_high
    return at_low - at_high, second, 3 * second + low**3 * at_low - high**3 * at_high
