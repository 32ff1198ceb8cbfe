"""Workers on this machine."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from loky import ProcessPoolExecutor

from workbench.workers.base import ATTEMPTS, Job, Lost, Result, Workers


class Here(Workers):
    def completed(
        self, function: Callable[[Job], Result], jobs: Sequence[Job]
    ) -> Iterator[tuple[int, Result | Lost]]:
        return enumerate(map(function, jobs))

    def close(self) -> None:
        """There is nothing to end."""


class Processes(Workers):
    """Each process is a pool of its own, so that one's death takes no other's job with it.

    They are loky's, which neither run the caller's script again nor mind classes defined in it.
    """

    def __init__(self, count: int) -> None:
        self._hung_up, self._line = multiprocessing.Pipe(duplex=False)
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
        return ProcessPoolExecutor(1, initializer=_ready_process, initargs=(self._hung_up,))


def _ready_process(hung_up: Any) -> None:
    """A worker takes one core, leaves Ctrl-C to its parent, and ends when that hangs up or dies."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        hung_up.poll(None)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
