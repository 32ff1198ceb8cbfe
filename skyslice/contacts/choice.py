"""Which satellite a station prefers, and for how long it keeps it."""

import math

import numpy as np

from skyslice.contacts.contact import Handover
from skyslice.contacts.cycle import Cycle
from skyslice.contacts.slots import Passes, Slot
from skyslice.contacts.windows import Window
from skyslice.geometry.sky import Sky
from skyslice.scenario.links import Handover as HandoverSettings


class Choice:
    """With several links, a station prefers northbound and southbound satellites in turn.

    Those are far apart in the grid of lasers, though both overhead.
    """

    def __init__(
        self,
        sky: Sky,
        settings: HandoverSettings,
        passes: Passes,
        slots: list[list[Slot]],
        cycle: Cycle | None,
    ) -> None:
        self._cycle = cycle
        self._sky = sky
        self._settings = settings
        self._passes = passes
        self._slots = slots
        self._second: int | None = None

    def ranked(self, windows: list[Window], slot: Slot, now: int) -> list[Window]:
        if len(windows) < 2:
            return windows
        passes, settings = self._passes, self._settings
        self._locate_satellites(now)
        links = len(self._slots[slot.station])
        site, ranks = self._sky.sites[slot.station].tolist(), {}
        must_change = self._cycle is not None and self._cycle.forces_change(slot.station, now)
        for window in windows:
            satellite = passes.satellite(window)
            range_km = math.dist(self._here[satellite].tolist(), site)
            wrong = links > 1 and self._northbound[satellite] == slot.number % 2
            last_s = passes.last_use(window, now)
            stays = int(window is slot.window and self._cycle is None)
            if window is slot.window and (must_change or self._was_ended_early(window, slot, now)):
                stays = -1
            ranks[window] = -stays, wrong, -last_s * (settings.choice != "nearest"), range_km
        return sorted(windows, key=ranks.__getitem__)

    def keep_until(self, window: Window, slot: Slot, now: int) -> int:
        end = self._passes.last_use(window, now)
        return min(end, self._cycle.next_s(now + self._passes.dwell_s)) if self._cycle else end

    def note_change(self) -> None:
        """Called when a slot has taken a link, or has let one go."""

    def idle_until(self, slot: Slot, now: int) -> int:
        """Until when the slot should go without a link, to leave the beam to another station."""
        return now

    def goes_last(self, slot: Slot, now: int) -> bool:
        """Whether the slot decides after the others that are due in the same second."""
        return False

    def rivals(self, slot: Slot) -> list[Slot]:
        """The slots that must not hand over at the same time, as they need the same spare."""
        return [other for other in self._slots[slot.station] if other is not slot]

    def stand_ins(self, slot: Slot) -> list[Slot]:
        """The slots whose links can carry this one's traffic."""
        return self.rivals(slot)

    def judged(self, handovers: list[Handover]) -> list[Handover]:
        """The handovers of whole seconds, as they turn out when taken together."""
        return handovers

    def _was_ended_early(self, window: Window, slot: Slot, now: int) -> bool:
        """Whether the link ends now to keep two handovers apart, which staying would undo."""
        room_s = 2 * len(self._slots[slot.station]) * self._passes.dwell_s
        return self._passes.last_use(window, now) < now + room_s

    def _locate_satellites(self, now: int) -> None:
        if now != self._second:
            self._second = now
            self._here, soon = self._sky.orbits(np.array([now, now + 1 / self._sky.time_scale]))
            self._northbound = (soon[:, 2] > self._here[:, 2]).tolist()
