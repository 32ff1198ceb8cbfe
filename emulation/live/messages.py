"""What passes between the launcher, outside a run's namespaces, and the sandbox inside them.

The launcher sends `Start`, and then any of `ToSandbox`. Nothing here is answered.
"""

from pathlib import Path

from skyslice.arrays import Floats
from skyslice.geometry.nodes import Node
from skyslice.protocol.channel import Failed, Message
from skyslice.protocol.run_socket import Status, Stop, WriteRows


class Start(Message, frozen=True):
    runtime: Path
    #: None for a run that lasts until it is stopped.
    duration_s: float | None
    #: Whether to open Mininet's prompt once the network is ready.
    prompt: bool


class ControllerState(Message, frozen=True):
    is_listening: bool = False
    #: How many switches it has taken.
    switches: int = 0


class ControlDelays(Message, frozen=True):
    """What the relay should do to each switch's control channel."""

    one_way_s: Floats
    #: Nothing passes to or from these, and neither side is told.
    cut: frozenset[Node]


ToSandbox = ControllerState | WriteRows | Stop
ToLauncher = Status | ControlDelays | Failed
