"""Watches every control channel at the switch's end: who was accepted, and whose changes held."""

import struct
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from emulation.live.openflow import HEADER, IS_SLAVE, Kind, is_change, split_messages
from emulation.live.relay import Relay
from skyslice.geometry.nodes import Node

_ROLE_MASTER = 2
#: An error quotes at least this much of the message that caused it.
_QUOTED_BYTES = 64


class Acceptance(NamedTuple):
    t_s: float
    rank: int


class _Change(NamedTuple):
    t_s: float
    rank: int
    start: bytes


class Audit:
    def __init__(self, now: Callable[[], float], relays: Iterable[Relay] = ()) -> None:
        self._now = now
        #: By switch: each time that it took another controller for its master.
        self.masters: dict[Node, list[Acceptance]] = defaultdict(list)
        #: By switch: the changes that it was sent and has not refused.
        self._changes: dict[Node, list[_Change]] = defaultdict(list)
        self.refused_changes = 0
        for relay in relays:
            relay.at_switch = partial(self.see, relay.endpoint.rank)

    def see(self, rank: int, node: Node, data: bytes) -> None:
        now, masters = self._now(), self.masters[node]
        for message in split_messages(data)[0]:
            _, kind, _, _ = HEADER.unpack_from(message)
            body = message[HEADER.size :]
            if is_change(message):
                self._changes[node].append(_Change(now, rank, message[:_QUOTED_BYTES]))
            elif kind == Kind.ERROR and struct.unpack_from("!HH", body) == IS_SLAVE:
                self._strike(node, rank, quoted=body[4 : 4 + _QUOTED_BYTES])
            elif kind == Kind.ROLE_REPLY:
                is_master = struct.unpack_from("!I", body) == (_ROLE_MASTER,)
                if is_master and (not masters or masters[-1].rank != rank):
                    masters.append(Acceptance(now, rank))

    def two_masters_s(self) -> float:
        """The longest that a switch took one controller's changes after accepting another."""
        longest_s = 0.0
        for node, changes in self._changes.items():
            for change in changes:
                earlier = [each for each in self.masters[node] if each.t_s < change.t_s]
                if earlier and earlier[-1].rank != change.rank:
                    longest_s = max(longest_s, change.t_s - earlier[-1].t_s)
        return longest_s

    def _strike(self, node: Node, rank: int, quoted: bytes) -> None:
        changes = self._changes[node]
        for place in reversed(range(len(changes))):
            if (changes[place].rank, changes[place].start) == (rank, quoted):
                del changes[place]
                self.refused_changes += 1
                return
