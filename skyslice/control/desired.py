"""What a controller wants of the network: meters, label routes, and chain functions."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from skyslice.arrays import Floats
from skyslice.geometry.nodes import Node, StationIndex
from skyslice.record.rows import Row
from skyslice.slices import SliceIndex

#: A pair's flows are hashed into this many buckets, which its paths share by weight.
BUCKETS = 32
#: As a `next_label`: take the label off.
POP = -1


class Onboard(IntEnum):
    """In place of a route's slice: it carries every slice to a satellite's computer, or from it."""

    TO = -1
    FROM = -2


@dataclass(frozen=True, eq=False)
class Detour:
    """Where a satellite sends packets while one of its ports has no carrier.

    They leave by `backup_port` under a second label, which `hops` carry and the last one removes.
    """

    node: Node
    port: int
    backup_port: int
    label: int
    hops: tuple["Hop", ...]


class Hop(NamedTuple):
    """A node sends packets with this label out of a port, with `next_label` in its place."""

    node: Node
    label: int
    port: int
    next_label: int
    detour: Detour | None = None


class Entry(NamedTuple):
    """A station's node labels packets and sends them out of a port, until a time.

    So does a satellite for its computer, and `POP` is then no label.
    """

    node: Node
    label: int
    port: int
    until_s: float
    buckets: range = range(BUCKETS)


@dataclass(frozen=True, eq=False)
class Route:
    """Paths to one station. Its hops must all be in place before any of its entries.

    In the base, where `slice` is None, the entry that ends first wins. A slice's own routes lie
    above the base.
    """

    #: With `Onboard.TO`, the satellite's node.
    destination: StationIndex
    hops: tuple[Hop, ...]
    entries: tuple[Entry, ...]
    slice: SliceIndex | None = None
    #: Numbers the base's stretches of time. A route only takes the place of one of its own period.
    period: int = 0
    #: In the base, the tree's steps toward the destination, as (node, next node).
    steps: tuple[tuple[Node, Node], ...] = ()

    def has_rules_of(self, other: "Route") -> bool:
        return self.hops == other.hops and self.entries == other.entries


class Instance(NamedTuple):
    """One function of a slice's chain, on a satellite."""

    slice: SliceIndex
    position: int
    satellite: Node


@dataclass(frozen=True, eq=False)
class DesiredState:
    """Everything that the switches should do. Parts that have not changed are the same objects."""

    #: Each meter's rate, in `Network.pool_shape`.
    meters_bps: Floats
    #: A destination's base routes are in order of time.
    routes: tuple[Route, ...]
    #: The functions that should be running, and the rate that each one's CPU share carries.
    instances: Mapping[Instance, float]
    #: Satellites that forward nothing, so that no route need wait for them.
    dead: frozenset[Node] = frozenset()
    #: The routes between stations and the satellites that run programs.
    onboard: tuple[Route, ...] = ()

    def nodes_in_use(self, now: float) -> set[Node]:
        """Those on slices' own routes, and on each destination's base tree of the moment."""
        nodes: set[Node] = set()
        reached: set[StationIndex] = set()
        for route in self.routes:
            if route.slice is None:
                if route.destination in reached or all(e.until_s <= now for e in route.entries):
                    continue
                reached.add(route.destination)
            nodes.update((entry.node for entry in route.entries), (hop.node for hop in route.hops))
        return nodes


class Decision(NamedTuple):
    """What one step of a controller gives: the state that it wants, and rows for the record."""

    desired: DesiredState
    rows: list[Row]
