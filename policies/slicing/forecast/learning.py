"""The end of a window: settle the ledger, reweigh the views and train each of them."""

from typing import NamedTuple

import numpy as np
from numba import njit

from policies.slicing.forecast.history import note_largest, note_steps, remember
from policies.slicing.forecast.ledger import settle
from policies.slicing.forecast.losses import settle_loss
from policies.slicing.forecast.memory import Memory
from policies.slicing.forecast.regression import INPUTS, predict, truncated_moments, update
from policies.slicing.forecast.residuals import absorb, exceedance
from policies.slicing.forecast.views import (
    FROM_REQUEST,
    MEMORY,
    SHARED,
    VIEWS,
    edge,
    error,
    noise_variance,
    owner,
)
from policies.slicing.learner import Arrays
from skyslice.arrays import Bools, Floats, Ints

#: The share of the views' weight that is spread evenly in each window, so that any can come back.
SWITCHING = 5e-5
#: A young model forgets this share ÷ its age in each window, which clears its first rough steps.
YOUTH = 0.7
DRIFT_RATE = 0.3
UNREST_RATE = 0.07
FAST_ERROR_RATE = 0.05
SLOW_ERROR_RATE = 0.005
#: While a view's unrest is above `SURPRISE`, demand has changed, and the view forgets fast.
SURPRISE = 2.0
SURPRISED_FORGETTING = 0.1


@njit(cache=True)
def _reweigh(
    i: int, low: float, high: float, past: np.void, forecasts: np.ndarray, tables: Floats
) -> None:
    """Bayes' rule over the views. They are judged on the upper tail: all low peaks count alike."""
    if high <= past["median"]:
        low, high = -1.0, past["median"]
    total = 0.0
    for view in range(VIEWS):
        forecast, table = forecasts[i, view], tables[owner(view, i), view]
        chance = exceedance(table, error(view, past, forecast, low))
        chance -= exceedance(table, error(view, past, forecast, high))
        forecast["weight"] *= max(chance, 0.0) + 1e-9
        total += forecast["weight"]
    for view in range(VIEWS):
        forecast = forecasts[i, view]
        forecast["weight"] = (1 - SWITCHING) * forecast["weight"] / total + SWITCHING / VIEWS


class _Regression(NamedTuple):
    model: Floats
    #: The slice's inputs in this window, and room for the model's gain.
    inputs: Floats
    gain: Floats


@njit(cache=True, inline="always")
def _regress(
    location: _Regression,
    spread: _Regression,
    forecast: np.void,
    bottom: float,
    top: float,
    forgetting: float,
) -> None:
    """Move a view's location and deviation towards a warped peak between `bottom` and `top`."""
    mean, doubt = predict(location.model, location.inputs, location.gain)
    log_deviation, log_doubt = predict(spread.model, spread.inputs, spread.gain)
    noise = noise_variance(log_deviation, forecast)
    deviation, part = np.sqrt(noise + doubt), noise / (noise + doubt)
    first, second, fourth = truncated_moments((bottom - mean) / deviation, (top - mean) / deviation)

    narrowing = min(max(1 - second + first**2, 0.0), 0.999)
    update(location.model, location.gain, first / deviation, narrowing / deviation**2, forgetting)
    information = part**2 * max(2 * second - fourth + second**2, 0.3 * narrowing)
    damping = 1 / (1 + information * log_doubt)
    slope = part * (second - 1) * damping
    update(spread.model, spread.gain, slope, information * damping, forgetting)
    forecast["drift"] += DRIFT_RATE * (first * deviation - forecast["drift"])
    forecast["unrest"] += UNREST_RATE * (second - 1 - forecast["unrest"])
    size = np.sqrt(second) * deviation
    forecast["fast_error"] += max(FAST_ERROR_RATE, forgetting) * (size - forecast["fast_error"])
    forecast["slow_error"] += max(SLOW_ERROR_RATE, forgetting) * (size - forecast["slow_error"])


@njit(cache=True)
def learn(
    memory: Arrays, violated: Bools, peak: Floats, blocks: Ints, delta: Floats, loss: Floats
) -> None:
    """`peak` is empty if it was not shown."""
    history, ledger, losses, forecasts, tables, location, spread = Memory(*memory)
    slices, pool = len(blocks), history[-1]
    gain, spread_gain = np.empty(location.shape[-1]), np.empty(spread.shape[-1])
    pool["windows"] += 1
    mean_peak = mean_rise = 0.0
    for i in range(slices):
        past, unit = history[i], history[i]["unit"]
        # A violation whose peak seems to fit was censored. The peak lay in (low, high].
        exact = len(peak) > 0 and (peak[i] > blocks[i] or not violated[i])
        if exact:
            high = np.ceil(peak[i] / unit) * unit
            low = high - unit
        else:
            usable = blocks[i] // unit * unit
            low, high = (usable, np.inf) if violated[i] else (-1.0, usable)
        settle(ledger[i], delta[i], violated[i], blocks[i])
        _reweigh(i, low, high, past, forecasts, tables)

        for view in range(VIEWS):
            forecast, sharers = forecasts[i, view], slices if SHARED[view] else 1
            upper = max(high, FROM_REQUEST[view] * past["requested"])
            absorb(
                tables[owner(view, i), view],
                error(view, past, forecast, low),
                error(view, past, forecast, upper),
                pool["windows"] * sharers,
            )
            forgetting = max(1 / MEMORY[view], YOUTH / (pool["windows"] + 5))
            if forecast["unrest"] > SURPRISE:
                forgetting = max(forgetting, SURPRISED_FORGETTING)
            bottom, top = edge(view, past, low), edge(view, past, upper)
            row = owner(view, i)
            _regress(
                _Regression(location[row, view], location[i, view, INPUTS], gain),
                _Regression(spread[row, view], spread[i, view, INPUTS], spread_gain),
                forecast,
                bottom,
                top,
                forgetting / sharers,
            )

        if len(peak):
            if exact:
                note_steps(past, pool, np.ceil(peak[i]))
            shown = peak[i] if exact else blocks[i] + unit
            rise = max(shown - past["requested"], 0.0)
            remember(past, shown, rise)
            note_largest(past, shown, delta[i])
            settle_loss(losses[i], loss[i], shown, rise, blocks[i])
            mean_peak += shown / slices
            mean_rise += rise / slices
        elif violated[i]:
            note_largest(past, blocks[i] + unit, delta[i])
    pool["busy"] += len(peak) == 0 or mean_peak > 0
    if len(peak):
        remember(pool, mean_peak, mean_rise)
