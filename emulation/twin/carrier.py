"""Which links have carrier, by the contact plan and the faults, and when that next matters."""

import math
from collections import deque
from dataclasses import dataclass

from skyslice.contacts.contact import Contact
from skyslice.faults import Faults
from skyslice.losses import Losses
from skyslice.network import Network
from skyslice.record.rows import EventRow

#: Faults start and heal on this grid, as they do live.
FAULT_TICKS_PER_S = 10
#: How long the controller takes to hear of a failure and to have new rules in place.
REACTION_S = 0.2
_BLOCK_S = 16


@dataclass(frozen=True)
class Trouble:
    """What the controller has been told is wrong."""

    #: The (node, port) that should have carrier and do not.
    dark: frozenset[tuple[int, int]] = frozenset()
    silent: frozenset[int] = frozenset()


class Carrier:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._faults = Faults(network)
        scenario = network.scenario
        #: A second copy runs ahead, to find when the first will change.
        self._scout = Faults(network) if scenario.faults or scenario.random_faults else None
        self._scouted = 0
        self._fault_times: deque[float] = deque()
        self.losses = Losses(network, self._faults)
        self.fade_db = self._faults.fade_db()
        #: The node at the other end of each (node, port) that has carrier. Replaced on a change.
        self.peers: dict[tuple[int, int], int] = {}
        self.trouble = Trouble()
        self._news: deque[tuple[float, Trouble]] = deque()
        self._block: list[Contact] = []
        self._block_end_s = self._change_s = 0.0
        self._stops_s: list[float] = []

    def advance(self, now: float) -> list[EventRow]:
        """Returns the faults' events."""
        network, events = self._network, self._faults.advance(now)
        if now >= self._block_end_s:
            self._block_end_s = math.floor(now) + _BLOCK_S
            self._block = network.plan.contacts(now, self._block_end_s)
            # Routes feel a link's coming or going only if they are on it at the time.
            stops_s = [c.up_s for c in self._block if c.up_s > c.start_s]
            stops_s += [c.down_s for c in self._block if c.down_s < c.end_s]
            self._stops_s = stops_s + [each.at_s for each in network.scenario.links.changes]
        if events:
            self.fade_db = self._faults.fade_db()
        if events or now >= self._change_s:
            self._rewire(now)
        while self._news and self._news[0][0] <= now:
            self.trouble = self._news.popleft()[1]
        return events

    def next_stop_s(self, now: float, limit_s: float) -> float:
        """The first moment after now at which routes may feel a change, or else the limit."""
        while self._scout is not None and (t_s := self._scouted / FAULT_TICKS_PER_S) <= limit_s:
            self._scouted += 1
            if self._scout.advance(t_s):
                self._fault_times.append(t_s)
        while self._fault_times and self._fault_times[0] <= now:
            self._fault_times.popleft()
        stops_s = (*self._stops_s, *self._fault_times, *(t_s for t_s, _ in self._news))
        return min([limit_s, *(t_s for t_s in stops_s if t_s > now)])

    def _rewire(self, now: float) -> None:
        planned = [each for each in self._block if each.up_s <= now < each.down_s]
        working = self._faults.working(planned)
        peers = {(each.a, each.a_port): each.b for each in working}
        peers |= {(each.b, each.b_port): each.a for each in working}
        if peers != self.peers:
            self.peers = peers
        moments = (t_s for each in self._block for t_s in (each.up_s, each.down_s) if t_s > now)
        self._change_s = min([self._block_end_s, *moments])
        failed = set(planned).difference(working)
        trouble = Trouble(
            frozenset(end for c in failed for end in ((c.a, c.a_port), (c.b, c.b_port))),
            frozenset(self._faults.nodes("satellite") | self._faults.nodes("control")),
        )
        if trouble != (self._news[-1][1] if self._news else self.trouble):
            self._news.append((round(now + REACTION_S, 6), trouble))
