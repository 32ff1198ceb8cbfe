"""Which satellite a station takes when its traffic is for a PoP."""

import numpy as np

from skyslice.contacts.choice import Choice
from skyslice.contacts.cycle import Cycle
from skyslice.contacts.feeders import GatewayView
from skyslice.contacts.fibres import Fibres
from skyslice.contacts.slots import Passes, Slot
from skyslice.contacts.windows import Window
from skyslice.geometry.sky import Sky
from skyslice.scenario.links import Handover as HandoverSettings


class AccessChoice(Choice):
    """The nearest, or with `choice = "longest"` that; but first one that lasts until the next
    choice. Where satellites have no lasers, it must also have one of the PoP's gateways in sight.
    """

    def __init__(
        self,
        sky: Sky,
        settings: HandoverSettings,
        passes: Passes,
        slots: list[list[Slot]],
        cycle: Cycle | None,
        fibres: Fibres,
    ) -> None:
        if settings.choice == "routes":
            settings = settings.model_copy(update={"choice": "nearest"})
        super().__init__(sky, settings, passes, slots, cycle)
        self._wired = list(fibres.wired.values())
        self._has_lasers = bool(len(sky.constellation.links))
        self._view = GatewayView(sky, passes.guard_s)
        #: For the second of the last choice: by PoP, whether each satellite has a gateway in sight.
        self._landable: tuple[int, dict[int, np.ndarray]] = -1, {}

    def ranked(self, windows: list[Window], slot: Slot, now: int) -> list[Window]:
        passes = self._passes
        until_s = self._cycle.next_s(now + passes.dwell_s) if self._cycle else now + passes.dwell_s
        ranked = super().ranked(windows, slot, now)
        if not self._has_lasers:
            can_land = self._can_land(slot, now, until_s)
            ranked = sorted(ranked, key=lambda each: not can_land[passes.satellite(each)])
        return sorted(ranked, key=lambda each: passes.last_use(each, now) < until_s)

    def _can_land(self, slot: Slot, now: int, until_s: int) -> np.ndarray:
        if self._landable[0] != now:
            self._landable = now, {}
        pop, known = self._sky.segment.pop_of[slot.station], self._landable[1]
        if pop not in known:
            ranges_km = self._view.ranges_km(self._wired[pop], now, until_s)
            known[pop] = np.isfinite(ranges_km.min(axis=0, initial=np.inf))
        return known[pop]
