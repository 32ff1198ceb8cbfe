"""The competing views of a slice's demand, and the inputs of their regressions.

A view says: warp(peak − base) = location + deviation × error. Location and log deviation are
linear in the inputs below, and the error's distribution is learned.
"""

import numpy as np
from numba import njit

from skyslice.arrays import Floats

ROOT, LOG, LINEAR = range(3)
#: Each view's warp; whether its base is the request, or else 0; whether all slices train one
#: model; and the windows that it remembers.
WARP, FROM_REQUEST, SHARED, MEMORY = np.array(
    [
        (ROOT, True, True, 2000),
        (LOG, False, True, 2000),
        (ROOT, True, False, 1000),
        (LOG, False, False, 1000),
        (LINEAR, False, False, 1000),
        (ROOT, False, False, 40),
    ]
).T.copy()
VIEWS = len(WARP)

#: One for each slice and view.
FORECAST = np.dtype(
    [
        (name, float)
        for name in (
            "weight",
            "location",
            "deviation",  # with the location's own uncertainty
            "drift",  # running mean of the errors
            "unrest",  # running mean of the squared standardised errors, less 1
            "fast_error",  # running means of the errors' size
            "slow_error",
        )
    ]
)
#: Inputs that every regression has, and further inputs for each context feature.
LOCATION_INPUTS, LOCATION_INPUTS_EACH = 9, 5
SPREAD_INPUTS, SPREAD_INPUTS_EACH = 4, 1
#: Prior deviations of the location's weights. The first two are shares of a view's scale.
INTERCEPT_SD = 0.25
CONTEXT_SD = 0.14
DEMAND_SD = 0.25
POOL_SD = 0.17
PRODUCT_SD = 0.2
#: Prior deviations of the log deviation's intercept and other weights.
SPREAD_INTERCEPT_SD = 0.45
SPREAD_SD = 0.13
#: The first deviation, as a share of a view's scale; the first demand, of an even share.
FIRST_SPREAD = 0.13
FIRST_DEMAND = 0.3


@njit(cache=True)
def owner(view: int, i: int) -> int:
    """The slice in whose row slice i's models and error table are kept."""
    return 0 if SHARED[view] else i


@njit(cache=True)
def noise_variance(log_deviation: float, forecast: np.void) -> float:
    """The regression's variance, scaled by how large the errors have been of late."""
    volatility = (forecast["fast_error"] + 1e-3) / (forecast["slow_error"] + 1e-3)
    return volatility * np.exp(2 * min(max(log_deviation, -7.0), 25.0))


@njit(cache=True)
def warp(view: int, blocks: float) -> float:
    if WARP[view] == ROOT:
        return np.sqrt(blocks)
    return np.log(blocks) if WARP[view] == LOG else blocks


@njit(cache=True)
def edge(view: int, past: np.void, blocks: float) -> float:
    """Where, on the view's scale, peaks begin to exceed these blocks."""
    above = blocks - FROM_REQUEST[view] * past["requested"]
    return warp(view, above + past["unit"]) if above >= 0 else -np.inf


@njit(cache=True)
def error(view: int, past: np.void, forecast: np.void, blocks: float) -> float:
    """The standardised error above which these blocks are too few."""
    return (edge(view, past, blocks) - forecast["location"]) / forecast["deviation"]


@njit(cache=True)
def blocks_at(view: int, past: np.void, forecast: np.void, z: float) -> float:
    """The fewest blocks, in whole units, that cover a standardised error of z."""
    value = forecast["location"] + z * forecast["deviation"]
    if WARP[view] == ROOT:
        value = max(value, 0.0) ** 2
    elif WARP[view] == LOG:
        value = np.exp(min(value, 40.0))
    blocks = max(value - past["unit"], 0.0) + FROM_REQUEST[view] * past["requested"]
    return np.ceil(blocks / past["unit"]) * past["unit"]


@njit(cache=True)
def fill_demand_inputs(
    view: int, past: np.void, pool: np.void, forecast: np.void, location: Floats, spread: Floats
) -> None:
    """Write the two regressions' first inputs, in the order of `priors`."""
    fast = past["fast_rise"] if FROM_REQUEST[view] else past["fast_peak"]
    slow = past["slow_rise"] if FROM_REQUEST[view] else past["slow_peak"]
    location[0] = spread[0] = 1.0
    location[1] = warp(view, 1 + slow)
    location[2] = warp(view, 1 + past["requested"])
    location[3] = warp(view, 1 + past["last_peak"])
    location[4] = warp(view, 1 + fast)
    location[5] = forecast["drift"]
    # The whole pool's load, which moves before one slice's own history can show it.
    location[6] = warp(view, 1 + pool["requested"])
    location[7] = warp(view, 1 + pool["fast_rise"])
    location[8] = warp(view, 1 + pool["slow_rise"])
    spread[1] = np.log((1 + past["requested"]) / (1 + past["slow_peak"])) if past["peaks"] else 0
    spread[2] = np.log((1 + slow) / (1 + pool["slow_rise"])) if SHARED[view] else 0
    spread[3] = np.log(1.2 + forecast["unrest"])


@njit(cache=True)
def fill_context_inputs(
    pool: np.void, context: Floats, moments: Floats, location: Floats, spread: Floats
) -> None:
    """Write the rest of their inputs, after `fill_demand_inputs`."""
    for k in range(len(context)):
        mean, variance = moments[0, k], moments[1, k] + 1e-12
        size = min(abs(context[k]) / np.sqrt(mean * mean + variance), 25.0)
        root = np.sign(context[k]) * np.sqrt(size)
        first = LOCATION_INPUTS + LOCATION_INPUTS_EACH * k
        location[first] = min(max((context[k] - mean) / np.sqrt(variance), -8.0), 8.0)
        location[first + 1] = spread[SPREAD_INPUTS + k] = root - 0.7 * np.sign(mean)
        for j in range(3):
            location[first + 2 + j] = root * location[6 + j] if pool["peaks"] else 0.0


def priors(share: float, sees_requests: bool, features: int) -> tuple[Floats, ...]:
    """Means and variances of the location's weights, then the log deviation's, a row a view.

    All that is known at first is an even share of the pool, so demand is taken to be of that order.
    """
    scale = np.choose(WARP, [np.sqrt(share + 1), 2.0, share + 1])[:, None]
    with_units = [INTERCEPT_SD, *[0] * 8, *[CONTEXT_SD / 3, CONTEXT_SD, 0, 0, 0] * features]
    plain = [
        0,
        *[DEMAND_SD] * 5,
        *[POOL_SD] * 3,
        *[0, 0, PRODUCT_SD, PRODUCT_SD, PRODUCT_SD] * features,
    ]
    location_sd = scale * with_units + plain
    location = np.zeros_like(location_sd)
    location[:, 2] = 0.5 * sees_requests * (1 - FROM_REQUEST)
    location[:, 1] = 1 - location[:, 2]
    spread_sd = np.tile(
        [SPREAD_INTERCEPT_SD, *[SPREAD_SD] * (SPREAD_INPUTS - 1 + features)], (VIEWS, 1)
    )
    spread = np.zeros_like(spread_sd)
    spread[:, :1] = np.log(FIRST_SPREAD * scale)
    spread[:, 3] = 0.25
    return location, location_sd**2, spread, spread_sd**2
