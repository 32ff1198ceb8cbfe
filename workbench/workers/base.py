"""What every kind of workers does. A lost worker loses no job."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from skyslice.errors import RunError

Job = TypeVar("Job")
Result = TypeVar("Result")
#: A job is given up once it has lost this many workers, since it may be what kills them.
ATTEMPTS = 4


@dataclass(frozen=True)
class Lost:
    """Stands for the result of a job that was given up."""

    cause: str = f"its worker died {ATTEMPTS} times; it may have run out of memory"


class Workers(ABC):
    @abstractmethod
    def completed(
        self, function: Callable[[Job], Result], jobs: Sequence[Job]
    ) -> Iterator[tuple[int, Result | Lost]]:
        """Each job's number and its result, as they finish. Jobs may be run more than once."""

    def map(self, function: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
        """The results in the order of the jobs."""
        results: dict[int, Result] = {}
        for number, result in self.completed(function, jobs):
            if isinstance(result, Lost):
                raise RunError(f"a job was given up: {result.cause}")
            results[number] = result
        return [results[number] for number in range(len(jobs))]

    @abstractmethod
    def close(self) -> None:
        """End the jobs that are under way."""
