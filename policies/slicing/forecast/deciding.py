"""The start of a window: forecast each slice's peak, and buy the blocks worth their price."""

import numpy as np
from numba import njit

from policies.slicing.forecast.history import note_context, unit_of
from policies.slicing.forecast.ledger import MAX_RISK, set_price
from policies.slicing.forecast.losses import cover, risk_share
from policies.slicing.forecast.memory import Memory
from policies.slicing.forecast.regression import INPUTS, predict
from policies.slicing.forecast.residuals import BELOW, KNOTS, exceedance
from policies.slicing.forecast.views import (
    VIEWS,
    blocks_at,
    error,
    fill_context_inputs,
    fill_demand_inputs,
    noise_variance,
    owner,
)
from policies.slicing.learner import Arrays
from skyslice.arrays import Floats, Ints

#: A view with less weight than this is left out of the decision.
NEGLIGIBLE = 0.03
#: From the median to 2.5 deviations is about this many lengths of an exponential tail.
TAIL_LENGTHS = 6.5
#: A slice asks for at most this multiple of its largest peak plus `SPARE_UNITS`, since a tail
#: learned on a log scale runs far past any demand. The limit grows with this power of the markup.
MAX_OVER_LARGEST = 1.4
SPARE_UNITS = 2
LIMIT_POWER = 0.3
#: A slice asks for at least an even share until there has been demand, for traffic often starts a
#: little after the allocator does. A pool that stays idle gives up waiting after these windows.
FIRST_WINDOWS = 10
#: While users are still arriving, past peaks say too little. So a slice asks for at least its
#: request plus this part of an even share, a margin that shrinks to nothing over these windows.
FIRST_MARGIN = 0.5
MARGIN_WINDOWS = 25
#: In a short pool, prices may fall by e to this power.
DEEPEST_DISCOUNT = 16.0


@njit(cache=True)
def _risk(i: int, blocks: float, past: np.void, forecasts: np.ndarray, tables: Floats) -> float:
    """P(peak > blocks): the views' weighted geometric mean, which no vague view can dominate."""
    log_risk = total = 0.0
    for view in range(VIEWS):
        forecast = forecasts[i, view]
        if forecast["weight"] > NEGLIGIBLE:
            risk = exceedance(tables[owner(view, i), view], error(view, past, forecast, blocks))
            log_risk += forecast["weight"] * np.log(risk + 1e-300)
            total += forecast["weight"]
    return np.exp(log_risk / total)


@njit(cache=True)
def _leader(i: int, forecasts: np.ndarray) -> int:
    leader = 0
    for view in range(VIEWS):
        if forecasts[i, view]["weight"] > forecasts[i, leader]["weight"]:
            leader = view
    return leader


@njit(cache=True)
def _cheapest(
    i: int,
    price: float,
    most_risk: float,
    budget: float,
    past: np.void,
    forecasts: np.ndarray,
    tables: Floats,
) -> tuple[float, float]:
    """The blocks that minimise blocks + price × P(violation), and that probability."""
    view = _leader(i, forecasts)
    best, best_risk, least, tried = budget, 0.0, np.inf, -1.0
    for knot in range(BELOW, len(KNOTS)):
        blocks = min(blocks_at(view, past, forecasts[i, view], KNOTS[knot]), budget)
        if blocks >= least:
            break
        if blocks > tried:
            tried, risk = blocks, _risk(i, blocks, past, forecasts, tables)
            if least == np.inf:
                best, best_risk = blocks, risk
            if risk <= most_risk and blocks + price * risk < least:
                best, best_risk, least = blocks, risk, blocks + price * risk
    return best, best_risk


@njit(cache=True)
def _most_blocks(past: np.void, account: np.void, budget: float) -> float:
    """The most that the slice's past could justify."""
    if not past["peaks"]:
        return budget
    units = max(past["largest_peak"], past["requested"], past["median"]) / past["unit"]
    multiple = MAX_OVER_LARGEST * np.exp(LIMIT_POWER * max(account["markup"], 0.0))
    return min(np.ceil(multiple * (units + SPARE_UNITS)) * past["unit"], budget)


@njit(cache=True)
def _cold_start_blocks(past: np.void, pool: np.void, share: float) -> float:
    """The least to ask for in the first windows."""
    if not pool["busy"] and pool["windows"] < FIRST_WINDOWS:
        return np.floor(share)
    if pool["peaks"] and pool["windows"] < MARGIN_WINDOWS:
        left = 1 - pool["windows"] / MARGIN_WINDOWS
        return np.ceil(past["requested"] + FIRST_MARGIN * share * left**2)
    return 0.0


@njit(cache=True)
def decide(
    memory: Arrays,
    requested: Floats,
    context: Floats,
    moments: Floats,
    budget: float,
    delta: Floats,
    loss: Floats,
) -> Floats:
    """Forecast every slice under every view, and return the wishes."""
    history, ledger, losses, forecasts, tables, location, spread = Memory(*memory)
    pool, wishes, gain = history[-1], np.empty(len(requested)), np.empty(location.shape[-1])
    pool["requested"] = 0.0
    for i in range(len(requested)):
        history[i]["requested"] = requested[i]
        pool["requested"] += requested[i] / len(requested)
    note_context(moments, context, pool["windows"])
    for i in range(len(requested)):
        past, account = history[i], ledger[i]
        past["unit"] = unit_of(past, pool)
        for view in range(VIEWS):
            forecast, row = forecasts[i, view], owner(view, i)
            inputs, spread_inputs = location[i, view, INPUTS], spread[i, view, INPUTS]
            fill_demand_inputs(view, past, pool, forecast, inputs, spread_inputs)
            fill_context_inputs(pool, context[i], moments, inputs, spread_inputs)
            forecast["location"], doubt = predict(location[row, view], inputs, gain)
            log_deviation, _ = predict(spread[row, view], spread_inputs, gain)
            forecast["deviation"] = np.sqrt(noise_variance(log_deviation, forecast) + doubt)
        view = _leader(i, forecasts)
        past["median"] = blocks_at(view, past, forecasts[i, view], 0.0)
        most = _most_blocks(past, account, budget)
        reach = min(blocks_at(view, past, forecasts[i, view], 2.5), most) - past["median"]
        set_price(account, delta[i], max(reach, past["unit"]) / TAIL_LENGTHS)
        most_risk = min(MAX_RISK * delta[i], 0.5) * risk_share(losses[i], loss[i])
        wish, account["risk"] = _cheapest(
            i, account["price"], most_risk, most, past, forecasts, tables
        )
        cold = _cold_start_blocks(past, pool, budget / len(requested))
        wishes[i] = min(max(wish, cold, cover(losses[i], loss[i], requested[i])), budget)
        account["wish"] = wishes[i]
    return wishes


@njit(cache=True)
def economise(
    memory: Arrays, tier: Ints, floors: Ints, wishes: Ints, room: int
) -> tuple[Ints, Ints]:
    """Discount the tier's prices together: the wishes that just fit, and those that just do not.

    If even the medians do not fit, both are the medians.
    Safety margins go first, where they buy least. A cut in proportion would take certain demand
    from a steady slice to pay for a bursty one's margin.
    """
    history, ledger, _, forecasts, tables, _, _ = Memory(*memory)
    over, under, trial = wishes.copy(), wishes.copy(), wishes.copy()
    low, high = -DEEPEST_DISCOUNT, 0.0
    for step in range(10):
        discount, total = (low + high) / 2 if step else low, 0
        for k, i in enumerate(tier):
            price = ledger[i]["price"] * np.exp(discount)
            blocks, _ = _cheapest(i, price, 0.5, float(wishes[k]), history[i], forecasts, tables)
            trial[k] = max(blocks, floors[k])
            total += trial[k]
        if total <= room:
            low, under, trial = discount, trial, under
        elif step:
            high, over, trial = discount, trial, over
        else:
            return trial, trial
    return under, over
