"""An allocator: give each slice its highest recent peak, and a margin."""

import numpy as np

from skyslice.arrays import Bools, Floats


class PeakHold:
    #: Wishes may add up to more than the pool, which then cuts them by priority.
    overbooks = True

    def __init__(self, slices: int) -> None:
        self.held = np.zeros(slices)

    def allocate(self, requested: Floats, context: Floats | None) -> Floats:
        return 1.25 * np.maximum(requested, self.held) + 2

    def learn(self, violated: Bools, peak: Floats) -> None:
        self.held = np.maximum(peak, 0.95 * self.held)
