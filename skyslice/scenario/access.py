"""The `[access]` and `[rain]` tables."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from skyslice.scenario.files import DataFile
from skyslice.scenario.section import Name, NonNegative, Section, over_preset

Milliseconds = Annotated[float, Field(ge=0, le=500)]
RainRate = Annotated[float, Field(ge=0, le=300)]

#: docs/access.md has each figure's source, and `scripts/bench access` fits them again.
MODELS: dict[str, dict[str, Any]] = {
    "starlink": {
        "uplink": {"least_ms": 1, "wait_ms": 7.3, "wait_shape": 8, "step_ms": 0.9},
        "downlink": {"least_ms": 1, "wait_ms": 7.3, "wait_shape": 8, "step_ms": 0.9},
        "reconfigure_every_s": 15,
        "reconfigure_at_s": 12,
        "change_share": 0.5,
        "spike_ms": 29,
        "laser_hop_ms": 0.9,
    }
}


class Scheduling(Section):
    """What one direction of a station's link adds to light time."""

    least_ms: Milliseconds = 0
    #: The mean of a gamma-distributed wait, and its shape. A lower shape has a longer tail.
    wait_ms: Milliseconds = 0
    wait_shape: float = Field(default=2, ge=0.05, le=100)
    #: Each reconfiguration draws a further delay, evenly from 0 to twice this.
    step_ms: Milliseconds = 0


class Access(Section):
    #: Gives the keys that this table leaves out.
    model: Literal["ideal", "starlink"] = "ideal"
    uplink: Scheduling = Scheduling()
    downlink: Scheduling = Scheduling()
    #: Frames that leave within one round wait equally long.
    round_ms: float = Field(default=10, ge=0.1, le=1000)
    reconfigure_every_s: int | None = Field(default=None, ge=3, le=3600)
    #: One of the UTC seconds at which that happens.
    reconfigure_at_s: int = Field(default=0, ge=0, lt=3600)
    #: At this share of them a station leaves its satellite, even if that is still the best.
    change_share: float = Field(default=0, ge=0, le=1)
    #: For about this long after a reconfiguration, a station's link holds its frames.
    spike_ms: Milliseconds = 0
    #: What each laser hop takes beyond light time.
    laser_hop_ms: Milliseconds = 0

    @model_validator(mode="before")
    @classmethod
    def _fill_from_model(cls, table: Any) -> Any:
        return over_preset(table, "model", MODELS)


class RainSettings(Section):
    #: Steady rain, by station or gateway.
    mm_h: dict[Name, RainRate] = Field(default_factory=dict)
    #: Rates by time and site. Each holds until its site's next row.
    file: DataFile | None = None
    #: Seconds of the file in each wall second.
    speed: float = Field(default=1, ge=1e-3, le=1e6)
    start_s: NonNegative = 0
