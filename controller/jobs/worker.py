"""Runs a job in a process of its own, with a deadline.

A process, not a thread: Ryu's threads are green, and only a process can be stopped when it hangs.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from typing import Generic

from controller.core.fallbacks import gave_way
from controller.jobs.cells import with_safe_surface
from controller.jobs.kinds import KINDS
from controller.jobs.runner import Answer, JobKind, Request, Result
from policies import starris
from policies.registry import look_in
from skyslice.errors import InputError
from skyslice.network import Network
from skyslice.protocol.channel import Channel, Failed, Message
from skyslice.protocol.children import DIES_WITH_PARENT, parent_channel, start_child
from skyslice.scenario import Scenario

#: The first start may have to compile.
START_TIMEOUT_S = 300.0
#: A job that takes this long, or this many windows, is stopped. Until then its last answer stands.
DEADLINE_S, DEADLINE_WINDOWS = 5.0, 3
#: From its first import on, a job gives way to the controller and the network.
_YIELDING = *DIES_WITH_PARENT, "nice", "-n", "5"


class StartJob(Message, frozen=True):
    """Answered with `JobStarted` or `Failed`. Then come requests, each with an answer."""

    kind: str
    scenario: Scenario
    policy: str


class JobStarted(Message, frozen=True):
    pass


class Worker(Generic[Request, Result]):
    """A `Runner`. If its job hangs or dies, the safe policy takes over for good."""

    def __init__(self, network: Network, kind: JobKind[Request, Result], policy: str) -> None:
        self._kind, self._scenario = kind, network.scenario
        self._deadline_s = max(DEADLINE_S, DEADLINE_WINDOWS * self._scenario.slicing.window_s)
        #: When the process must have started, or answered. None while it has nothing to do.
        self._due_s: float | None = None
        self._start(self._scenario, policy)

    @property
    def idle(self) -> bool:
        return self._due_s is None

    def wait_until_started(self) -> None:
        try:
            if not self._channel.has_news(START_TIMEOUT_S):
                raise InputError(f"policy {self._policy!r} did not start in {START_TIMEOUT_S:g} s")
            self._receive()
        except OSError:
            raise InputError(f"policy {self._policy!r} ended its process as it started") from None

    def submit(self, request: Request) -> None:
        self._due_s, self._is_answer_wanted = time.monotonic() + self._deadline_s, True
        with suppress(OSError):  # The next poll finds that it has died.
            self._channel.send(request)

    def disown(self) -> None:
        self._is_answer_wanted = False

    def poll(self, now: float) -> Answer[Result] | None:
        if self._due_s is None:
            return None
        try:
            if self._channel.has_news():
                return self._receive()
            if time.monotonic() < self._due_s:
                return None
            cause = f"no answer in {self._deadline_s:g} s"
        except InputError as error:
            cause = str(error)
        except OSError:
            cause = "its process ended"
        fallback = gave_way(now, self._policy, self._kind.safe_policy, cause)
        self.close(saves=False)
        self._start(_without_optional_policies(self._scenario), self._kind.safe_policy)
        return Answer(None, [fallback])

    def close(self, saves: bool = True) -> None:
        if not saves:
            self._process.kill()
        self._channel.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(DEADLINE_S)
        self._process.kill()

    def _start(self, scenario: Scenario, policy: str) -> None:
        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        self._process, self._channel = start_child(
            __name__, under=_YIELDING, env=threads | dict(os.environ)
        )
        self._policy, self._has_started, self._is_answer_wanted = policy, False, False
        self._due_s = time.monotonic() + START_TIMEOUT_S
        self._channel.send(StartJob(self._kind.name, scenario, policy))

    def _receive(self) -> Answer[Result] | None:
        """Raises InputError if the job could not start."""
        if self._has_started:
            answer = self._channel.receive(Answer[self._kind.result])  # type: ignore[name-defined]
        elif isinstance(answer := self._channel.receive(JobStarted | Failed), Failed):
            raise answer.error
        self._has_started, self._due_s = True, None
        return answer if self._is_answer_wanted else None


def _without_optional_policies(scenario: Scenario) -> Scenario:
    """For a stand-in. Any of a job's policies may be the one that hung."""
    slicing = scenario.slicing.model_copy(update={"shadow": ()})
    cells = tuple(
        cell
        if starris.REGISTRY.is_builtin(scenario.policy(cell.policy))
        else with_safe_surface(cell)
        for cell in scenario.cells
    )
    return scenario.model_copy(update={"slicing": slicing, "cells": cells})


def _serve(channel: Channel) -> None:
    start: StartJob = channel.receive(StartJob)
    kind = KINDS[start.kind]
    look_in(start.scenario.python_path)
    try:
        job = kind.make(Network(start.scenario), start.policy)
    except InputError as error:
        channel.send(Failed.of(error))
        return
    except Exception as error:  # A user's policy may raise anything.
        channel.send(Failed(f"policy {start.policy!r}: {type(error).__name__}: {error}"))
        return
    channel.send(JobStarted())
    with suppress(ConnectionError):
        while True:
            channel.send(job.answer(channel.receive(kind.request)))
    try:
        job.close()
    except InputError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _serve(parent_channel())
