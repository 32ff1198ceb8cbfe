"""The run socket: what OpenFlow cannot carry. Each request and each reply is one line of JSON."""

import json
import socket
import uuid
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from skyslice.errors import InputError


class Message:
    """A request to the emulator."""

    def encode(self) -> bytes:
        return json.dumps([type(self).__name__, asdict(self)]).encode() + b"\n"  # type: ignore[call-overload]

    @staticmethod
    def decode(line: bytes) -> "Message":
        name, fields = json.loads(line)
        return {kind.__name__: kind for kind in Message.__subclasses__()}[name](**fields)


@dataclass(frozen=True)
class GetStatus(Message):
    """Answered with the fields of `Status`."""


@dataclass(frozen=True)
class Stop(Message):
    """End the run, keeping its results."""


@dataclass(frozen=True)
class Rows(Message):
    """Rows for the record, by table. Answered with each station's radio's fade, in dB."""

    tables: dict[str, list[Any]]
    #: How many rows the sender has had to drop since its last message.
    dropped: int = 0
    #: Lets a message be sent again after a timeout without being recorded twice.
    key: str = field(default_factory=lambda: uuid.uuid4().hex)

    def encode(self) -> bytes:
        return json.dumps(["Rows", vars(self)]).encode() + b"\n"


@dataclass(frozen=True)
class Hello(Message):
    """From Skyslice's controller, with its reason if it will not control this network.

    Answered with the (slice, position, satellite) of each chain function that is running.
    """

    refusal: str = ""


@dataclass(frozen=True)
class ChannelState(Message):
    """From the relay: whether the controller listens, and how many switches it has taken."""

    listening: bool
    switches: int


@dataclass(frozen=True)
class RunFunctions(Message):
    """Run just these (slice, position, satellite, rate in bit/s). Answered with those running."""

    instances: list[tuple[int, int, int, float]]


@dataclass(frozen=True)
class SetFault(Message):
    """Start the fault that these keys of a `[[faults]]` table describe, or heal it."""

    fault: dict[str, Any]
    heal: bool = False


@dataclass
class Status:
    folder: str
    #: "building", "waiting" for a controller, "connecting", "ready" or "ending".
    phase: str = "building"
    #: The text of the run's `RunIdentity`, once its clock has started.
    identity: str | None = None
    ready_s: float | None = None
    #: For each host: name, station, slice, address, and its process id inside the run.
    hosts: list[dict[str, Any]] = field(default_factory=list)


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
        self._replies = self.socket.makefile("rb")

    def ask(self, message: Message) -> Any:
        self.socket.sendall(message.encode())
        if not (line := self._replies.readline()):
            raise ConnectionResetError("the run has ended")
        reply = json.loads(line)
        if "error" in reply:
            raise InputError(reply["error"])
        return reply["result"]

    def status(self) -> Status:
        return Status(**self.ask(GetStatus()))

    def close(self) -> None:
        self._replies.close()
        self.socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
