"""The places where a slice has traffic: between two stations, and in a station's pools."""

from enum import IntEnum
from typing import NamedTuple, TypeAlias

from skyslice.geometry.nodes import StationIndex

#: A slice's place among the scenario's slices, from 0.
SliceIndex: TypeAlias = int


class Direction(IntEnum):
    """A station has a pool of resource blocks in each direction."""

    UPLINK = 0
    DOWNLINK = 1

    @property
    def label(self) -> str:
        """As scenarios, the record and the API spell it."""
        return self.name.lower()


_DIRECTIONS = len(Direction)


class Pair(NamedTuple):
    """One slice's traffic from one station to another."""

    slice: SliceIndex
    source: StationIndex
    destination: StationIndex

    @property
    def reverse(self) -> "Pair":
        return Pair(self.slice, self.destination, self.source)


class PoolSlice(NamedTuple):
    """One slice in one pool, which has a meter. It is an index into any array about slicing."""

    station: StationIndex
    direction: Direction
    slice: SliceIndex


def flat_index(station: StationIndex, direction: Direction, index: SliceIndex, slices: int) -> int:
    """A `PoolSlice`'s place in such an array once that is flattened."""
    return (_DIRECTIONS * station + direction) * slices + index
