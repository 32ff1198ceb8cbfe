"""The run socket: what OpenFlow cannot carry. The controller and the commands ask the run."""

import math
import socket
import uuid
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import msgspec

from skyslice.control.desired import Instance
from skyslice.control.inputs import FunctionsFound, FunctionsRunning, RadioStatus
from skyslice.protocol.channel import Channel, Failed, Message

Result = TypeVar("Result")
#: Why a `FromMaster` request is refused.
REPLACED = "another controller is the master now"


class Phase(StrEnum):
    BUILDING = "building"
    #: For a controller to listen.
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


class FromMaster(Request[Result], frozen=True, kw_only=True):
    """It is refused once a controller has sent one with a later epoch."""

    #: Rises with each new master. None from anyone else.
    epoch: int | None = None


class Reply(Message, Generic[Result], frozen=True):
    result: Result


class GetStatus(Request[Status], frozen=True):
    result: ClassVar[Any] = Status


class Stop(Request[None], frozen=True):
    """End the run, keeping its results."""


class Hello(Request[FunctionsFound], frozen=True):
    """From Skyslice's controller, with its reason if it will not control this network."""

    result: ClassVar[Any] = FunctionsFound
    refusal: str = ""


class SaveState(FromMaster[None], frozen=True):
    """What the next master needs, in the controllers' own encoding. An empty part is unchanged."""

    #: What operators have changed.
    settings: bytes = b""
    #: The blocks that are in force.
    grant: bytes = b""


class SavedState(msgspec.Struct, frozen=True):
    settings: bytes = b""
    grant: bytes = b""
    #: The start of the last window in the record.
    judged_s: float = -math.inf


class ReadState(FromMaster[SavedState], frozen=True):
    result: ClassVar[Any] = SavedState


class ReadRadios(Request[RadioStatus], frozen=True):
    result: ClassVar[Any] = RadioStatus


class WriteRows(FromMaster[None], frozen=True):
    """Rows for the record, by table."""

    tables: dict[str, list[tuple[Any, ...]]]
    #: How many rows the sender has had to drop since its last message.
    dropped: int = 0
    #: Lets a message be sent again after a timeout without being recorded twice.
    key: str = msgspec.field(default_factory=lambda: uuid.uuid4().hex)


class RunFunctions(FromMaster[FunctionsRunning], frozen=True):
    """Run just these chain functions, each at its rate."""

    result: ClassVar[Any] = FunctionsRunning
    rates_bps: dict[Instance, float]


class SetFault(Request[float], frozen=True):
    """Start or heal the fault that these keys of a `[[faults]]` table describe. Gives the time."""

    result: ClassVar[Any] = float
    fault: dict[str, Any]
    heal: bool = False


class Tap(Request[None], frozen=True):
    """For a time, keep these switches off the fast path, so that a capture sees their frames."""

    nodes: frozenset[int]
    seconds: float


class SetQueueRanks(FromMaster[None], frozen=True):
    """Give each slice its queue on the links, as in `Scenario.queue_ranks`."""

    ranks: list[int]


class OpenHost(Request[int], frozen=True):
    """Gives the process of a host or a terminal, inside the run's own namespace of processes."""

    result: ClassVar[Any] = int
    name: str


AnyRequest = (
    GetStatus
    | Stop
    | Hello
    | SaveState
    | ReadState
    | ReadRadios
    | WriteRows
    | RunFunctions
    | SetFault
    | Tap
    | SetQueueRanks
    | OpenHost
)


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
