"""The choice of satellites for the routes that they give to the other stations."""

import math
from functools import lru_cache

import numpy as np

from skyslice.arrays import Bools, Floats
from skyslice.contacts.choice import Choice
from skyslice.contacts.cycle import Cycle
from skyslice.contacts.outlook import Outlook
from skyslice.contacts.slots import Passes, Slot
from skyslice.contacts.windows import Window
from skyslice.geometry.sky import Sky
from skyslice.scenario.links import Handover as HandoverSettings

#: Scenario seconds after which a station reviews a link, unless the scenario sets an interval.
PERIOD_S = 60
#: Routes are judged to no more stations than this, so that work grows with stations, not pairs.
MOST_DESTINATIONS = 64
#: The stretch that a handover has to save. A short pass has to save more, as it forces another.
HANDOVER_COST = 0.025
#: A longer route counts as this stretch, and so does none at all.
WORST_STRETCH = 5.0
#: The weight of a satellite's routes taken alone. It picks the best standby among those that add
#: nothing to the station's other links.
STANDBY_WEIGHT = 0.02
#: Delays are worked out again after one change of link for every so many stations: after each
#: change in a small network, and no more often in a large one.
_STATIONS_PER_CHANGE = 4


class RouteChoice(Choice):
    """A station takes the satellite that, beside its other links, gives it the least stretch.

    Stretch is a route's delay over the least that unlimited antennas allow. Before that come the
    islands that the station needs a link to, since without those it has no route at all.

    Satellites are judged one by one, and in the whole constellation. A corridor, which has every
    satellite that was chosen there, therefore leads to the same choices.
    """

    def __init__(
        self,
        sky: Sky,
        settings: HandoverSettings,
        passes: Passes,
        slots: list[list[Slot]],
        cycle: Cycle | None,
    ) -> None:
        super().__init__(sky, settings, passes, slots, cycle)
        whole = sky.constellation.whole or sky.constellation
        self._whole = Sky(whole, sky.stations, sky.ground, sky.time_scale)
        self._in_whole = np.flatnonzero(np.isin(whole.names, sky.constellation.names)).tolist()
        self._links = len(slots[0])
        # A period has room for each link to use the spare antenna, and as much again.
        self._period_s = max(round(PERIOD_S / sky.time_scale), 2 * self._links * passes.dwell_s)
        count = min(len(slots), MOST_DESTINATIONS)
        self._destinations = np.arange(count) * len(slots) // count
        self._destination_slots = [slots[station] for station in self._destinations]
        #: The satellites that each destination held when they were last looked up.
        self._held: list[list[int]] = [[] for _ in self._destinations]
        self._changes = 0
        self._outlook_of_period = lru_cache(3)(self._new_outlook)

    def ranked(self, windows: list[Window], slot: Slot, now: int) -> list[Window]:
        if len(windows) < 2:
            return windows
        satellites = [self._satellite(window) for window in windows]
        is_held = np.array([window is slot.window for window in windows])
        left_s = np.array([self._passes.last_use(window, now) - now for window in windows])
        cost = self._stretch(satellites, slot, now)
        cost += HANDOVER_COST * (1 + self._period_s / left_s) * ~is_held
        if self._spare_is_promised(slot, now):
            cost[is_held] = -np.inf
        elif slot.window and self._was_ended_early(slot.window, slot, now):
            cost[is_held] = np.inf
        order = np.lexsort((np.array(satellites), cost, -self._urgency(satellites, slot, now)))
        return [windows[index] for index in order.tolist()]

    def keep_until(self, window: Window, slot: Slot, now: int) -> int:
        end = super().keep_until(window, slot, now)
        outlook, next_outlook = self._outlook(now), self._outlook(now + self._period_s)
        has_islands = not (outlook.is_one_island and next_outlook.is_one_island)
        if has_islands or not self._cycle:
            end = min(end, now + self._period_s)
        if not has_islands:
            return end
        soonest, own = now + self._passes.dwell_s, self._slots[slot.station]
        island = outlook.islands[self._satellite(window)]
        is_free = not self._lacking(outlook, slot.station, self.rivals(slot))[island]
        # A link that the station can spare watches for a needed island to come in sight.
        if is_free and self._lacking(outlook, slot.station, own).any():
            return min(end, soonest)
        if self._lacking(next_outlook, slot.station, own).any():
            return min(end, max(soonest, math.ceil((now + 1) / self._period_s) * self._period_s))
        return end

    def note_change(self) -> None:
        self._changes += 1
        if self._changes >= len(self._slots) // _STATIONS_PER_CHANGE:
            self._changes = 0
            self._held = [self._satellites_of(slots) for slots in self._destination_slots]

    def idle_until(self, slot: Slot, now: int) -> int:
        others = sum(other.window is not None for other in self.rivals(slot))
        has_enough = others > 0 and others >= self._outlook(now).fair_links[slot.station]
        return now + self._period_s if has_enough else now

    def goes_last(self, slot: Slot, now: int) -> bool:
        """A link that must end waits for the others to be renewed, so that it can lean on one."""
        return slot.window is None or self._is_setting(slot.window, now)

    def _stretch(self, satellites: list[int], slot: Slot, now: int) -> Floats:
        """With each satellite in this slot, the root mean square of the station's stretches."""
        outlook = self._outlook(now + self._period_s // 2)
        least_s = outlook.unlimited_s[self._whole.roles.station_node(slot.station)]
        reachable = (least_s > 0) & (least_s < np.inf)
        entries = np.array(satellites + self._satellites_of(self.rivals(slot)))
        onward_s = outlook.over_held_s(self._held)[entries][:, reachable]
        delay_s = outlook.uplink_s(slot.station, entries)[:, None] + onward_s
        squares = np.fmin(delay_s / least_s[reachable], WORST_STRETCH) ** 2
        alone, others = squares[: len(satellites)], squares[len(satellites) :]
        together = np.minimum(alone, others.min(axis=0, initial=np.inf))
        return np.sqrt((together + STANDBY_WEIGHT * alone).sum(axis=1) / max(1, alone.shape[1]))

    def _urgency(self, satellites: list[int], slot: Slot, now: int) -> Floats:
        """How much the station needs each satellite's island, given its other links.

        This period's needs come before the next one's. Of two needed islands, a slot keeps the one
        that it is on.
        """
        urgency = np.zeros(len(satellites))
        for weight, t_s in ((4, now), (1, now + self._period_s)):
            outlook = self._outlook(t_s)
            if not outlook.is_one_island:
                islands = outlook.islands[satellites]
                lacking = self._lacking(outlook, slot.station, self.rivals(slot))[islands]
                own = outlook.islands[self._satellite(slot.window)] if slot.window else -1
                urgency += weight * lacking * np.where(islands == own, 1.5, 1)
        return urgency

    def _lacking(self, outlook: Outlook, station: int, slots: list[Slot]) -> Bools:
        """The islands that the station needs, and that none of these slots has a link to."""
        lacking = outlook.needed[station].copy()
        lacking[outlook.islands[self._satellites_of(slots)]] = False
        return lacking

    def _spare_is_promised(self, slot: Slot, now: int) -> bool:
        """Whether another of the station's satellites is about to set."""
        return any(each.window and self._is_setting(each.window, now) for each in self.rivals(slot))

    def _is_setting(self, window: Window, now: int) -> bool:
        return self._passes.last_use(window, now) < now + self._passes.dwell_s

    def _satellite(self, window: Window) -> int:
        return self._in_whole[self._passes.satellite(window)]

    def _satellites_of(self, slots: list[Slot]) -> list[int]:
        return [self._satellite(slot.window) for slot in slots if slot.window]

    def _outlook(self, t_s: int) -> Outlook:
        return self._outlook_of_period(t_s // self._period_s)

    def _new_outlook(self, period: int) -> Outlook:
        start_s, end_s = period * self._period_s, (period + 1) * self._period_s
        return Outlook(self._whole, start_s, end_s, self._destinations, self._links)
