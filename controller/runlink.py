"""The controller's end of the run socket. Forwarding and slicing go on without it."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from controller.core.core import Core
from skyslice.control import Instance, Plan
from skyslice.errors import InputError
from skyslice.messages import Hello, Message, Rows, RunFunctions, RunSocket
from skyslice.record.rows import EventRow, by_table

LOG = logging.getLogger("skyslice")
_MOST_WAITING = 10_000


class RunLink:
    """Asks in a thread of the framework's own kind, from `hub`, so the caller never waits."""

    def __init__(self, path: str, hub: Any) -> None:
        self._requests, self._replies = hub.Queue(), hub.Queue()
        self._instances: Mapping[Instance, float] = {}
        self._open = True
        self._requests.put(Hello())
        hub.spawn(self._serve, path)

    @staticmethod
    def refuse(path: str, reason: str) -> None:
        with suppress(OSError), RunSocket(path) as run:
            run.ask(Hello(reason))

    def exchange(self, core: Core, plan: Plan | None) -> None:
        """Send the core's rows and its wishes for functions, and give it the answers."""
        rows, core.rows = core.rows, []
        for row in rows:
            if isinstance(row, EventRow):
                level = logging.WARNING if row.kind in ("fallback", "checkpoint") else logging.INFO
                LOG.log(level, "%.1f s %s: %s %s", *row)
        if rows and self._open and self._requests.qsize() < _MOST_WAITING:
            self._requests.put(Rows(by_table(rows)))
        if plan and self._open and plan.instances != self._instances:
            self._instances = plan.instances
            self._requests.put(
                RunFunctions([(*each, rate) for each, rate in plan.instances.items()])
            )
        while self._replies.qsize():
            request, reply = self._replies.get()
            if isinstance(request, Hello):
                core.resume_functions([Instance(*each) for each in reply])
            elif isinstance(request, RunFunctions):
                core.functions_running([Instance(*each) for each in reply])
            else:
                core.fade_db[:] = reply

    def close(self) -> None:
        self._requests.put(None)

    def _serve(self, path: str) -> None:
        try:
            with RunSocket(path) as run:
                request: Message | None
                while request := self._requests.get():
                    try:
                        self._replies.put((request, run.ask(request)))
                    except InputError as error:
                        LOG.error("the network refused a request: %s", error)
        except OSError as error:
            LOG.info("no run socket, so no record and no chain functions: %s", error)
        self._open = False
