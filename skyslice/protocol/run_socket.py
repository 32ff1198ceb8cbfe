"""The run socket, and what commands ask on it.

It imports little, as each `skyslice exec` loads it beside a run that needs the CPU.
"""

import socket
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import msgspec

from skyslice.protocol.channel import Channel, Failed, Message

Result = TypeVar("Result")


class Phase(StrEnum):
    BUILDING = "building"
    #: For a controller to listen, or for routers to converge.
    WAITING = "waiting"
    #: Until every pair of hosts answers.
    CONNECTING = "connecting"
    READY = "ready"
    ENDING = "ending"


class LiveHost(msgspec.Struct, frozen=True):
    name: str
    station: str
    slice: str
    address: str


class Status(Message, frozen=True):
    folder: Path
    phase: Phase = Phase.BUILDING
    #: The text of the run's `RunIdentity`, once its clock has started.
    identity: str | None = None
    ready_s: float | None = None
    hosts: tuple[LiveHost, ...] = ()
    #: The hosts' further terminals.
    terminals: tuple[LiveHost, ...] = ()


class Request(Message, Generic[Result], frozen=True):
    """`result` is the type that answers it."""

    result: ClassVar[Any] = None


class Reply(Message, Generic[Result], frozen=True):
    result: Result


class GetStatus(Request[Status], frozen=True):
    result: ClassVar[Any] = Status


class Stop(Request[None], frozen=True):
    """End the run, keeping its results."""


class SetFault(Request[float], frozen=True):
    """Start or heal the fault that these keys of a `[[faults]]` table describe. Gives the time."""

    result: ClassVar[Any] = float
    fault: dict[str, Any]
    heal: bool = False


class Tap(Request[None], frozen=True):
    """For a time, keep these switches off the fast path, so that a capture sees their frames."""

    nodes: frozenset[int]
    seconds: float


class OpenHost(Request[int], frozen=True):
    """Gives the process of a host, a terminal or a satellite, as the run numbers its processes."""

    result: ClassVar[Any] = int
    name: str


class RunSocket:
    """A connection to the emulator. Raises OSError once the run is gone."""

    def __init__(self, path: str | Path, timeout_s: float = 30) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(timeout_s)
        try:
            self.socket.connect(str(path))
        except OSError:
            self.socket.close()
            raise
        self._channel = Channel(self.socket)

    def ask(self, request: Request[Result]) -> Result:
        """Raises InputError if the run refuses it."""
        self._channel.send(request)
        reply = self._channel.receive(Reply[request.result] | Failed)  # type: ignore[name-defined]
        if isinstance(reply, Failed):
            raise reply.error
        return reply.result

    def status(self) -> Status:
        return self.ask(GetStatus())

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
