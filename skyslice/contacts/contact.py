"""The entries of a contact plan. Times are wall seconds on the run's clock."""

from dataclasses import dataclass


@dataclass(eq=False)
class Contact:
    """A link between two nodes for a while. On a ground link, `a` is the satellite.

    It has carrier from `up_s` to `down_s`. Routes use it from `start_s` to `end_s`, which are
    whole seconds, as OpenFlow's timeouts are, and lie inside by half the handover overlap.
    """

    a: int
    b: int
    a_port: int
    b_port: int
    up_s: float
    down_s: float
    start_s: float
    end_s: float

    def port(self, node: int) -> int:
        return self.a_port if node == self.a else self.b_port


@dataclass(frozen=True)
class Handover:
    """A station's routes leave one satellite at `t_s`, and take another at `resumed_s`."""

    t_s: float
    resumed_s: float
    station: int
    old: int
    new: int
    #: Whether both links had carrier for long enough around `t_s` that no packet is lost.
    overlapped: bool
    #: Whether the sky allowed all the overlap that the scenario asks for, which may be none.
    had_room: bool
