"""Decides when a standby takes over. The switches settle who is master, by generation ids.

A switch remembers the highest generation id that it has accepted, and refuses a master with a
lower one. The master asks a few stations, the witnesses, for its role again and again, each time
with a higher id: that is its heartbeat. Standbys read the id, and claim a later term once it
stands still.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from skyslice.geometry.nodes import Node

#: A master is taken for dead once no witness has had a beat for this long.
SILENCE_S = 0.5
#: At a run's start, standbys give the first controller this long.
_HEAD_START_S = 5.0
#: A longer time between a witness's answers may be a pause of the machine, and of the master too.
_GAP_S = 0.25
#: What a switch answers if it has never had a master.
NO_GENERATION = (1 << 64) - 1
#: A generation id holds the term, the controller's precedence and the beat, from its top down.
_TERM_SHIFT, _BEAT_BITS, _FIRST_PRECEDENCE = 40, 32, 255


@dataclass
class _Reading:
    generation: int
    #: When the witness first and last answered with it.
    first_s: float
    last_s: float


class Election:
    """One controller's part. Of two that claim the same term, the lower rank wins everywhere."""

    def __init__(self, rank: int) -> None:
        self._rank = rank
        self._term = 0
        self._readings: dict[Node, _Reading] = {}
        self._generations: Iterator[int] = count()
        #: The term and the precedence of its claim. None while it stands by.
        self.epoch: int | None = None

    def hear(self, witness: Node, generation: int, now: float) -> None:
        last = self._readings.get(witness)
        if last and last.generation == generation and now <= last.last_s + _GAP_S:
            last.last_s = now
        else:
            self._readings[witness] = _Reading(generation, now, now)
        if generation != NO_GENERATION:
            self._term = max(self._term, generation >> _TERM_SHIFT)

    def is_master_silent(self, now: float) -> bool:
        """By every witness that answers. A controller that hears none knows nothing."""
        fresh = [each for each in self._readings.values() if now <= each.last_s + _GAP_S]
        patience_s = SILENCE_S if self._term else _HEAD_START_S if self._rank else 0
        return bool(fresh) and all(each.last_s - each.first_s >= patience_s for each in fresh)

    def claim(self) -> None:
        self._term += 1
        first = self._term << _TERM_SHIFT | (_FIRST_PRECEDENCE - self._rank) << _BEAT_BITS
        self._generations, self.epoch = count(first), first >> _BEAT_BITS

    def next_generation(self) -> int:
        """For a claim or a beat. Any thread may ask."""
        return next(self._generations) % (1 << 64)

    def resign(self) -> None:
        self.epoch = None
        self._readings.clear()
