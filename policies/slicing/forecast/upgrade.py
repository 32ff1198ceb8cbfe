"""Brings a `forecast` state that was saved in format 1 up to date."""

import numpy as np

from policies.slicing.checks import State
from policies.slicing.forecast.history import HISTORY
from policies.slicing.forecast.ledger import LEDGER
from policies.slicing.forecast.losses import LOSSES
from policies.slicing.forecast.views import FORECAST


def from_format_1(state: State) -> State:
    """Keep all that was learned, and give neutral values to what format 1 lacks."""
    _, budget = state["pool"]
    old_ledger, old_forecasts = state["policy.ledger"], state["policy.forecasts"]
    deviation = old_forecasts["deviation"]
    return state | {
        "policy.history": _widened(state["policy.history"], HISTORY, largest_peak=budget),
        "policy.ledger": _widened(old_ledger, LEDGER, usual_tail=old_ledger["tail"]),
        "policy.forecasts": _widened(
            old_forecasts, FORECAST, fast_error=deviation, slow_error=deviation
        ),
        "policy.losses": np.zeros(old_ledger.shape, LOSSES),
    }


def _widened(old: np.ndarray, fields: np.dtype, **added: np.ndarray) -> np.ndarray:
    records = np.zeros(old.shape, fields)
    for name in fields.names or ():
        records[name] = added[name] if name in added else old[name]
    return records
