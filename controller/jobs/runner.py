"""What a job is, and how one is run without waiting for it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from skyslice.network import Network
from skyslice.record.rows import CellRow, EventRow

Request = TypeVar("Request")
Result = TypeVar("Result")


@dataclass
class Answer(Generic[Result]):
    #: None if the job hung or died.
    result: Result | None
    events: list[EventRow] = field(default_factory=list)
    cells: list[CellRow] = field(default_factory=list)


Taken = TypeVar("Taken", contravariant=True)


class Job(Protocol[Taken, Result]):
    """Policies of one kind, with their learned state."""

    def answer(self, request: Taken) -> Answer[Result]: ...

    def close(self) -> None:
        """Save whatever should outlast the run."""


@dataclass(frozen=True)
class JobKind(Generic[Request, Result]):
    name: str
    #: Given the network and the policy's name.
    make: Callable[[Network, str], Job[Request, Result]]
    request: type[Request]
    result: type[Result]
    #: The policy that takes over if the chosen one hangs or dies.
    safe_policy: str
    #: What the core is told until then. None leaves its last answer standing.
    no_result: Result | None = None


class Runner(Protocol[Taken, Result]):
    """Runs one job, one request at a time."""

    @property
    def idle(self) -> bool: ...

    def submit(self, request: Taken) -> None: ...

    def poll(self, now: float) -> Answer[Result] | None: ...

    def disown(self) -> None:
        """Whoever asked is gone, so the answer that is under way is for nobody."""

    def wait_until_started(self) -> None:
        """Raises InputError if the policies cannot be made."""

    def close(self, saves: bool = True) -> None:
        """Without `saves`, what the job has learned is dropped."""


class InlineRunner(Generic[Request, Result]):
    """Answers at once, in the caller's process: for models and tests, where time stands still."""

    def __init__(self, network: Network, kind: JobKind[Request, Result], policy: str) -> None:
        self._job = kind.make(network, policy)
        self._answer: Answer[Result] | None = None

    @property
    def idle(self) -> bool:
        return self._answer is None

    def submit(self, request: Request) -> None:
        self._answer = self._job.answer(request)

    def poll(self, now: float) -> Answer[Result] | None:
        answer, self._answer = self._answer, None
        return answer

    def disown(self) -> None:
        self._answer = None

    def wait_until_started(self) -> None:
        """The job was made with the runner."""

    def close(self, saves: bool = True) -> None:
        if saves:
            self._job.close()
