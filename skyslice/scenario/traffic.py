"""The kinds of `[[slices.traffic]]`, and the `[probes]` table."""

from typing import Annotated, Literal

from pydantic import Field

from skyslice.scenario.section import Name, NonNegative, Positive, Section

PacketBytes = Annotated[int, Field(ge=64, le=1514)]


class _Between(Section):
    """Traffic among stations: all of them, unless it names some."""

    sources: tuple[Name, ...] = ()
    destinations: tuple[Name, ...] = ()
    start_s: NonNegative = 0
    stop_s: Positive | None = None


class Streams(_Between):
    """Constant-rate UDP streams that arrive at each source as a Poisson process."""

    kind: Literal["streams"]
    rate_mbps: float = Field(default=0.1, gt=0, le=10_000)
    arrivals_per_s: float = Field(default=0.5, gt=0, le=1000)
    mean_duration_s: Positive = 5
    packet_bytes: PacketBytes = 1200


class Bulk(_Between):
    """TCP transfers that arrive at each source as a Poisson process."""

    kind: Literal["bulk"]
    size_kb: Positive = 100
    arrivals_per_s: float = Field(default=0.1, gt=0, le=1000)
    congestion: Name | None = None


class Periodic(_Between):
    """A small UDP message from each source to each destination, at a fixed interval."""

    kind: Literal["periodic"]
    interval_ms: float = Field(default=500, ge=0.1)
    packet_bytes: PacketBytes = 128


Traffic = Annotated[Streams | Bulk | Periodic, Field(discriminator="kind")]


class Probes(Section):
    """How often each pair of stations is probed. Zero turns that kind of probe off."""

    path_interval_ms: NonNegative = 100
    slice_interval_ms: NonNegative = 1000
