"""Hands out the datapath's slots, sends their entries to the link loop, and reads their counts."""

import socket
from collections import deque
from typing import NamedTuple

import numpy as np

from emulation.live.offload.decode import NotFollowed
from emulation.live.offload.entries import CHANGES_A_MESSAGE, ENTRY, Datapath, Entry


class Count(NamedTuple):
    packets: int
    bytes: int


class Store:
    """The loop reads `changes` between two frames, so no frame meets half of a change."""

    def __init__(self, datapath: Datapath, changes: socket.socket) -> None:
        self.datapath = datapath
        self._changes = changes
        self._unused = iter(range(len(datapath.entries)))
        self._freed: deque[int] = deque()
        self._counts = datapath.counts.view(np.int64).reshape(-1, len(Count._fields))
        self._counts_at_reset = np.zeros_like(self._counts)

    def take_slot(self) -> int:
        slot = self._freed.popleft() if self._freed else next(self._unused, None)
        if slot is None:
            raise NotFollowed("more rules than the fast path has room for")
        self.reset_count(slot)
        return slot

    def free_slot(self, slot: int) -> None:
        self._freed.append(slot)

    def send(self, entries: list[Entry]) -> None:
        for first in range(0, len(entries), CHANGES_A_MESSAGE):
            self._changes.send(
                np.array(entries[first : first + CHANGES_A_MESSAGE], ENTRY).tobytes()
            )

    def count(self, slot: int) -> Count:
        return Count(*(self._counts[slot] - self._counts_at_reset[slot]).tolist())

    def reset_count(self, slot: int) -> None:
        self._counts_at_reset[slot] = self._counts[slot]
