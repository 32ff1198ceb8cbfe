"""The `forecast` allocator's arrays, as its kernels take them. Each has a row for each slice."""

from typing import NamedTuple

import numpy as np

from skyslice.arrays import Floats


class Memory(NamedTuple):
    #: Records of `HISTORY`, with a last row for the whole pool; of `LEDGER`; and of `LOSSES`.
    history: np.ndarray
    ledger: np.ndarray
    losses: np.ndarray
    #: For each view: a record of `FORECAST`, its table of errors, and its two regressions.
    forecasts: np.ndarray
    tables: Floats
    location: Floats
    spread: Floats
