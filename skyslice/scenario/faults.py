"""The `[[faults]]` and `[random_faults]` tables."""

from typing import Literal, Self

from pydantic import Field, model_validator

from skyslice.scenario.section import LEAST, Name, NonNegative, Positive, Section

FaultKind = Literal["link", "satellite", "rain", "control", "controller"]
ControllerEffect = Literal["kill", "freeze", "cut"]
_TARGETS = {
    "link": (2, "its two ends"),
    "satellite": (1, "one satellite"),
    "rain": (1, "one station or gateway"),
    "control": (1, "one satellite or station"),
    "controller": (1, "the station of one controller"),
}


class Fault(Section):
    kind: FaultKind
    nodes: tuple[Name, ...]
    at_s: NonNegative = 0
    #: Without it, the fault lasts until it is healed by hand.
    duration_s: Positive | None = None
    #: For rain: the same fade at every frequency, unless a rate is given.
    fade_db: float = Field(default=10, ge=LEAST, le=100)
    rain_mm_h: float | None = Field(default=None, ge=LEAST, le=300)
    #: For a controller: its process is killed or stopped, or it is cut off from every switch.
    effect: ControllerEffect = "kill"

    @model_validator(mode="after")
    def _check_nodes(self) -> Self:
        count, what = _TARGETS[self.kind]
        if len(set(self.nodes)) != count or len(self.nodes) != count:
            raise ValueError(f"a {self.kind} fault names {what}, not {list(self.nodes)}")
        return self


class RandomFaults(Section):
    """Faults that arrive as a Poisson process, each on a random target, and last a random time."""

    per_minute: float = Field(ge=LEAST, le=600)
    mean_duration_s: Positive = 10
    kinds: tuple[FaultKind, ...] = Field(
        default=("link", "satellite", "rain", "control"), min_length=1
    )
