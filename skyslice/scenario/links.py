"""The `[links]` and `[handover]` tables."""

from typing import Annotated, Literal

from pydantic import Field

from skyslice.scenario.files import DataFile
from skyslice.scenario.section import MOST, Name, NonNegative, Section

Rate = Annotated[float, Field(ge=0.001, le=100_000)]
Queue = Annotated[int, Field(ge=1, le=20_000)]
Loss = Annotated[float, Field(ge=0, le=1)]
Jitter = Annotated[float, Field(ge=0, le=1000)]


class LinkSettings(Section):
    rate_mbps: Rate = 1000
    queue_packets: Queue = 1000
    loss: Loss = 0
    jitter_ms: Jitter = 0


class FeederSettings(LinkSettings):
    """Between a gateway and a satellite. `rate_mbps` is for a clear sky, like `snr_db`."""

    rate_mbps: Rate = 2000
    queue_packets: Queue = 5000
    uplink_ghz: float = Field(default=28.5, ge=1, le=55)
    downlink_ghz: float = Field(default=18.5, ge=1, le=55)
    snr_db: float = Field(default=15, ge=0, le=100)


class FibreSettings(LinkSettings):
    rate_mbps: Rate = 100_000
    queue_packets: Queue = 5000


class LinkChange(Section):
    """New settings from a time on: for one link, for all of one node's, or for a kind of link."""

    at_s: NonNegative = 0
    between: tuple[Name, ...] = Field(default=(), max_length=2)
    kind: Literal["isl", "ground", "feeder", "fibre"] | None = None
    rate_mbps: Rate | None = None
    queue_packets: Queue | None = None
    loss: Loss | None = None
    jitter_ms: Jitter | None = None
    #: Measured capacity, and perhaps delay, in place of the rate and the geometry.
    trace: DataFile | None = None


class Links(Section):
    isl: LinkSettings = LinkSettings()
    ground: LinkSettings = LinkSettings()
    feeder: FeederSettings = FeederSettings()
    fibre: FibreSettings = FibreSettings()
    changes: tuple[LinkChange, ...] = Field(default=(), max_length=1000)


class Handover(Section):
    choice: Literal["routes", "longest", "nearest"] = "routes"
    overlap_s: float = Field(default=2, ge=0, le=30)
    interval_s: int | None = Field(default=None, ge=3, le=MOST)
    outage_ms: float = Field(default=0, ge=0, le=2000)
    #: Whether `qlcc` is told of handovers.
    hints: bool = True
