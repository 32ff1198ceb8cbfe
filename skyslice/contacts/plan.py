"""The contact plan. It has no end: it is worked out, block by block, as far as it is asked."""

import math
import threading
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from skyslice.contacts.contact import Contact, Handover
from skyslice.contacts.cycle import Cycle
from skyslice.contacts.feeders import FEEDERS, FeederScheduler, feeder_cycle
from skyslice.contacts.fibres import Fibres
from skyslice.contacts.ground import GroundScheduler
from skyslice.contacts.slots import MAX_BEAMS
from skyslice.contacts.table import ContactTable
from skyslice.contacts.windows import Window, WindowFinder
from skyslice.geometry.earth import MEAN_RADIUS_KM
from skyslice.geometry.sky import Sky
from skyslice.scenario.links import Handover as HandoverSettings

BLOCK_S = 64


@dataclass(frozen=True)
class _Block:
    contacts: list[Contact]
    handovers: list[Handover]


class ContactPlan:
    """Every link of a run. Each process that builds it from one scenario gets the same plan.

    Ports count from 1. A satellite has its lasers first, then its beams to the ground, then any
    feeder links; a station or a gateway has its antennas first.
    """

    def __init__(
        self, sky: Sky, settings: HandoverSettings, antennas: int, cycle: Cycle | None
    ) -> None:
        self._sky = sky
        self._guard_s = max(1.0, settings.overlap_s / 2)
        self._laser_ports = []
        lasers = [0] * sky.satellites
        for a, b in sky.constellation.links.tolist():
            lasers[a] += 1
            lasers[b] += 1
            self._laser_ports.append((a, b, lasers[a], lasers[b]))
        beams = range(max(lasers) + 1, max(lasers) + 1 + _beams_needed(sky))
        fibres = Fibres(sky, 2 * MEAN_RADIUS_KM * _footprint(sky)) if sky.roles.pops else None
        # While it changes all of its feeder links at once, a satellite has twice as many.
        feeders = range(beams.stop, beams.stop + 2 * FEEDERS * bool(fibres))
        #: Each node's link ports.
        self.ports = [[*range(1, count + 1), *beams, *feeders] for count in lasers]
        self.ports += [
            list(
                range(
                    1,
                    1
                    + (fibres.ports[node] if fibres and not sky.roles.is_cell(node) else antennas),
                )
            )
            for node in range(sky.satellites, len(sky.names))
        ]
        self._ground = GroundScheduler(sky, settings, antennas, beams, cycle, fibres)
        self._feeders = None
        if fibres:
            periods = feeder_cycle(cycle, sky.time_scale, self._guard_s)
            self._feeders = FeederScheduler(sky, fibres, periods, self._guard_s, feeders)
        self.overlaps = self._ground.overlaps
        self._lasers = WindowFinder(
            lambda times: sky.constellation.link_margin(sky.orbits(times)), sky.time_scale
        )
        self._unfinished: list[tuple[Window, Contact]] = []
        self._current = list(fibres.contacts) if fibres else []
        self._handovers: list[Handover] = []
        self._blocks: list[_Block] = []
        self._lock = threading.Lock()
        self._table_of_blocks = lru_cache(4)(self._new_table)

    def contacts(self, start_s: float, end_s: float) -> list[Contact]:
        """The contacts that have carrier or routes at some time in [start_s, end_s]."""
        blocks = self._span(start_s, end_s)
        found = (each for block in blocks for each in block.contacts)
        return [
            each
            for each in (dict.fromkeys(found) if len(blocks) > 1 else found)
            if min(each.up_s, each.start_s) <= end_s and max(each.down_s, each.end_s) > start_s
        ]

    def table(self, start_s: float, end_s: float) -> ContactTable:
        """The contacts that routes may use at some time in [start_s, end_s)."""
        blocks = (int(max(0, t_s) // BLOCK_S) for t_s in (start_s, end_s))
        return self._table_of_blocks(*blocks).routable_between(start_s, end_s)

    def with_carrier(self, t_s: float) -> list[Contact]:
        return [each for each in self.contacts(t_s, t_s) if each.has_carrier(t_s)]

    def routable(self, start_s: float, end_s: float) -> list[Contact]:
        """The contacts that routes may use for the whole of [start_s, end_s)."""
        self._span(end_s, end_s)
        now = max(0.0, start_s)
        contacts = self._span(now, now)[0].contacts
        return [each for each in contacts if each.start_s <= now < each.end_s >= end_s]

    def handovers(self, start_s: float, end_s: float) -> list[Handover]:
        """The handovers that complete in [start_s, end_s)."""
        found = (each for block in self._span(start_s, end_s) for each in block.handovers)
        return [each for each in found if start_s <= each.resumed_s < end_s]

    def _new_table(self, first: int, last: int) -> ContactTable:
        blocks = self._span(first * BLOCK_S, last * BLOCK_S)
        found = (each for block in blocks for each in block.contacts)
        return ContactTable.of(list(dict.fromkeys(found)))

    def _span(self, start_s: float, end_s: float) -> list[_Block]:
        first, last = (int(max(0, t_s) // BLOCK_S) for t_s in (start_s, end_s))
        # A thread that asks about the present does not wait for one that is planning ahead.
        while len(self._blocks) <= last:
            with self._lock:
                if len(self._blocks) <= last:
                    self._extend()
        return self._blocks[first : last + 1]

    def _extend(self) -> None:
        start_s = len(self._blocks) * BLOCK_S
        end_s = start_s + BLOCK_S
        # Decisions just after a block can still move a link's last moments inside it.
        settled_s = end_s + 2 * self._guard_s + 2
        if self._feeders:
            contacts, handovers = self._ground.advance(settled_s + self._feeders.cycle.every_s)
            contacts = contacts + self._feeders.advance(settled_s, contacts)
        else:
            contacts, handovers = self._ground.advance(settled_s)
        self._current += contacts + self._advance_lasers(settled_s)
        self._current = [c for c in self._current if max(c.down_s, c.end_s) >= start_s]
        self._handovers += handovers
        self._blocks.append(
            _Block(self._current[:], [h for h in self._handovers if h.resumed_s < end_s])
        )
        self._handovers = [each for each in self._handovers if each.resumed_s >= end_s]

    def _advance_lasers(self, until_s: float) -> list[Contact]:
        contacts = []
        for window in self._lasers.advance(until_s):
            start_s = math.ceil(window.rise_s + self._guard_s) if window.rise_s > 0 else 0
            a, b, a_port, b_port = self._laser_ports[window.index]
            contact = Contact(a, b, a_port, b_port, window.rise_s, math.inf, start_s, math.inf)
            contacts.append(contact)
            self._unfinished.append((window, contact))
        for window, contact in self._unfinished:
            if math.isfinite(window.set_s):
                contact.down_s = window.set_s
                contact.end_s = math.floor(window.set_s - self._guard_s)
        self._unfinished = [pair for pair in self._unfinished if math.isinf(pair[0].set_s)]
        return contacts


def _footprint(sky: Sky) -> float:
    """The radius of the ground that the highest satellite sees, in radians."""
    radius_km = 1.01 * np.nanmax(np.linalg.norm(sky.orbits(np.zeros(1)), axis=-1))
    mask = 0.0 if sky.ground.max_range_km else np.radians(sky.ground.min_elevation_deg)
    return float(np.arccos(MEAN_RADIUS_KM / radius_km * np.cos(mask)) - mask)


def _beams_needed(sky: Sky) -> int:
    """No fewer than the stations that one satellite can see at once, up to `MAX_BEAMS`."""
    directions = sky.sites / np.linalg.norm(sky.sites, axis=1, keepdims=True)
    near = directions @ directions.T >= np.cos(min(np.pi, 2 * _footprint(sky))) - 1e-9
    return int(min(near.sum(axis=1).max(), MAX_BEAMS))
