"""The entries of a contact plan. Times are wall seconds on the run's clock."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from skyslice.geometry.nodes import Node, Port


@dataclass(eq=False)
class Contact:
    """A link between two nodes for a while. `b` is the station or the gateway, if it has one.

    It has carrier from `up_s` to `down_s`. Routes use it from `start_s` to `end_s`, which are
    whole seconds, as OpenFlow's timeouts are, and lie inside by half the handover overlap.
    """

    a: Node
    b: Node
    a_port: int
    b_port: int
    up_s: float
    down_s: float
    start_s: float
    end_s: float

    def port(self, node: Node) -> int:
        return self.a_port if node == self.a else self.b_port

    @cached_property
    def ports(self) -> tuple[Port, Port]:
        return Port(self.a, self.a_port), Port(self.b, self.b_port)

    def has_carrier(self, t_s: float) -> bool:
        return self.up_s <= t_s < self.down_s


@dataclass(frozen=True)
class Handover:
    """A station's routes leave one satellite at `t_s`, and take another at `resumed_s`."""

    t_s: float
    resumed_s: float
    station: Node
    old: Node
    new: Node
    #: Whether both links had carrier for long enough around `t_s` that no packet is lost.
    overlapped: bool
    #: Whether the sky allowed all the overlap that the scenario asks for, which may be none.
    had_room: bool


def peers_of(contacts: Iterable[Contact]) -> dict[Port, Node]:
    """The node at the far end of each port that these contacts use."""
    peers = {}
    for contact in contacts:
        at_a, at_b = contact.ports
        peers[at_a], peers[at_b] = contact.b, contact.a
    return peers
