"""One policy's row, and how its figures are weighed against a baseline's."""

from enum import StrEnum
from typing import Any, NamedTuple

from workbench.run import Run

#: Figures within this share of each other are level.
_LEVEL = 0.03


class Help(StrEnum):
    HELPED = "helped"
    LEVEL = "level"
    MIXED = "mixed"
    WORSE = "worse"
    BASELINE = "is the baseline"
    UNKNOWN = "cannot tell"
    NOT_SIMULATED = "not simulated"


class Outcome(NamedTuple):
    job: str
    policy: str
    #: The slice, station or pools that it acted on.
    subject: str
    help: Help
    baseline: str
    text: str


class Cost(NamedTuple):
    """A figure of which less is better."""

    own: float
    baseline: float
    #: A difference that is too small to matter, or to have been measured.
    negligible: float = 0


def weigh(*costs: Cost) -> Help:
    changes = [
        each.own - each.baseline
        for each in costs
        if abs(each.own - each.baseline) > max(each.negligible, _LEVEL * abs(each.baseline))
    ]
    if not changes:
        return Help.LEVEL
    return Help.HELPED if max(changes) < 0 else Help.WORSE if min(changes) > 0 else Help.MIXED


def slices_of(run: Run) -> list[dict[str, Any]]:
    return run.facts["scenario"]["slices"]


def protocol_of(run: Run) -> str:
    return run.facts["scenario"].get("control", {}).get("protocol", "openflow")
