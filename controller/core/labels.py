"""Hands out MPLS labels, the same ones for the same routes, so that a restart changes nothing.

A key must cover everything in a label's rules, detours too: two rules for one label would
overwrite each other in a switch.
"""

import zlib
from collections.abc import Hashable, Iterable

from skyslice.addresses import LABELS_PER_CHAIN
from skyslice.control.desired import Hop
from skyslice.errors import RunError

#: Labels up to 15 are reserved by MPLS.
TREE_LABELS = range(16, 1 << 18)
PATH_LABELS = range(1 << 18, 1 << 19)
CHAIN_LABELS = range(1 << 19, 1 << 20, LABELS_PER_CHAIN)
#: A detour's label is never at the bottom of the stack, so detours have all labels to themselves.
DETOUR_LABELS = range(16, 1 << 20)
#: A label is not reused until its rules, and packets that carry it, are long gone.
REST_S = 60.0


def shape_of(hops: Iterable[Hop]) -> tuple[tuple[int, int, int], ...]:
    """Hops without their own labels, as a key."""
    return tuple((hop.node, hop.port, hop.detour.label if hop.detour else 0) for hop in hops)


class Labels:
    def __init__(self, labels: range) -> None:
        self._labels = labels
        self._by_key: dict[Hashable, int] = {}
        self._held: dict[int, tuple[Hashable, float]] = {}

    def take(self, key: Hashable, until_s: float, place: int | None = None) -> int:
        """The label of `key`, held until then. A new one is at `place`, or a hash, if free."""
        if key not in self._by_key:
            if len(self._held) >= len(self._labels):
                raise RunError(f"all {len(self._labels)} labels of one kind are in use")
            place = zlib.crc32(repr(key).encode()) if place is None else place
            while (label := self._labels[place % len(self._labels)]) in self._held:
                place += 1
            self._by_key[key] = label
        label = self._by_key[key]
        self._held[label] = key, max(until_s, self._held.get(label, (key, until_s))[1])
        return label

    def release(self, now: float) -> None:
        for label in [each for each, (_, until_s) in self._held.items() if until_s + REST_S < now]:
            del self._by_key[self._held.pop(label)[0]]
