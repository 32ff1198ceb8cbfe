"""Finds when things can see each other, by sampling ahead only as far as is asked."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from skyslice.arrays import Floats

#: Scenario seconds between samples. Interpolating between them is good to about 0.2 s.
STEP_S = 10.0
_VALUES_AT_ONCE = 1_000_000


@dataclass(eq=False)
class Window:
    """A stretch of wall seconds in which one pair is in sight; infinite until its end is found."""

    index: int
    rise_s: float
    set_s: float = math.inf


class WindowFinder:
    """Turns `margin`, from times to an array (times, pairs) positive in sight, into windows."""

    def __init__(self, margin: Callable[[Floats], Floats], time_scale: float) -> None:
        self._margin = margin
        self._step_s = STEP_S / time_scale
        self._last = margin(np.zeros(1))
        self._samples = 0
        in_sight = np.flatnonzero(self._last[0] > 0).tolist()
        self._open = {index: Window(index, -math.inf) for index in in_sight}
        self._new = list(self._open.values())

    def advance(self, until_s: float) -> list[Window]:
        """Look as far as `until_s`. Returns the windows that rose, and ends those that set."""
        wanted = math.ceil(until_s / self._step_s)
        most = max(1, _VALUES_AT_ONCE // max(1, self._last.size))
        while self._samples < wanted:
            count = min(most, wanted - self._samples)
            times = (self._samples + np.arange(count + 1)) * self._step_s
            margin = np.concatenate([self._last, self._margin(times[1:])])
            seen = margin > 0
            steps, indices = np.nonzero(seen[1:] != seen[:-1])
            before, after = margin[steps, indices], margin[steps + 1, indices]
            # A satellite that SGP4 gives up on has a margin of NaN, and sets at the last sample.
            crossings = times[steps] + self._step_s * np.nan_to_num(before / (before - after))
            for index, t_s in zip(indices.tolist(), crossings.tolist(), strict=True):
                if index in self._open:
                    self._open.pop(index).set_s = t_s
                else:
                    self._open[index] = Window(index, t_s)
                    self._new.append(self._open[index])
            self._last = margin[-1:]
            self._samples += count
        new, self._new = self._new, []
        return new
