"""The loop that moves frames between one packet socket and the links. It holds no Python lock."""

import numpy as np
from numba import njit, types

from emulation.live.links.events import release
from emulation.live.links.physics import arrive
from emulation.live.links.tables import BATCH, FIRST_IFINDEX, FRAME_BYTES, Tables
from emulation.live.offload.entries import Datapath
from emulation.live.offload.forwarding import next_to_send
from emulation.live.offload.lookup import apply_changes
from skyslice.arrays import Ints

_INT, _LONG = types.intc, types.intp
# Named symbols, unlike ctypes' addresses, let numba cache the compiled loop.
_recvmmsg = types.ExternalFunction("recvmmsg", _INT(_INT, _LONG, _INT, _INT, _LONG))
_sendmmsg = types.ExternalFunction("sendmmsg", _INT(_INT, _LONG, _INT, _INT))
_recv = types.ExternalFunction("recv", _LONG(_INT, _LONG, _LONG, _INT))
_ppoll = types.ExternalFunction("ppoll", _INT(_LONG, _LONG, _LONG, _LONG))
_clock_gettime = types.ExternalFunction("clock_gettime", _INT(_INT, _LONG))
_errno_location = types.ExternalFunction("__errno_location", types.CPointer(_INT)())
_ENETDOWN = 100
_MONOTONIC, _DONT_WAIT, _POLLIN, _AF_PACKET = 1, 0x40, 1, 17
#: On a busy network some frame is due every few microseconds, and waking for each would cost more
#: than forwarding it.
_SHORTEST_SLEEP_NS, _LONGEST_SLEEP_NS = 150_000, 50_000_000

# Each row of a batch is 64-bit words: a struct mmsghdr, then its iovec, its sockaddr_ll, and
# the frame's slot. The kernel wants the headers side by side, so they are a separate array.
_NAME, _NAME_LENGTH, _IOV, _IOV_LENGTH, _RECEIVED = 0, 1, 2, 3, 7
_BASE, _LENGTH, _ADDRESS, _SLOT = 0, 1, 2, 5


def make_batch() -> tuple[Ints, Ints]:
    """Message headers for `recvmmsg` or `sendmmsg`, and the rows that they point to."""
    headers, rows = np.zeros((BATCH, 8), np.int64), np.zeros((BATCH, 6), np.int64)
    starts = rows.ctypes.data + np.arange(BATCH) * rows.strides[0]
    headers[:, _NAME], headers[:, _NAME_LENGTH] = starts + 8 * _ADDRESS, 20
    headers[:, _IOV], headers[:, _IOV_LENGTH] = starts, 1
    rows[:, _LENGTH] = FRAME_BYTES
    return headers, rows


@njit(cache=True, _nrt=False)
def _now_ns(scratch: Ints) -> int:
    _clock_gettime(_MONOTONIC, np.intp(scratch.ctypes.data))
    return scratch[0] * 1_000_000_000 + scratch[1]


@njit(cache=True, _nrt=False)
def _point(tables: Tables, rows: Ints, row: int, slot: int) -> None:
    rows[row, _SLOT] = slot
    rows[row, _BASE] = np.intp(tables.data.ctypes.data) + slot * FRAME_BYTES


@njit(cache=True, _nrt=False)
def _take_buffer(tables: Tables, rows: Ints, row: int) -> None:
    tables.loop[0].free -= 1
    _point(tables, rows, row, tables.free[tables.loop[0].free])


@njit(cache=True, _nrt=False)
def _receive(tables: Tables, socket: int, headers: Ints, rows: Ints, scratch: Ints) -> None:
    count = _recvmmsg(socket, np.intp(headers.ctypes.data), BATCH, _DONT_WAIT, 0)
    now_ns = _now_ns(scratch)
    for row in range(count):
        headers[row, _NAME_LENGTH] = 20
        port = (rows[row, _ADDRESS] >> 32) - FIRST_IFINDEX
        if not 0 <= port < len(tables.ports):
            continue
        if not tables.loop[0].free:
            tables.ports[port].dropped_buffer += 1
            continue
        slot = rows[row, _SLOT]
        tables.frames[slot].size, tables.frames[slot].port = headers[row, _RECEIVED] & 0xFFFF, port
        _take_buffer(tables, rows, row)
        arrive(tables, slot, now_ns)


@njit(cache=True, _nrt=False)
def _deliver(
    tables: Tables, datapath: Datapath, socket: int, headers: Ints, rows: Ints, scratch: Ints
) -> int:
    """Send a batch of the frames that are due, and say how many."""
    count, now_ns = 0, _now_ns(scratch)
    while count < BATCH:
        slot = next_to_send(tables, datapath, now_ns)
        if slot < 0:
            break
        _point(tables, rows, count, slot)
        rows[count, _LENGTH] = tables.frames[slot].size
        rows[count, _ADDRESS] = _AF_PACKET + ((FIRST_IFINDEX + tables.frames[slot].peer) << 32)
        count += 1
    row = 0
    while row < count:
        sent = _sendmmsg(socket, np.intp(headers.ctypes.data) + 64 * row, count - row, _DONT_WAIT)
        if sent <= 0 and _errno_location()[0] == _ENETDOWN:
            tables.ports[tables.frames[rows[row, _SLOT]].port].dropped_down += 1
        elif sent <= 0:
            tables.ports[tables.frames[rows[row, _SLOT]].port].dropped_send += 1
        row += max(sent, 1)
    for row in range(count):
        release(tables, rows[row, _SLOT])
    return count


@njit(cache=True, _nrt=False)
def take_changes(datapath: Datapath, socket: int) -> None:
    """Apply one message of changed entries, if one is waiting."""
    changes = datapath.changes
    size = _recv(socket, np.intp(changes.ctypes.data), len(changes) * changes.itemsize, _DONT_WAIT)
    apply_changes(datapath, max(size, 0) // changes.itemsize)


@njit(cache=True, nogil=True)
def run_loop(
    tables: Tables,
    datapath: Datapath,
    frame_socket: int,
    change_socket: int,
    inbox: tuple[Ints, Ints],
    outbox: tuple[Ints, Ints],
    seed: int,
) -> None:
    """Forward until `stop` is set."""
    np.random.seed(seed)  # noqa: NPY002
    scratch = np.zeros(2, np.int64)  # a struct timespec
    # Each is a struct pollfd, whose last 16 bits the kernel sets.
    polled = np.array([frame_socket, change_socket]) + (_POLLIN << 32)
    for row in range(BATCH):
        _take_buffer(tables, inbox[1], row)
    while not tables.loop[0].stop:
        is_behind = _deliver(tables, datapath, frame_socket, outbox[0], outbox[1], scratch) == BATCH
        wait_ns = (
            tables.events[0, 0] - _now_ns(scratch) if tables.loop[0].events else _LONGEST_SLEEP_NS
        )
        wait_ns = min(max(wait_ns, _SHORTEST_SLEEP_NS), _LONGEST_SLEEP_NS)
        scratch[0], scratch[1] = 0, 0 if is_behind else wait_ns
        if _ppoll(np.intp(polled.ctypes.data), len(polled), np.intp(scratch.ctypes.data), 0) > 0:
            if polled[1] >> 48:
                take_changes(datapath, change_socket)
            if polled[0] >> 48:
                _receive(tables, frame_socket, inbox[0], inbox[1], scratch)
    for row in range(BATCH):
        release(tables, inbox[1][row, _SLOT])
