"""The controller's end of the run socket. Forwarding and slicing go on without it."""

import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from controller.core.grants import Grant
from skyslice.control.desired import Instance
from skyslice.control.inputs import Input
from skyslice.errors import InputError
from skyslice.protocol.channel import encode
from skyslice.protocol.controller_requests import (
    REPLACED,
    Hello,
    ReadRadios,
    RunFunctions,
    SaveState,
    SetQueueRanks,
    WriteRows,
)
from skyslice.protocol.run_socket import Request, RunSocket
from skyslice.record.rows import Row, by_table

LOG = logging.getLogger("skyslice")

#: Beyond this many waiting rows, more are dropped and counted.
MOST_WAITING_ROWS = 500_000
TIMEOUT_S, RETRY_S = 30.0, 0.5
#: The stations' radios are read this often.
RADIO_S = 0.25
#: A run that has ended is not missed until it has failed to answer this many times.
_QUIET_TRIES = 10


class RunLink:
    """Asks in a thread of the framework's own kind, from `hub`, so the caller never waits.

    A request that gets no answer is sent again on a new connection, until the link is closed.
    `epoch` is this master's.
    """

    def __init__(self, path: str, hub: Any, epoch: int = 0) -> None:
        self._path, self._hub, self._epoch = path, hub, epoch
        self._requests, self._replies = hub.Queue(), hub.Queue()
        self._instances: Mapping[Instance, float] = {}
        self._run: RunSocket | None = None
        self._waiting_rows = self._dropped_rows = 0
        #: When to read the radios next. None while a reading is under way.
        self._radios_due_s: float | None = 0.0
        self._saved_grant: Grant | None = None
        self._is_saving = False
        #: Whether the run has said that there is a later master.
        self.is_replaced = False
        self._open = True
        self._requests.put(Hello())
        hub.spawn(self._serve)

    @staticmethod
    def refuse(path: str, reason: str) -> None:
        with suppress(OSError), RunSocket(path) as run:
            run.ask(Hello(reason))

    def exchange(self, rows: list[Row], instances: Mapping[Instance, float]) -> list[Input]:
        """Send rows for the record and the functions that should run. Returns what has come."""
        inputs = []
        while self._replies.qsize():
            request, reply = self._replies.get()
            self._account_for(request, is_refused=isinstance(reply, InputError))
            if isinstance(reply, Input):
                inputs.append(reply)
        self._send_rows(rows)
        if instances != self._instances:
            self._instances = instances
            self._requests.put(RunFunctions(dict(instances), epoch=self._epoch))
        if self._radios_due_s is not None and time.monotonic() >= self._radios_due_s:
            self._radios_due_s = None
            self._requests.put(ReadRadios())
        return inputs

    def set_queue_ranks(self, ranks: list[int]) -> None:
        self._requests.put(SetQueueRanks(ranks, epoch=self._epoch))

    def save_grant(self, grant: Grant) -> None:
        """Leave it for the next controller. Call it after `exchange`, whose rows it follows."""
        if grant is not self._saved_grant and grant.window is not None and not self._is_saving:
            self._saved_grant, self._is_saving = grant, True
            self._requests.put(SaveState(grant=encode(grant), epoch=self._epoch))

    def close(self) -> None:
        self._open = False
        self._requests.put(None)

    def _send_rows(self, rows: list[Row]) -> None:
        if self._waiting_rows >= MOST_WAITING_ROWS:
            self._dropped_rows += len(rows)
        elif rows or self._dropped_rows:
            self._requests.put(WriteRows(by_table(rows), self._dropped_rows, epoch=self._epoch))
            self._waiting_rows += len(rows)
            self._dropped_rows = 0

    def _account_for(self, request: Request[Any], is_refused: bool) -> None:
        if isinstance(request, ReadRadios):
            self._radios_due_s = time.monotonic() + RADIO_S
        elif isinstance(request, SaveState):
            self._is_saving = False
        elif isinstance(request, WriteRows):
            rows = sum(map(len, request.tables.values()))
            self._waiting_rows -= rows
            if is_refused and rows:
                self._dropped_rows += rows + request.dropped

    def _serve(self) -> None:
        while (request := self._requests.get()) is not None:
            self._replies.put((request, self._ask(request)))
        self._disconnect()

    def _ask(self, request: Request[Any]) -> object:
        """The reply, or the error with which the network refused."""
        tries = 0
        while self._open:
            try:
                self._run = self._run or RunSocket(self._path, TIMEOUT_S)
                return self._run.ask(request)
            except (InputError, msgspec.DecodeError) as error:
                if str(error) == REPLACED:
                    self.is_replaced = True
                else:
                    LOG.error("the network refused a request: %s", error)
                return InputError(str(error))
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
