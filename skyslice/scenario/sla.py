"""The `[slices.sla]` table."""

from typing import Self

from pydantic import Field, model_validator

from skyslice.scenario.section import LEAST, Name, Positive, Section

OBJECTIVES = "rtt_ms", "jitter_ms", "loss", "throughput_mbps", "availability"


class Sla(Section):
    """What a slice promises each station. An objective that is not given is not judged."""

    rtt_ms: Positive | None = None
    #: The share of round trips, in percent, that must be within `rtt_ms`.
    percentile: float = Field(default=95, ge=1, le=100)
    jitter_ms: Positive | None = None
    loss: float | None = Field(default=None, ge=0, lt=1)
    throughput_mbps: Positive | None = None
    availability: float | None = Field(default=None, ge=LEAST, le=1)
    #: The stations that have this promise: all of them, unless it names some.
    stations: tuple[Name, ...] = ()

    @property
    def objectives(self) -> dict[str, float]:
        return {key: limit for key in OBJECTIVES if (limit := getattr(self, key)) is not None}

    @model_validator(mode="after")
    def _promises_something(self) -> Self:
        if not self.objectives:
            raise ValueError(f"it promises nothing; give any of {', '.join(OBJECTIVES)}")
        return self
