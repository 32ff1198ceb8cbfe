"""The kinds of `[[slices.traffic]]` and of `[[workloads]]`, and the `[probes]` table."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from skyslice.scenario.files import DataFile
from skyslice.scenario.section import LEAST, MOST, Name, NonNegative, Positive, Section

MAX_MBPS = 10_000
PacketBytes = Annotated[int, Field(ge=64, le=1514)]
Mbps = Annotated[float, Field(ge=LEAST, le=MAX_MBPS)]


class Timed(Section):
    """Something that starts, and then goes on to the end of the run unless it is stopped."""

    start_s: NonNegative = 0
    stop_s: Positive | None = None

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        if self.stop_s is not None and self.stop_s <= self.start_s:
            raise ValueError(f"stop_s ({self.stop_s:g}) must be after start_s ({self.start_s:g})")
        return self


class _Between(Timed):
    """Traffic among stations: all of them, unless it names some."""

    sources: tuple[Name, ...] = ()
    destinations: tuple[Name, ...] = ()
    #: With PoPs, only what stations send or only what they receive.
    direction: Literal["uplink", "downlink"] | None = None


class Streams(_Between):
    """Constant-rate UDP streams that arrive at each source as a Poisson process."""

    kind: Literal["streams"]
    rate_mbps: Mbps = 0.1
    arrivals_per_s: float = Field(default=0.5, ge=LEAST, le=1000)
    mean_duration_s: Positive = 5
    packet_bytes: PacketBytes = 1200


class Bulk(_Between):
    """TCP transfers that arrive at each source as a Poisson process."""

    kind: Literal["bulk"]
    size_kb: Positive = 100
    arrivals_per_s: float = Field(default=0.1, ge=LEAST, le=1000)
    congestion: Name | None = None


class Periodic(_Between):
    """A small UDP message from each source to each destination, at a fixed interval."""

    kind: Literal["periodic"]
    interval_ms: float = Field(default=500, ge=0.1, le=MOST)
    packet_bytes: PacketBytes = 128


class _Matrix(_Between):
    """A steady flow for each pair of a traffic matrix. TCP sends at no more than its rate."""

    protocol: Literal["udp", "tcp"] = "udp"
    packet_bytes: PacketBytes = 1200
    congestion: Name | None = None


class Gravity(_Matrix):
    """Each pair's share of the total is in proportion to the product of its stations' weights."""

    kind: Literal["gravity"]
    total_mbps: Mbps = 1
    #: By station. One that is not named weighs 1.
    weights: dict[Name, Annotated[float, Field(ge=0, le=1e15)]] = Field(default_factory=dict)


class Permutation(_Matrix):
    """Each source sends to one random destination, which no other source has."""

    kind: Literal["permutation"]
    rate_mbps: Mbps = 0.1


class ManyToOne(_Matrix):
    """Each source sends to the one destination."""

    kind: Literal["many-to-one"]
    rate_mbps: Mbps = 0.1

    @model_validator(mode="after")
    def _one_destination(self) -> Self:
        if len(self.destinations) != 1:
            raise ValueError('many-to-one needs one station in destinations, such as ["London"]')
        return self


Traffic = Annotated[
    Streams | Bulk | Periodic | Gravity | Permutation | ManyToOne, Field(discriminator="kind")
]


class _File(Section):
    file: DataFile
    #: When the file's time 0 is played.
    start_s: NonNegative = 0
    #: Multiplies every rate and size.
    scale: float = Field(default=1, ge=1e-9, le=1e9)
    packet_bytes: PacketBytes = 1200


class FlowList(_File):
    """A flow in each row."""

    kind: Literal["flows"]


class Log(_File):
    """Rates by time. Each holds until its series' next row."""

    #: Seconds of the log in each wall second.
    speed: float = Field(default=1, ge=1e-3, le=1e6)
    #: Seconds of the log to leave out at its beginning.
    skip_s: NonNegative = 0
    #: The log's step. By default, the median time between a series' rows.
    interval_s: float | None = Field(default=None, ge=1e-3, le=MOST)
    gaps: Literal["hold", "zero", "refuse"] = "hold"
    #: For rows of one series that give different values for the same time.
    conflicts: Literal["refuse", "mean"] = "refuse"
    repeat: bool = False


class Series(Section):
    """One column of a log that has a column for each series."""

    column: Name
    station: Name
    direction: Literal["uplink", "downlink"]
    slice: Name | None = None
    #: A rate, or the size of what passed in each step. By default it is in the column's name.
    unit: Name | None = None


class DemandLog(Log):
    """By station, slice and direction."""

    kind: Literal["demand"]
    series: tuple[Series, ...] = ()
    #: Where the traffic's far ends may be.
    gateways: tuple[Name, ...] = ()


class TrafficMatrix(Log):
    """By source and destination."""

    kind: Literal["matrix"]
    slice: Name | None = None
    unit: Name | None = None
    #: The stations that the file's numbers from 0, or its own names, stand for.
    stations: tuple[Name, ...] | dict[Name, Name] = ()


Workload = Annotated[FlowList | DemandLog | TrafficMatrix, Field(discriminator="kind")]


#: Probes of one kind are spaced out beyond their interval to stay under this many a second.
MOST_PROBES_PER_S = 600
#: A probe is lost once it has been away this long.
PROBE_TIMEOUT_S = 3.0


class ProbeSettings(Section):
    """How often each pair of stations is probed. Zero turns that kind of probe off."""

    path_interval_ms: NonNegative = 100
    slice_interval_ms: NonNegative = 1000
