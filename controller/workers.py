"""Runs each job of policies in a process of its own, with a deadline.

A process, not a thread: Ryu's threads are green, and only a process can be stopped when it hangs.
"""

import os
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from controller.core.cells import with_safe_surface
from controller.core.jobs import Answer, JobSpec, gave_way
from policies.registry import look_in
from skyslice.errors import InputError
from skyslice.network import Network
from skyslice.scenario import Scenario

#: The first start may have to compile.
START_TIMEOUT_S = 300.0
#: A job that takes this long, or this many windows, is stopped. Until then its last answer stands.
DEADLINE_S, DEADLINE_WINDOWS = 5.0, 3


class Worker:
    """A `Runner`. If its job hangs or dies, the safe policy takes over for good."""

    def __init__(self, scenario: Scenario, spec: JobSpec) -> None:
        self.spec = spec
        self._scenario = scenario
        self._deadline_s = max(DEADLINE_S, DEADLINE_WINDOWS * scenario.slicing.window_s)
        self._due_s: float | None = None
        self._start(spec.policy)

    @property
    def idle(self) -> bool:
        return self._due_s is None

    def wait_until_started(self) -> None:
        """Raises InputError if the policies cannot be made."""
        name = self._policy
        try:
            if not self._answers.poll(START_TIMEOUT_S):
                raise InputError(f"policy {name!r} did not start in {START_TIMEOUT_S:g} s")
            if problem := self._answers.recv():
                raise InputError(problem)
        except EOFError:
            raise InputError(f"policy {name!r} ended its process as it started") from None
        self._due_s = None

    def submit(self, now: float, request: Any) -> None:
        self._due_s, self._wanted = time.monotonic() + self._deadline_s, True
        with suppress(OSError):  # The next poll finds that it has died.
            self._requests.send(request)

    def disown(self) -> None:
        """Whoever asked is gone, and the answer under way is for nobody."""
        self._wanted = False

    def poll(self, now: float) -> Answer | None:
        if self._due_s is None:
            return None
        try:
            if self._answers.poll(0):
                answer, self._due_s = self._answers.recv(), None
                if not isinstance(answer, str):
                    return answer if self._wanted else None
                cause = answer  # It could not start.
            elif time.monotonic() < self._due_s:
                return None
            else:
                cause = f"no answer in {self._deadline_s:g} s"
        except (EOFError, OSError):
            cause = "its process ended"
        failed = self._policy
        self._process.kill()
        self.close()
        self._start(self.spec.safe)
        return Answer(None, [gave_way(now, failed, self.spec.safe, cause)])

    def close(self) -> None:
        """Let the job save what it has learned, and end."""
        self._requests.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(DEADLINE_S)
        self._process.kill()
        self._answers.close()

    def _start(self, policy: str) -> None:
        (theirs_in, ours_out), (ours_in, theirs_out) = os.pipe(), os.pipe()
        command = [sys.executable, "-P", "-m", __name__, str(theirs_in), str(theirs_out)]
        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        self._process = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", *command],
            pass_fds=(theirs_in, theirs_out),
            env=threads | dict(os.environ),
            stdin=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the controller, which then ends it in order.
        )
        os.close(theirs_in)
        os.close(theirs_out)
        self._requests, self._answers = Connection(ours_out), Connection(ours_in)
        self._policy, self._wanted = policy, False
        self._due_s = time.monotonic() + START_TIMEOUT_S
        self._requests.send((self._scenario, self.spec.make, policy, policy != self.spec.policy))


def start_workers(scenario: Scenario, specs: Mapping[str, JobSpec]) -> dict[str, Worker]:
    workers = {name: Worker(scenario, spec) for name, spec in specs.items()}
    for worker in workers.values():
        worker.wait_until_started()
    return workers


def _serve(requests: Connection, answers: Connection) -> None:
    os.nice(5)
    scenario, make, policy, standing_in = requests.recv()
    if standing_in:
        # Any of a job's policies may be the one that hung, so it keeps none of the optional ones.
        slicing = scenario.slicing.model_copy(update={"shadow": ()})
        cells = tuple(
            with_safe_surface(cell) if ":" in cell.policy else cell for cell in scenario.cells
        )
        scenario = scenario.model_copy(update={"slicing": slicing, "cells": cells})
    look_in(scenario.python_path)
    try:
        job = make(Network(scenario), policy)
    except Exception as error:  # A user's policy may raise anything.
        plain = isinstance(error, InputError)
        answers.send(str(error) if plain else f"policy {policy!r}: {type(error).__name__}: {error}")
        return
    answers.send(None)
    with suppress(EOFError, BrokenPipeError):
        while True:
            answers.send(job(requests.recv()))
    try:
        job.close()
    except InputError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])), Connection(int(sys.argv[2])))
