"""How nodes are numbered, and the role of each. No other code does arithmetic on node numbers."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from skyslice.arrays import Ints

#: A switch of the network, from 0: the satellites, then any gateways, then the stations.
Node: TypeAlias = int
#: A station's place among the scenario's stations, from 0. It is not its node.
StationIndex: TypeAlias = int

OneOrMany = TypeVar("OneOrMany", int, Ints)


class Role(StrEnum):
    SATELLITE = "satellite"
    GATEWAY = "gateway"
    STATION = "station"


class LinkKind(IntEnum):
    """`[links]` has a table for each, under its name in lower case."""

    ISL = 0
    GROUND = 1
    FEEDER = 2
    FIBRE = 3


class Port(NamedTuple):
    """One OpenFlow port of one node's switch."""

    node: Node
    number: int


@dataclass(frozen=True, slots=True)
class Roles:
    """How many nodes have each role. Each role has one run of numbers, in the order of `Role`.

    A station has hosts. It is a cell, which has a radio, or one of the last `pops`, which have
    fibres. Where a method takes `OneOrMany`, an array gives an array.
    """

    satellites: int
    stations: int
    gateways: int = 0
    pops: int = 0

    @property
    def transit(self) -> int:
        """The nodes below this one pass others' packets on."""
        return self.satellites + self.gateways

    @property
    def cells(self) -> int:
        return self.stations - self.pops

    def nodes(self, role: Role) -> range:
        if role is Role.SATELLITE:
            return range(self.satellites)
        if role is Role.GATEWAY:
            return range(self.satellites, self.transit)
        return range(self.transit, self.transit + self.stations)

    @property
    def cell_nodes(self) -> range:
        return self.nodes(Role.STATION)[: self.cells]

    def span(self, role: Role) -> slice:
        """The part that has this role, of anything with an entry for each node."""
        nodes = self.nodes(role)
        return slice(nodes.start, nodes.stop)

    def of(self, node: Node) -> Role:
        return next(role for role in Role if node in self.nodes(role))

    def is_satellite(self, node: OneOrMany) -> Any:
        return node < self.satellites

    def is_gateway(self, node: OneOrMany) -> Any:
        return (node >= self.satellites) & (node < self.transit)

    def is_transit(self, node: OneOrMany) -> Any:
        return node < self.transit

    def is_station(self, node: OneOrMany) -> Any:
        return node >= self.transit

    def is_cell(self, node: OneOrMany) -> Any:
        return (node >= self.transit) & (node < self.transit + self.cells)

    def is_pop(self, node: OneOrMany) -> Any:
        return node >= self.transit + self.cells

    def station_node(self, station: OneOrMany) -> OneOrMany:
        return station + self.transit

    def station_at(self, node: OneOrMany) -> OneOrMany:
        """The station whose node this is."""
        return node - self.transit

    def is_ground_link(self, links: Ints) -> Any:
        """For each row of two nodes, whether one of them is a station."""
        return self.is_station(links[:, 0]) | self.is_station(links[:, 1])

    def link_kinds(self, links: Ints) -> Ints:
        """The `LinkKind` of each row of two nodes."""
        kind_by_role = np.array([LinkKind.ISL, LinkKind.FEEDER, LinkKind.GROUND, LinkKind.FIBRE])
        firsts = self.satellites, self.transit, self.transit + self.cells
        return kind_by_role[np.searchsorted(firsts, np.maximum(*links.T), side="right")]
