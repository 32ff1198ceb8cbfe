"""The controller's end of the run socket. Forwarding and slicing go on without it."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from controller.core.core import Core
from skyslice.control import Instance, Plan
from skyslice.errors import InputError
from skyslice.messages import Hello, Message, Rows, RunFunctions, RunSocket
from skyslice.record.rows import Row, by_table

LOG = logging.getLogger("skyslice")
#: Beyond this many waiting rows, more are dropped and counted.
MOST_WAITING_ROWS = 500_000
TIMEOUT_S, RETRY_S = 30.0, 0.5
#: A run that has ended is not missed until it has failed to answer this many times.
_QUIET_TRIES = 10


class RunLink:
    """Asks in a thread of the framework's own kind, from `hub`, so the caller never waits.

    A request that gets no answer is sent again on a new connection, until the link is closed.
    """

    def __init__(self, path: str, hub: Any) -> None:
        self._path, self._hub = path, hub
        self._requests, self._replies = hub.Queue(), hub.Queue()
        self._instances: Mapping[Instance, float] = {}
        self._run: RunSocket | None = None
        self._waiting_rows = self._dropped_rows = 0
        self._open = True
        self._requests.put(Hello())
        hub.spawn(self._serve)

    @staticmethod
    def refuse(path: str, reason: str) -> None:
        with suppress(OSError), RunSocket(path) as run:
            run.ask(Hello(reason))

    def exchange(self, core: Core, plan: Plan | None) -> None:
        """Send the core's rows and its wishes for functions, and give it the answers."""
        while self._replies.qsize():
            self._take(core, *self._replies.get())
        rows, core.rows = core.rows, []
        self._send_rows(rows)
        if plan and plan.instances != self._instances:
            self._instances = plan.instances
            self._requests.put(
                RunFunctions([(*each, rate) for each, rate in plan.instances.items()])
            )

    def close(self) -> None:
        self._open = False
        self._requests.put(None)

    def _send_rows(self, rows: list[Row]) -> None:
        if self._waiting_rows >= MOST_WAITING_ROWS:
            self._dropped_rows += len(rows)
        elif rows or self._dropped_rows:
            self._requests.put(Rows(by_table(rows), self._dropped_rows))
            self._waiting_rows += len(rows)
            self._dropped_rows = 0

    def _take(self, core: Core, request: Message, reply: Any) -> None:
        """`reply` is None if the network refused the request."""
        if isinstance(request, Rows):
            rows = sum(map(len, request.tables.values()))
            self._waiting_rows -= rows
            if reply is not None:
                core.fade_db[:] = reply
            elif rows:
                self._dropped_rows += rows + request.dropped
        elif isinstance(request, Hello):
            core.resume_functions([Instance(*each) for each in reply or ()])
        elif reply is not None:
            core.functions_running([Instance(*each) for each in reply])

    def _serve(self) -> None:
        while request := self._requests.get():
            self._replies.put((request, self._ask(request)))
        self._disconnect()

    def _ask(self, request: Message) -> Any:
        tries = 0
        while self._open:
            try:
                self._run = self._run or RunSocket(self._path, TIMEOUT_S)
                return self._run.ask(request)
            except InputError as error:
                LOG.error("the network refused a request: %s", error)
                break
            except OSError as error:
                self._disconnect()
                if (tries := tries + 1) == _QUIET_TRIES:
                    LOG.info("no run socket; the record and chain functions wait for it: %s", error)
                self._hub.sleep(RETRY_S)
        return None

    def _disconnect(self) -> None:
        run, self._run = self._run, None
        if run:
            run.close()
