"""The choice of satellites in a shell without lasers, where near stations must share one."""

from collections import Counter
from dataclasses import replace
from functools import cached_property

import numpy as np

from skyslice.arrays import Floats
from skyslice.contacts.choice import Choice
from skyslice.contacts.contact import Handover
from skyslice.contacts.slots import Slot
from skyslice.contacts.windows import Window


def relay_pairs(sites: Floats, links: int) -> list[tuple[int, int]]:
    """Near stations, each in at most `links` pairs: a spanning tree, if they allow."""
    a, b = np.triu_indices(len(sites), 1)
    order = np.argsort(np.linalg.norm(sites[a] - sites[b], axis=1), kind="stable")
    group, free = np.arange(len(sites)), [links] * len(sites)
    pairs = []
    for i, j in zip(a[order].tolist(), b[order].tolist(), strict=True):
        if free[i] and free[j] and group[i] != group[j]:
            group[group == group[j]] = group[i]
            free[i], free[j] = free[i] - 1, free[j] - 1
            pairs.append((i, j))
    return pairs


class RelayChoice(Choice):
    """A pair of stations gives a slot at either end to one satellite, and changes it together."""

    @cached_property
    def _partners(self) -> dict[Slot, Slot]:
        free = [iter(slots) for slots in self._slots]
        partners: dict[Slot, Slot] = {}
        for a, b in relay_pairs(self._sky.sites, len(self._slots[0])):
            ours, theirs = next(free[a]), next(free[b])
            partners |= {ours: theirs, theirs: ours}
        return partners

    def ranked(self, windows: list[Window], slot: Slot, now: int) -> list[Window]:
        if not (partner := self._partners.get(slot)):
            # A spare slot leaves to the others what they could share, and so takes nothing.
            return [] if slot.number else super().ranked(windows, slot, now)
        shared = self._shared(partner, now)

        def rank(window: Window) -> tuple[bool, int, int, int]:
            satellite, last_s = self._passes.satellite(window), self._passes.last_use(window, now)
            together_s = min(shared.get(satellite, 0), last_s)
            joins = together_s > 0 and self._holds(partner, satellite, now)
            return not joins, -together_s, -last_s, satellite

        return sorted(windows, key=rank)

    def keep_until(self, window: Window, slot: Slot, now: int) -> int:
        if not (partner := self._partners.get(slot)):
            return super().keep_until(window, slot, now)
        satellite, dwell_s = self._passes.satellite(window), self._passes.dwell_s
        end = self._shared(partner, now).get(satellite, now + 2 * dwell_s)
        if self._holds(partner, satellite, now + dwell_s - 1):
            end = min(end, int(partner.until_s()))
        return min(end, self._passes.last_use(window, now))

    def rivals(self, slot: Slot) -> list[Slot]:
        partner = self._partners.get(slot)
        beside = super().rivals(slot) + (super().rivals(partner) if partner else [])
        return beside + [self._partners[each] for each in beside if each in self._partners]

    def stand_ins(self, slot: Slot) -> list[Slot]:
        return []

    def judged(self, handovers: list[Handover]) -> list[Handover]:
        """An overlap at one end of a shared satellite is no use without one at the other."""
        paired = {self._sky.roles.station_node(slot.station) for slot in self._partners}
        together = Counter((each.t_s, each.old, each.new) for each in handovers if each.had_room)
        return [
            replace(each, overlapped=False, had_room=False)
            if each.station in paired and together[each.t_s, each.old, each.new] < 2
            else each
            for each in handovers
        ]

    def _shared(self, partner: Slot, now: int) -> dict[int, int]:
        """The satellites that the partner could take, with the last second of each."""
        passes = self._passes
        busy = {passes.satellite(other.window) for other in self.rivals(partner) if other.window}
        return {
            passes.satellite(window): passes.last_use(window, now)
            for window in passes.usable(partner.station, now)
            if passes.is_ready(window, now) and passes.satellite(window) not in busy
        }

    @staticmethod
    def _holds(slot: Slot, satellite: int, after_s: int) -> bool:
        return bool(slot.contact and slot.contact.a == satellite and slot.until_s() > after_s)
