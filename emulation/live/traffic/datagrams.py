"""Paces and counts the datagrams of all UDP flows, in compiled code and in batches."""

import asyncio
import math
import select
import socket
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit, types
from numpy.typing import NDArray

from emulation.live.sockets import dropped_packets
from skyslice.arrays import Ints

#: A datagram starts with its flow's token, which is the flow's number and its row here.
TOKEN_BYTES = 8
_MOST_ROWS = 1 << 24
#: Datagrams that are this overdue are skipped and counted: sent late, they would be a false burst.
_MOST_BEHIND_S = 0.25
#: The most that one flow sends, and that one host takes, before the others have their turn.
_BURST, _MOST_TAKEN = 64, 1024
#: The hosts' sockets are read no more often than this.
_READ_EVERY_S = 0.002

_FLOW = np.dtype(
    [
        ("token", "i8"),
        ("socket", "i8"),  # -1 once it has stopped sending
        ("payload_bytes", "i8"),
        ("due_s", "f8"),
        ("gap_s", "f8"),
        ("stop_s", "f8"),
        ("left_bytes", "f8"),
        ("sent_bytes", "i8"),
        ("received_bytes", "i8"),
        ("skipped", "i8"),
    ]
)
_INT, _LONG = types.intc, types.intp
_send = types.ExternalFunction("send", _LONG(_INT, _LONG, _LONG, _INT))
_recv = types.ExternalFunction("recv", _LONG(_INT, _LONG, _LONG, _INT))
#: A read with this flag gives the datagram's whole length, however little of it is copied.
_TRUNCATE = int(socket.MSG_TRUNC)


@njit(cache=True, _nrt=False)
def _send_due(flows: NDArray[Any], now_s: float, payload: Ints, ended: Ints) -> tuple[float, int]:
    """Returns when the next datagram is due, and how many flows it has listed in `ended`."""
    next_s, count = math.inf, 0
    for row in range(len(flows)):
        flow = flows[row]
        if flow.socket < 0:
            continue
        if flow.due_s < min(now_s - _MOST_BEHIND_S, flow.stop_s) and flow.left_bytes > 0:
            skipped = math.ceil((min(now_s, flow.stop_s) - flow.due_s) / flow.gap_s)
            flow.due_s += skipped * flow.gap_s
            flow.left_bytes -= skipped * flow.payload_bytes
            flow.skipped += skipped
        for _ in range(_BURST):
            if flow.due_s > now_s or flow.due_s >= flow.stop_s or flow.left_bytes <= 0:
                break
            payload[0] = flow.token
            size = max(int(min(flow.left_bytes, flow.payload_bytes)), TOKEN_BYTES)
            flow.sent_bytes += max(_send(flow.socket, np.intp(payload.ctypes.data), size, 0), 0)
            flow.due_s += flow.gap_s
            flow.left_bytes -= size
        due_s = min(flow.due_s, flow.stop_s)
        if due_s <= now_s and (flow.due_s >= flow.stop_s or flow.left_bytes <= 0):
            flow.socket, ended[count] = -1, row
            count += 1
        else:
            next_s = min(next_s, due_s)
    return next_s, count


@njit(cache=True, _nrt=False)
def _take_waiting(flows: NDArray[Any], sink: int, token: Ints) -> None:
    for _ in range(_MOST_TAKEN):
        size = _recv(sink, np.intp(token.ctypes.data), TOKEN_BYTES, _TRUNCATE)
        if size < 0:
            return
        row = token[0] % _MOST_ROWS
        if size >= TOKEN_BYTES and row < len(flows) and flows[row].token == token[0]:
            flows[row].received_bytes += size


def compile_kernels() -> None:
    """Call it before the run's clock starts, so that no flow waits for the compiler."""
    flows, words = np.zeros(0, _FLOW), np.zeros(1, np.int64)
    _send_due(flows, 0.0, words, words)
    _take_waiting(flows, -1, words)


class Datagrams:
    """A flow is named by its number, from `send` until `forget`. Sockets must not block."""

    def __init__(self, sinks: list[socket.socket], now: Callable[[], float]) -> None:
        self._sinks, self._now = sinks, now
        self._loop = asyncio.get_running_loop()
        self._flows = np.full(0, -1, _FLOW)
        self._ended = np.zeros(0, np.int64)
        self._rows: dict[int, int] = {}
        self._free_rows: list[int] = []
        self._sending: dict[int, asyncio.Future[None]] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._payload, self._token = np.zeros(1 << 13, np.int64), np.zeros(1, np.int64)
        self._skipped = self._overruns = 0
        self._waiting = select.epoll()
        for sink in sinks:
            self._waiting.register(sink, select.EPOLLIN)
        self._listen()

    async def send(
        self,
        number: int,
        sock: socket.socket,
        *,
        payload_bytes: int,
        first_s: float,
        gap_s: float,
        stop_s: float,
        size_bytes: float,
    ) -> bool:
        """Until the flow ends, or this is cancelled. Returns whether the machine kept up."""
        row = self._rows[number] = self._take_row()
        token = number * _MOST_ROWS + row
        self._flows[row] = (
            *(token, sock.fileno(), payload_bytes),
            *(first_s, gap_s, stop_s, size_bytes),
            *(0, 0, 0),
        )
        ended = self._sending[row] = self._loop.create_future()
        try:
            self._pace()
            await ended
        finally:
            self._flows["socket"][row] = -1
            del self._sending[row]
        return not self._flows["skipped"][row]

    def sent_bytes(self, number: int) -> int:
        return int(self._flows["sent_bytes"][self._rows[number]])

    def take_received(self) -> dict[int, int]:
        """The bytes that have come since the last call, by flow."""
        self._read()
        received = self._flows["received_bytes"].tolist()
        self._flows["received_bytes"] = 0
        return {number: received[row] for number, row in self._rows.items() if received[row]}

    def take_drops(self) -> dict[str, int]:
        """Datagrams that the machine has lost since the last call, by cause."""
        skipped = int(self._flows["skipped"][list(self._rows.values())].sum())
        overruns = sum(map(dropped_packets, self._sinks))
        drops = {"sender": skipped - self._skipped, "overrun": overruns - self._overruns}
        self._skipped, self._overruns = skipped, overruns
        return {cause: count for cause, count in drops.items() if count}

    def forget(self, number: int) -> None:
        if (row := self._rows.pop(number, None)) is not None:
            self._skipped -= int(self._flows["skipped"][row])
            self._flows[row] = -1
            self._free_rows.append(row)

    def _take_row(self) -> int:
        if not self._free_rows:
            size = len(self._flows)
            self._flows = np.concatenate([self._flows, np.full(size + 16, -1, _FLOW)])
            self._ended = np.zeros(len(self._flows), np.int64)
            self._free_rows += reversed(range(size, len(self._flows)))
        return self._free_rows.pop()

    def _pace(self) -> None:
        """The event loop wakes a millisecond apart at best, so fast flows go in small bursts."""
        if self._timer:
            self._timer.cancel()
        next_s, count = _send_due(self._flows, self._now(), self._payload, self._ended)
        for row in self._ended[:count].tolist():
            if not self._sending[row].done():
                self._sending[row].set_result(None)
        if math.isfinite(next_s):
            self._timer = self._loop.call_later(next_s - self._now(), self._pace)

    def _listen(self) -> None:
        self._loop.add_reader(self._waiting, self._read_and_rest)

    def _read_and_rest(self) -> None:
        self._read()
        self._loop.remove_reader(self._waiting)
        self._loop.call_later(_READ_EVERY_S, self._listen)

    def _read(self) -> None:
        for sink, _ in self._waiting.poll(0):
            _take_waiting(self._flows, sink, self._token)
