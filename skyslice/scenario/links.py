"""The `[links]`, `[handover]` and `[radio]` tables."""

from typing import Literal

from pydantic import Field

from skyslice.scenario.section import NonNegative, Positive, Section


class LinkSettings(Section):
    rate_mbps: float = Field(default=1000, ge=0.001, le=100_000)
    queue_packets: int = Field(default=1000, ge=1, le=50_000)
    loss: float = Field(default=0, ge=0, le=1)
    jitter_ms: float = Field(default=0, ge=0, le=1000)


class Links(Section):
    isl: LinkSettings = LinkSettings()
    ground: LinkSettings = LinkSettings()


class Handover(Section):
    choice: Literal["longest", "nearest"] = "longest"
    overlap_s: NonNegative = Field(default=2, le=30)
    interval_s: int | None = Field(default=None, ge=3)
    outage_ms: NonNegative = Field(default=0, le=2000)


class Carrier(Section):
    """One direction of the radio link. The defaults are a small Ku-band dish."""

    frequency_ghz: Positive = 12
    eirp_dbw_per_block: float = Field(default=3, ge=-100, le=100)
    gain_to_noise_db_k: float = Field(default=10, ge=-100, le=100)


class Radio(Section):
    block_khz: Positive = 180
    uplink: Carrier = Carrier()
    downlink: Carrier = Carrier()
