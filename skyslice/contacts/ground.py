"""Chooses the satellites that each station links to, and when it hands over."""

import heapq
import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from skyslice.contacts.contact import Contact, Handover
from skyslice.contacts.windows import Window, WindowFinder
from skyslice.geometry.sky import Sky
from skyslice.scenario.links import Handover as HandoverSettings

#: Scenario seconds. Passes that last longer count as equally long.
LOOKAHEAD_S = 1200.0


@dataclass
class _Slot:
    """One of the links that a station tries to hold at all times."""

    station: int
    number: int
    contact: Contact | None = None
    window: Window | None = None


class GroundScheduler:
    """Decides handovers in order of time, so a plan is the same however far it is asked for.

    A station with n antennas holds n − 1 links; the spare makes the next link before the old
    one breaks. With several links, they prefer northbound and southbound satellites in turn,
    which are far apart in the grid of lasers though both overhead.
    """

    def __init__(self, sky: Sky, settings: HandoverSettings, antennas: int, beams: range) -> None:
        self._sky = sky
        self._settings = settings
        self._ports = {True: range(1, antennas + 1), False: beams}
        self._outage_s = settings.outage_ms / 1000
        self._guard_s = settings.overlap_s / 2 if antennas > 1 and not self._outage_s else 0.0
        # The least time on one satellite: the spare antenna must be free again by then.
        self._dwell = max(math.ceil(2 * self._guard_s), math.ceil(self._outage_s + 0.5))
        self._lookahead_s = max(LOOKAHEAD_S / sky.time_scale, 4 * self._guard_s + 4)
        self._finder = WindowFinder(
            lambda times: sky.ground_margin(sky.orbits(times)).reshape(len(times), -1),
            sky.time_scale,
        )
        self._passes: dict[int, list[Window]] = defaultdict(list)
        self._last_on_port: dict[tuple[int, int], Contact] = {}
        self._slots = [
            [_Slot(station, number) for number in range(max(1, antennas - 1))]
            for station in range(len(sky.stations))
        ]
        self._due = [(0, slot.station, slot.number) for slots in self._slots for slot in slots]

    def advance(self, until_s: float) -> tuple[list[Contact], list[Handover]]:
        """Take every decision due before `until_s`. Returns the new contacts and handovers."""
        for window in self._finder.advance(until_s + self._lookahead_s):
            self._passes[window.index // self._sky.satellites].append(window)
        contacts, handovers = [], []
        while self._due[0][0] < until_s:
            now, station, number = heapq.heappop(self._due)
            slot = self._slots[station][number]
            old = slot.contact
            again, overlapped = self._decide(slot, now)
            heapq.heappush(self._due, (again, station, number))
            if (new := slot.contact) is not None and new is not old:
                contacts.append(new)
                if old is not None:
                    handovers.append(
                        Handover(old.end_s, new.start_s, new.b, old.a, new.a, overlapped)
                    )
        return contacts, handovers

    def _decide(self, slot: _Slot, now: int) -> tuple[int, bool]:
        """Keep or replace a slot's link. Returns when to look again, and if links overlapped."""
        guard = self._guard_s
        passes = [each for each in self._passes[slot.station] if each.set_s > now - guard - 1]
        self._passes[slot.station] = passes
        held = [other.window for other in self._slots[slot.station] if other is not slot]
        usable = [
            w for w in passes if w not in held and self._last_use(w, now) >= now + self._dwell
        ]
        ready = [window for window in usable if window.rise_s + guard <= now]
        for window in self._ranked(ready, slot, now):
            if window is slot.window and slot.contact and slot.contact.end_s == now:
                return self._hold(slot, now), True
            old = slot.contact
            if self._link(slot, window, now):
                joined = old is not None and old.end_s == now and old.down_s >= now + guard
                return self._hold(slot, now), joined
        # Nothing is ready in time: keep the old link to the last, and take the first that rises.
        if slot.contact and slot.window and slot.contact.end_s == now:
            slot.contact.down_s = min(slot.window.set_s, slot.contact.down_s + 1)
            if now + 1 <= slot.contact.down_s + 0.5:
                slot.contact.end_s = now + 1
        for window in self._ranked([w for w in usable if w.rise_s <= now], slot, now):
            if window is not slot.window and self._link(slot, window, now):
                return self._hold(slot, now), False
        if slot.contact and slot.contact.end_s > now:
            return now + 1, False
        rises = [math.ceil(window.rise_s) for window in passes if window.rise_s > now]
        waiting = any(window not in held and window.rise_s <= now for window in usable)
        return min([*rises, now + (1 if waiting else math.floor(self._lookahead_s))]), False

    def _last_use(self, window: Window, now: int) -> int:
        return math.floor(min(window.set_s, now + self._lookahead_s) - self._guard_s)

    def _ranked(self, windows: list[Window], slot: _Slot, now: int) -> list[Window]:
        if len(windows) < 2:
            return windows
        sky = self._sky
        here, soon = sky.orbits(np.array([now, now + 1 / sky.time_scale]))
        several = len(self._slots[slot.station]) > 1

        def rank(window: Window) -> tuple[bool, bool, float, float]:
            satellite = window.index % sky.satellites
            northbound = bool(soon[satellite, 2] > here[satellite, 2])
            range_km = float(np.linalg.norm(here[satellite] - sky.sites[slot.station]))
            left_s = self._last_use(window, now) if self._settings.choice == "longest" else 0
            stays = window is slot.window and self._settings.interval_s is None
            return not stays, several and northbound == bool(slot.number % 2), -left_s, range_km

        return sorted(windows, key=rank)

    def _free_port(self, node: int, t_s: float, leaving: Contact | None) -> int | None:
        for port in self._ports[node >= self._sky.satellites]:
            last = self._last_on_port.get((node, port))
            if last is None or last.down_s <= t_s or (last is leaving and not self._guard_s):
                return port
        return None

    def _link(self, slot: _Slot, window: Window, now: int) -> bool:
        """Make the slot's next contact, if both ends have a port to spare."""
        satellite, station = (
            window.index % self._sky.satellites,
            self._sky.satellites + slot.station,
        )
        old = slot.contact
        up_s = max(window.rise_s, now - self._guard_s) if now else -math.inf
        beam = self._free_port(satellite, up_s, old)
        antenna = self._free_port(station, up_s, old)
        if beam is None or antenna is None:
            return False
        if old is not None and old.end_s >= now:
            old.end_s, old.down_s = now, min(old.down_s, now + self._guard_s)
            up_s += self._outage_s
        slot.window = window
        slot.contact = Contact(satellite, station, beam, antenna, up_s, math.inf, now, math.inf)
        self._last_on_port[satellite, beam] = self._last_on_port[station, antenna] = slot.contact
        return True

    def _hold(self, slot: _Slot, now: int) -> int:
        """Set how long the slot keeps its contact before the next decision."""
        assert slot.contact and slot.window
        end = self._last_use(slot.window, now)
        if interval := self._settings.interval_s:
            end = min(end, math.ceil((now + self._dwell) / interval) * interval)
        others = [s.contact.end_s for s in self._slots[slot.station] if s is not slot and s.contact]
        for earlier in range(end, now + self._dwell - 1, -1):
            if all(abs(earlier - other) >= 2 * self._guard_s for other in others):
                end = earlier
                break
        slot.contact.end_s, slot.contact.down_s = end, end + self._guard_s
        return end
