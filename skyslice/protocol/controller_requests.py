"""What a controller asks on the run socket: all that OpenFlow cannot carry."""

import math
import uuid
from typing import Any, ClassVar

import msgspec

from skyslice.control.desired import Instance
from skyslice.control.inputs import FunctionsFound, FunctionsRunning, RadioStatus
from skyslice.protocol.run_socket import GetStatus, OpenHost, Request, Result, SetFault, Stop, Tap

#: Why a `FromMaster` request is refused.
REPLACED = "another controller is the master now"


class FromMaster(Request[Result], frozen=True, kw_only=True):
    """It is refused once a controller has sent one with a later epoch."""

    #: Rises with each new master. None from anyone else.
    epoch: int | None = None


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


class SetQueueRanks(FromMaster[None], frozen=True):
    """Give each slice its queue on the links, as in `Scenario.queue_ranks`."""

    ranks: list[int]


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
