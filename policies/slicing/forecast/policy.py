"""The `forecast` allocator's memory, and its calls into the compiled kernels."""

from operator import itemgetter

import numpy as np

from policies.slicing.checks import State
from policies.slicing.forecast import deciding, learning
from policies.slicing.forecast.history import HISTORY
from policies.slicing.forecast.ledger import LEDGER
from policies.slicing.forecast.losses import LOSSES, NO_OBJECTIVE
from policies.slicing.forecast.memory import Memory
from policies.slicing.forecast.regression import new_models
from policies.slicing.forecast.residuals import FIRST_TABLE
from policies.slicing.forecast.views import FIRST_DEMAND, FORECAST, VIEWS, priors
from policies.slicing.learner import Learner
from policies.slicing.pool import project
from skyslice.arrays import Bools, Floats, Ints
from skyslice.errors import InputError

#: Time and memory grow with the square of the context's width.
MAX_FEATURES = 32
#: The largest peak is at first taken to be this part of an even share.
FIRST_LARGEST = 0.4
NO_PEAK = np.zeros(0)
_arrays = itemgetter(*Memory._fields)


class Forecast(Learner):
    def __init__(self, slices: int, budget: int, delta: Floats, loss: Floats | None = None) -> None:
        super().__init__(slices, budget, delta)
        self.loss = np.full(slices, NO_OBJECTIVE) if loss is None else loss
        self.rehearse()
        none = np.zeros(0, np.int64)
        self.economise(none, none, none, 0)

    def blank(self, sees_requests: bool, features: int) -> State:
        if features > MAX_FEATURES:
            raise InputError(f"context has {features} features; forecast takes {MAX_FEATURES}")
        share = self.budget / self.slices
        history = np.zeros(self.slices + 1, HISTORY)
        for name in ("last_peak", "fast_peak", "slow_peak", "fast_rise", "slow_rise"):
            history[name] = FIRST_DEMAND * share
        history["largest_peak"] = FIRST_LARGEST * share
        forecasts = np.zeros((self.slices, VIEWS), FORECAST)
        forecasts["weight"] = 1 / VIEWS
        prior = priors(share, sees_requests, features)
        return {
            "history": history,
            "ledger": np.zeros(self.slices, LEDGER),
            "losses": np.zeros(self.slices, LOSSES),
            "forecasts": forecasts,
            "tables": np.tile(FIRST_TABLE, (self.slices, VIEWS, 1)),
            "moments": np.zeros((2, features)),
            "location": np.tile(new_models(*prior[:2]), (self.slices, 1, 1, 1)),
            "spread": np.tile(new_models(*prior[2:]), (self.slices, 1, 1, 1)),
        }

    def decide(self) -> Floats:
        memory = self.memory
        return deciding.decide(
            _arrays(self.memory),
            memory["requested"],
            memory["context"],
            memory["moments"],
            float(self.budget),
            self.delta,
            self.loss,
        )

    def economise(self, tier: Ints, floors: Ints, wishes: Ints, room: int) -> Ints:
        under, over = deciding.economise(_arrays(self.memory), tier, floors, wishes, room)
        return under + project(np.maximum(over - under, 0), max(room - int(under.sum()), 0))

    def learn(self, violated: Bools, peak: Floats | None) -> None:
        shown = NO_PEAK if peak is None else peak
        learning.learn(
            _arrays(self.memory), violated, shown, self.memory["blocks"], self.delta, self.loss
        )
