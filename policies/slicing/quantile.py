"""The baseline forecaster: scikit-learn's quantile regression, with a conformal offset."""

import numpy as np
from sklearn.linear_model import QuantileRegressor

from policies.slicing.checks import State
from policies.slicing.learner import Learner
from policies.slicing.pool import even_split
from skyslice.arrays import Bools, Floats, Ints
from skyslice.errors import InputError

HISTORY, FIRST_FIT, REFIT_EVERY = 500, 20, 100
#: A violation raises a slice's offset by this share of its mean absolute error.
OFFSET_STEP = 0.15


class Quantile(Learner):
    """Each slice's 1 − δ quantile of the peak, linear in the request, last peak and context.

    It is refitted on the last `HISTORY` windows. The offset is adaptive conformal inference: up
    after a violation, and down by δ of that step in every window.
    """

    def blank(self, sees_requests: bool, features: int) -> State:
        inputs = 3 + 2 * features
        return {
            "inputs_seen": np.zeros((self.slices, HISTORY, inputs)),
            "peaks": np.zeros((self.slices, HISTORY)),
            "weights": np.zeros((self.slices, inputs)),
            "error": np.zeros(self.slices),
            "offset": np.zeros(self.slices),
            "seen": np.array(0),
        }

    def decide(self) -> Floats | Ints:
        memory = self.memory
        if memory["seen"] < FIRST_FIT:
            return even_split(self.budget, self.slices)
        forecast = (memory["weights"] * self._inputs()).sum(axis=1) + memory["offset"]
        return (forecast - 1e-6).clip(0, self.budget)

    def learn(self, violated: Bools, peak: Floats | None) -> None:
        if peak is None:
            raise InputError("quantile needs peak; mbrl and forecast work without it")
        memory = self.memory
        row = memory["seen"] % HISTORY
        memory["inputs_seen"][:, row] = self._inputs()
        memory["peaks"][:, row] = peak
        memory["offset"] += OFFSET_STEP * memory["error"] * (violated - self.delta)
        memory["seen"] += 1
        seen = int(memory["seen"])
        if seen % (FIRST_FIT if seen < REFIT_EVERY else REFIT_EVERY) == 0:
            self._fit(seen)

    def _inputs(self) -> Floats:
        memory = self.memory
        last_peak = memory["peaks"][:, (memory["seen"] - 1) % HISTORY]
        context = memory["context"]
        columns = [np.ones(self.slices), memory["requested"], last_peak]
        return np.column_stack([*columns, context, np.sqrt(np.abs(context))])

    def _fit(self, seen: int) -> None:
        memory = self.memory
        for i in range(self.slices):
            inputs, peaks = memory["inputs_seen"][i, :seen], memory["peaks"][i, :seen]
            model = QuantileRegressor(quantile=1 - self.delta[i], alpha=0, fit_intercept=False)
            memory["weights"][i] = model.fit(inputs, peaks).coef_
            memory["error"][i] = np.abs(peaks - inputs @ memory["weights"][i]).mean()
