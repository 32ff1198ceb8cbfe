"""Runs jobs in this process, in local ones, or on a Ray cluster. A lost worker loses no job."""

import multiprocessing
import os
import signal
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from skyslice.errors import InputError, RunError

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


class Here(Workers):
    def completed(
        self, function: Callable[[Job], Result], jobs: Sequence[Job]
    ) -> Iterator[tuple[int, Result | Lost]]:
        return enumerate(map(function, jobs))

    def close(self) -> None:
        """There is nothing to end."""


class Processes(Workers):
    """Each process is a pool of its own, so that one's death takes no other's job with it."""

    def __init__(self, count: int) -> None:
        self._context = multiprocessing.get_context("spawn")
        self._hung_up, self._line = self._context.Pipe(duplex=False)
        self._idle = [self._new_process() for _ in range(count)]

    def completed(
        self, function: Callable[[Job], Result], jobs: Sequence[Job]
    ) -> Iterator[tuple[int, Result | Lost]]:
        waiting = deque((number, 1) for number in range(len(jobs)))
        busy: dict[Future[Result], tuple[ProcessPoolExecutor, int, int]] = {}
        while waiting or busy:
            while waiting and self._idle:
                process, (number, attempt) = self._idle.pop(), waiting.popleft()
                try:
                    busy[process.submit(function, jobs[number])] = process, number, attempt
                except BrokenProcessPool:  # It died while idle.
                    self._idle.append(self._new_process())
                    waiting.appendleft((number, attempt))
            for future in wait(busy, return_when=FIRST_COMPLETED).done:
                process, number, attempt = busy.pop(future)
                died = isinstance(future.exception(), BrokenProcessPool)
                self._idle.append(self._new_process() if died else process)
                if died and attempt < ATTEMPTS:
                    waiting.appendleft((number, attempt + 1))
                else:
                    yield number, Lost() if died else future.result()

    def close(self) -> None:
        for process in self._idle:
            process.shutdown()
        self._line.close()

    def _new_process(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, self._context, _ready_process, (self._hung_up,))


def _ready_process(hung_up: Any) -> None:
    """A worker takes one core, leaves Ctrl-C to its parent, and ends when that hangs up or dies."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        hung_up.poll(None)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def open_workers(processes: int | None = None, ray_address: str | None = None) -> Iterator[Workers]:
    """By default a process for each core. One process means this one."""
    workers: Workers
    if ray_address is not None:
        if processes is not None:
            raise InputError("--workers counts local processes; with --ray, leave it out")
        from console.sweeps.cluster import Cluster

        workers = Cluster(ray_address)
    else:
        count = processes or len(os.sched_getaffinity(0))
        workers = Here() if processes == 1 else Processes(count)
    try:
        yield workers
    finally:
        workers.close()
