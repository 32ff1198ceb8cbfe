"""How nodes are numbered, and the role of each. No other code does arithmetic on node numbers."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, TypeAlias, TypeVar

from skyslice.arrays import Ints

#: A switch of the network, from 0: the satellites, then the stations.
Node: TypeAlias = int
#: A station's place among the scenario's stations, from 0. It is not its node.
StationIndex: TypeAlias = int

OneOrMany = TypeVar("OneOrMany", int, Ints)


class Role(StrEnum):
    SATELLITE = "satellite"
    STATION = "station"


class Port(NamedTuple):
    """One OpenFlow port of one node's switch."""

    node: Node
    number: int


@dataclass(frozen=True, slots=True)
class Roles:
    """How many nodes have each role. Each role has one run of numbers, in the order of `Role`.

    Where a method takes `OneOrMany`, an array gives an array.
    """

    satellites: int
    stations: int

    def nodes(self, role: Role) -> range:
        if role is Role.SATELLITE:
            return range(self.satellites)
        return range(self.satellites, self.satellites + self.stations)

    def span(self, role: Role) -> slice:
        """The part that has this role, of anything with an entry for each node."""
        nodes = self.nodes(role)
        return slice(nodes.start, nodes.stop)

    def of(self, node: Node) -> Role:
        return next(role for role in Role if node in self.nodes(role))

    def is_satellite(self, node: OneOrMany) -> Any:
        return node < self.satellites

    def is_station(self, node: OneOrMany) -> Any:
        return node >= self.satellites

    def station_node(self, station: OneOrMany) -> OneOrMany:
        return station + self.satellites

    def station_at(self, node: OneOrMany) -> OneOrMany:
        """The station whose node this is."""
        return node - self.satellites

    def is_ground_link(self, links: Ints) -> Any:
        """For each row of two nodes, whether one of them is a station. The rest are lasers."""
        return self.is_station(links[:, 0]) | self.is_station(links[:, 1])
