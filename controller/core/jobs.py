"""How the core runs policies without waiting for them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from skyslice.network import Network
from skyslice.record.rows import EventRow, Row

#: The cause of a fallback in which a policy's last answer stands.
LATE = "it did not answer in time"


@dataclass
class Answer:
    #: None if the job gave no answer, and the core should go on with what it has.
    value: Any
    rows: list[Row] = field(default_factory=list)


class Job(Protocol):
    """Policies of one kind, with their learned state."""

    def __call__(self, request: Any) -> Answer: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class JobSpec:
    """How to make a job: `make(network, policy)`. `safe` is the policy to use if this one hangs."""

    make: Callable[[Network, str], Job]
    policy: str
    safe: str


class Runner(Protocol):
    """Runs one job, one request at a time."""

    @property
    def idle(self) -> bool: ...

    def submit(self, now: float, request: Any) -> None: ...

    def poll(self, now: float) -> Answer | None: ...


class InlineRunner:
    """Answers at once, in the caller's process: for models and tests, where time stands still."""

    def __init__(self, network: Network, spec: JobSpec) -> None:
        self.job = spec.make(network, spec.policy)
        self._answer: Answer | None = None

    @property
    def idle(self) -> bool:
        return self._answer is None

    def submit(self, now: float, request: Any) -> None:
        self._answer = self.job(request)

    def poll(self, now: float) -> Answer | None:
        answer, self._answer = self._answer, None
        return answer


def gave_way(t_s: float, policy: str, safe: str, cause: object) -> EventRow:
    """The event that shows a fallback."""
    why = f"{type(cause).__name__}: {cause}" if isinstance(cause, BaseException) else cause
    return EventRow(t_s, "fallback", policy, f"gave way to {safe}: {why}"[:500])
