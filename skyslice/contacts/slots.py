"""What a station decides its links from: the passes overhead, and the links that it holds."""

import math
from collections import defaultdict
from dataclasses import dataclass

from skyslice.contacts.contact import Contact
from skyslice.contacts.windows import Window, WindowFinder
from skyslice.geometry.sky import Sky

#: Scenario seconds. Passes that last longer count as equally long.
LOOKAHEAD_S = 1200.0
#: The most stations that a satellite serves at once.
MAX_BEAMS = 32


@dataclass(eq=False)
class Slot:
    """One of the links that a station tries to hold at all times."""

    station: int
    number: int
    contact: Contact | None = None
    window: Window | None = None

    def until_s(self) -> float:
        return self.contact.end_s if self.contact else -math.inf


class Passes:
    """Each station's passes. A link needs `guard_s` of carrier on either side of its routes."""

    def __init__(self, sky: Sky, guard_s: float, outage_s: float) -> None:
        self.guard_s = guard_s
        #: The least time on one satellite: the spare antenna must be free again by then.
        self.dwell_s = max(math.ceil(2 * guard_s), math.ceil(outage_s + 0.5))
        self.lookahead_s = max(LOOKAHEAD_S / sky.time_scale, 4 * guard_s + 4)
        self._satellites = sky.satellites
        self._finder = WindowFinder(
            lambda times: sky.ground_margin(sky.orbits(times)).reshape(len(times), -1),
            sky.time_scale,
        )
        self._passes: dict[int, list[Window]] = defaultdict(list)

    def advance(self, from_s: float, until_s: float) -> None:
        """Know enough for every decision between these times."""
        for passes in self._passes.values():
            passes[:] = [each for each in passes if each.set_s > from_s]
        for window in self._finder.advance(until_s + self.lookahead_s):
            self._passes[window.index // self._satellites].append(window)

    def satellite(self, window: Window) -> int:
        return window.index % self._satellites

    def last_use(self, window: Window, now: int) -> int:
        return math.floor(min(window.set_s, now + self.lookahead_s) - self.guard_s)

    def usable(self, station: int, now: int) -> list[Window]:
        """The passes that have begun, and last long enough to be worth a link."""
        overhead = [each for each in self._passes[station] if each.rise_s <= now < each.set_s]
        return [each for each in overhead if self.last_use(each, now) >= now + self.dwell_s]

    def is_ready(self, window: Window, now: int) -> bool:
        """Whether it has been in sight for long enough to make before breaking."""
        return window.rise_s <= now - self.guard_s

    def next_rise(self, station: int, now: int) -> int:
        rises = (math.ceil(each.rise_s) for each in self._passes[station] if each.rise_s > now)
        return min([*rises, now + math.floor(self.lookahead_s)])
