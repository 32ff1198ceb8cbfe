"""What passes between the launcher, outside a run's namespaces, and the sandbox inside them.

The launcher sends `Start`, and then any of `ToSandbox`. Nothing here is answered.
"""

from pathlib import Path

from skyslice.arrays import Floats
from skyslice.geometry.nodes import Node
from skyslice.protocol.channel import Failed, Message
from skyslice.protocol.controller_requests import WriteRows
from skyslice.protocol.run_socket import Status, Stop
from skyslice.scenario.faults import ControllerEffect


class Start(Message, frozen=True):
    runtime: Path
    #: None for a run that lasts until it is stopped.
    duration_s: float | None
    #: Whether to open Mininet's prompt once the network is ready.
    prompt: bool
    #: Whether hosts find each other by ARP.
    arp: bool


class ControllerState(Message, frozen=True):
    """Of all the run's controllers: whether each listens, and the fewest switches that any has."""

    is_listening: bool = False
    switches: int = 0


class ControlDelays(Message, frozen=True):
    """What the relays should do to each switch's control channels."""

    #: By the controller's rank, and then by node.
    one_way_s: Floats
    #: Nothing passes to or from these, and neither side is told.
    cut: frozenset[Node]
    #: The controllers that have a fault, by rank.
    faults: dict[int, ControllerEffect]


ToSandbox = ControllerState | WriteRows | Stop
ToLauncher = Status | ControlDelays | Failed
