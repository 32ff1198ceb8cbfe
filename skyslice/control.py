"""What the controller's core is told, and what it decides.

Arrays about slicing have shape (stations, 2, slices), the uplink before the downlink.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from skyslice.arrays import Floats

#: A pair's flows are hashed into this many buckets, which its paths share by weight.
BUCKETS = 32
#: As a `next_label`: take the label off.
POP = -1


@dataclass(frozen=True, eq=False)
class Observation:
    """The demand of one window, drops included. NaN where a station's counters did not come."""

    start_s: float
    peak_bps: Floats
    last_bps: Floats
    mean_bps: Floats
    dropped_bps: Floats
    #: For each slice with a routing policy or a chain, what passed from station to station.
    pair_bps: Mapping[int, Floats] = field(default_factory=dict)
    #: What each (node, port) sent.
    port_bps: Mapping[tuple[int, int], float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Detour:
    """Where a satellite sends packets while one of its ports has no carrier.

    They leave by `backup_port` under a second label, which `hops` carry and the last one removes.
    """

    node: int
    port: int
    backup_port: int
    label: int
    hops: tuple["Hop", ...]


class Hop(NamedTuple):
    """A node sends packets with this label out of a port, with `next_label` in its place."""

    node: int
    label: int
    port: int
    next_label: int
    detour: Detour | None = None


class Entry(NamedTuple):
    """A station's node labels packets and sends them out of a port, until a time."""

    node: int
    label: int
    port: int
    until_s: float
    buckets: range = range(BUCKETS)


@dataclass(frozen=True, eq=False)
class Route:
    """Ways to one station. Its hops must all be in place before any of its entries.

    In the base, where `slice` is None, the entry that ends first wins. A slice's own routes lie
    above the base.
    """

    destination: int
    hops: tuple[Hop, ...]
    entries: tuple[Entry, ...]
    slice: int | None = None
    #: Numbers the base's stretches of time. A route only takes the place of one of its own period.
    period: int = 0
    #: In the base, the tree's steps toward the destination, as (node, next node).
    steps: tuple[tuple[int, int], ...] = ()


class Instance(NamedTuple):
    """One function of a slice's chain, on a satellite."""

    slice: int
    position: int
    satellite: int


@dataclass(frozen=True, eq=False)
class Plan:
    """Everything that the switches should do. Parts that have not changed are the same objects."""

    meters_bps: Floats
    routes: tuple[Route, ...]
    #: The functions that should be running, and the rate that each one's CPU share carries.
    instances: Mapping[Instance, float]
    #: Satellites that forward nothing, so that no route need wait for them.
    dead: frozenset[int] = frozenset()
