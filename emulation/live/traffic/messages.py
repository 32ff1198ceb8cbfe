"""What passes between the sandbox and the traffic process.

The sandbox sends `LoadScenario`, `UseHosts`, `StartTraffic` and `StopTraffic`, in that order, and
gets a `Report` in each interval.
"""

from dataclasses import dataclass
from typing import Any

from emulation.probes import Probe, RoundTrip
from skyslice.clock import RunIdentity
from skyslice.graph import Path
from skyslice.protocol.channel import Message
from skyslice.scenario import Scenario
from skyslice.slices import Pair


class LoadScenario(Message, frozen=True):
    scenario: Scenario


class UseHosts(Message, frozen=True):
    """From now on it probes every pair until that answers."""

    identity: RunIdentity
    #: Each host's process, in the order of `list_hosts`.
    pids: list[int]
    #: The kernel's name for each congestion control that the scenario names.
    congestion: dict[str, str]


class StartTraffic(Message, frozen=True):
    pass


class StopTraffic(Message, frozen=True):
    pass


@dataclass(frozen=True)
class ProbeResult:
    probe: Probe
    #: By which the link layer knows it.
    number: int
    #: None if it was lost.
    trip: RoundTrip | None
    #: The nodes that its pair's last answered probe had passed, there and back, when it set out.
    usual_path: Path


class Report(Message, frozen=True):
    unanswered: list[Pair]
    probes: list[ProbeResult]
    #: The flows' rows, by table.
    tables: dict[str, list[tuple[Any, ...]]]
    is_last: bool = False
