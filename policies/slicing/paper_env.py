"""`skyslice/Slicing-v0`: the paper's scenario, in which each slice is one satellite."""

from typing import Any

import numpy as np

from policies.slicing.env import SlicingEnv
from policies.slicing.paper_traffic import LOADS, area_shares, draw_traffic, spill_over
from skyslice.arrays import Floats, Ints
from skyslice.errors import InputError, suggest


class PaperEnv(SlicingEnv):
    """A window is violated when its peak demand exceeds its blocks.

    `censored` shows min(peak, blocks); the load "censored" is the steady one, censored. `spill`
    sends a refused user to the next satellite, and adds `unserved` to `info`. `area_share` gives
    each satellite's share of the user area as the context.
    """

    def __init__(
        self,
        load: str = "steady",
        *,
        slices: int = 5,
        budget: int = 200,
        windows: int = 1500,
        censored: bool = False,
        spill: bool = False,
        area_share: bool = True,
        penalty: float = 100.0,
    ) -> None:
        if load == "censored":
            load, censored = "steady", True
        if load not in LOADS:
            raise InputError(f"no load {load!r}; {suggest(load, [*LOADS, 'censored'])}")
        super().__init__(slices, budget, windows, int(area_share), penalty)
        self.load, self.censored, self.spill, self.area_share = load, censored, spill, area_share

    def begin(self) -> None:
        # One window more, for the observation that follows the last step.
        load = LOADS[self.load](np.arange(self.windows + 1))
        self.traffic = draw_traffic(self.np_random, load, self.slices)
        self._shares = area_shares(self.traffic.satellites) if self.area_share else None

    def outlook(self) -> tuple[Floats, Floats | None]:
        context = None if self._shares is None else self._shares[self.window, :, None]
        return self.traffic.requested[self.window], context

    def serve(self, blocks: Ints) -> dict[str, Any]:
        peak, extra = self.traffic.peak[self.window], {}
        if self.spill:
            peak, extra["unserved"] = spill_over(self.traffic, self.window, blocks)
        shown = np.minimum(peak, blocks) if self.censored else peak
        return {"violated": peak > blocks, "peak": shown, **extra}
