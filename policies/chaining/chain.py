"""A chain to place, a placer's decision, and the delay that follows from it."""

from dataclasses import dataclass

from skyslice.arrays import Floats, Ints
from skyslice.graph import Path


@dataclass(frozen=True)
class Chain:
    name: str
    source: int
    destination: int
    #: λ, the Poisson rate of packets.
    rate_pps: float
    packet_bits: float
    #: w, each function's CPU cycles for one packet, in order.
    cycles: tuple[float, ...]
    #: The node that runs each function now; empty for a new chain.
    current: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Decision:
    #: For every function of every chain, in order, its place in `Substrate.hosts`.
    place: Ints
    #: Each stage's claim on the slack of the resources that it uses; None for the best split.
    claims: Floats | None = None
    #: Whether the placer gave up, and `search` decided.
    fallback: bool = False


@dataclass(frozen=True)
class Leg:
    """The way from one stop of a chain to the next."""

    path: Path
    propagation_s: float
    #: Waiting and sending on the chain's shares of the links, and of the fronthaul.
    link_s: float
    fronthaul_s: float


@dataclass(frozen=True)
class Delay:
    """One chain's mean one-way delay, part by part. A part is infinite if it is overloaded."""

    #: One more than there are functions.
    legs: tuple[Leg, ...]
    #: Waiting and service at each function.
    processing_s: tuple[float, ...]
    #: Each function's share of its host's CPU.
    cpu_hz: tuple[float, ...]
    #: Propagation on the least-delay path, with no function to visit.
    direct_s: float

    @property
    def total_s(self) -> float:
        ways = sum(leg.propagation_s + leg.link_s + leg.fronthaul_s for leg in self.legs)
        return ways + sum(self.processing_s)
