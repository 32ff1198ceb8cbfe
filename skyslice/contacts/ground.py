"""Makes each station's links, and hands them over from one satellite to the next."""

import heapq
import math

from skyslice.contacts.access_choice import AccessChoice
from skyslice.contacts.choice import Choice
from skyslice.contacts.contact import Contact, Handover
from skyslice.contacts.cycle import Cycle
from skyslice.contacts.fibres import Fibres
from skyslice.contacts.relays import RelayChoice
from skyslice.contacts.route_choice import RouteChoice
from skyslice.contacts.slots import Passes, Slot
from skyslice.contacts.windows import Window
from skyslice.geometry.sky import Sky
from skyslice.scenario.links import Handover as HandoverSettings

#: Routes change up to this long before or after their second, so a shorter guard loses packets.
SAFE_GUARD_S = 1.0


class GroundScheduler:
    """Decides handovers in order of time, so a plan is the same however far it is asked for.

    A station with n antennas holds n − 1 links; the spare makes the next link before the old
    one breaks.
    """

    def __init__(
        self,
        sky: Sky,
        settings: HandoverSettings,
        antennas: int,
        beams: range,
        cycle: Cycle | None,
        fibres: Fibres | None,
    ) -> None:
        self._roles = sky.roles
        self._ports = {True: range(1, antennas + 1), False: beams}
        self._outage_s = settings.outage_ms / 1000
        self._guard_s = settings.overlap_s / 2 if antennas > 1 and not self._outage_s else 0.0
        #: Whether the scenario makes links early enough that a route's time need not be exact.
        self.overlaps = self._guard_s >= SAFE_GUARD_S
        self._passes = Passes(sky, self._guard_s, self._outage_s)
        self._slots = [
            [Slot(station, number) for number in range(max(1, antennas - 1))]
            for station in range(len(sky.stations))
        ]
        kind: type[Choice] = RouteChoice if settings.choice == "routes" else Choice
        if not len(sky.constellation.links):
            kind = RelayChoice
        given = sky, settings, self._passes, self._slots, cycle
        self._choice = AccessChoice(*given, fibres) if fibres else kind(*given)
        self._due = [(0, False, slot.station, slot.number) for own in self._slots for slot in own]
        self._last_on_port: dict[tuple[int, int], Contact] = {}
        #: Contacts that a later decision may still make longer.
        self._held: set[Contact] = set()
        self._contacts: list[Contact] = []
        self._handovers: list[Handover] = []

    def advance(self, until_s: float) -> tuple[list[Contact], list[Handover]]:
        """Take every decision due before `until_s`. Returns the new contacts and handovers."""
        self._passes.advance(self._due[0][0], until_s)
        self._contacts, self._handovers = [], []
        while self._due[0][0] < until_s:
            now, _, station, number = heapq.heappop(self._due)
            slot = self._slots[station][number]
            again = self._decide(slot, now)
            heapq.heappush(self._due, (again, self._choice.goes_last(slot, again), station, number))
        return self._contacts, self._choice.judged(self._handovers)

    def _decide(self, slot: Slot, now: int) -> int:
        """Keep or replace a slot's link. Returns when to look again."""
        passes, choice = self._passes, self._choice
        if (idle_s := choice.idle_until(slot, now)) > now and self._lean_on_another(slot, now):
            return idle_s
        taken = [other.window for other in self._slots[slot.station] if other is not slot]
        usable = [each for each in passes.usable(slot.station, now) if each not in taken]
        ready = [each for each in usable if passes.is_ready(each, now)]
        for window in choice.ranked(ready, slot, now):
            if window is slot.window or self._link(slot, window, now):
                return self._hold(slot, now)
        if slot.window and passes.last_use(slot.window, now) > now:
            return self._end_at(slot, now + 1)
        if not self._lean_on_another(slot, now):
            # Nothing is ready in time: take the first that rises, or keep the old link to the last.
            for window in choice.ranked([each for each in usable if each not in ready], slot, now):
                if self._link(slot, window, now):
                    return self._hold(slot, now)
            if slot.contact and slot.window:
                slot.contact.down_s = min(slot.window.set_s, now + 1 + self._guard_s)
                if now + 0.5 <= slot.contact.down_s:
                    slot.contact.end_s = now + 1
                    return now + 1
            self._release(slot)
        if usable:
            return now + 1
        # What another slot holds may be let go when that slot next decides.
        freed = [int(other.until_s()) + 1 for other in self._slots[slot.station] if other.window]
        return min([*freed, passes.next_rise(slot.station, now)])

    def _lean_on_another(self, slot: Slot, now: int) -> bool:
        """Leave the slot empty, if another link can take its routes."""
        if not (stand_in := self._stand_in(slot, now)):
            return False
        if slot.contact and slot.contact.end_s == now:
            self._hand_over(slot.contact, stand_in, now)
        self._release(slot)
        slot.contact = None
        return True

    def _stand_in(self, slot: Slot, now: int) -> Contact | None:
        """Another link of the station that can take this slot's routes without loss."""
        for other in self._choice.stand_ins(slot):
            if other.contact and self._is_safe(other.contact, now) and other.until_s() > now:
                return other.contact
        return None

    def _is_safe(self, contact: Contact, now: int) -> bool:
        return contact.up_s <= now - self._guard_s and now + self._guard_s <= contact.down_s

    def _hand_over(self, old: Contact, new: Contact, now: int) -> None:
        had_room = old.end_s == now and self._is_safe(old, now) and self._is_safe(new, now)
        overlapped = had_room and self.overlaps
        self._handovers.append(Handover(old.end_s, now, new.b, old.a, new.a, overlapped, had_room))

    def _release(self, slot: Slot) -> None:
        self._held.discard(slot.contact)
        if slot.window:
            slot.window = None
            self._choice.note_change()

    def _free_port(self, node: int, t_s: float, leaving: Contact | None) -> int | None:
        for port in self._ports[self._roles.is_station(node)]:
            last = self._last_on_port.get((node, port))
            if last is None or (last.down_s <= t_s and (last is leaving or last not in self._held)):
                return port
        return None

    def _link(self, slot: Slot, window: Window, now: int) -> bool:
        """Make the slot's next contact, if both ends have a port to spare."""
        satellite, station = self._passes.satellite(window), self._roles.station_node(slot.station)
        old = slot.contact
        up_s = max(window.rise_s, now - self._guard_s) if now else -math.inf
        beam = self._free_port(satellite, up_s, old)
        antenna = self._free_port(station, up_s, old)
        if beam is None or antenna is None:
            return False
        new = Contact(satellite, station, beam, antenna, up_s, math.inf, now, math.inf)
        if old:
            self._hand_over(old, new, now)
            new.up_s += self._outage_s * (old.end_s == now)
        self._release(slot)
        slot.window, slot.contact = window, new
        self._last_on_port[satellite, beam] = self._last_on_port[station, antenna] = new
        self._held.add(new)
        self._contacts.append(new)
        self._choice.note_change()
        return True

    def _hold(self, slot: Slot, now: int) -> int:
        """Set how long the slot keeps its contact, so that no two handovers need one spare."""
        assert slot.window
        end = self._choice.keep_until(slot.window, slot, now)
        others = [other.until_s() for other in self._choice.rivals(slot)]
        for earlier in range(end, now + self._passes.dwell_s - 1, -1):
            if all(abs(earlier - other) >= 2 * self._guard_s for other in others):
                return self._end_at(slot, earlier)
        return self._end_at(slot, end)

    def _end_at(self, slot: Slot, end_s: int) -> int:
        assert slot.contact
        slot.contact.end_s, slot.contact.down_s = end_s, end_s + self._guard_s
        return end_s
