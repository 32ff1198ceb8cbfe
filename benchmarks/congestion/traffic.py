"""Bulk TCP transfers between two hosts, and the packets seen leaving one and reaching the other."""

import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from emulation.live.namespaces import inside
from policies.congestion import engine
from policies.congestion.records import PAYLOAD_BYTES
from policies.congestion.simulator import HISTORY_S, Flow, empty_history
from skyslice.arrays import Floats, Ints

INTERFACE = "eth0"
RECEIVER = "10.0.0.2"
FIRST_PORT = 5001
_ETH_P_ALL, _ETH_P_IP, _SO_RCVBUFFORCE, _SO_TIMESTAMPNS = 3, 0x0800, 33, 35
_LONGEST_ACK = 80
_HEADER_BYTES = 42
#: A time stamp, and then a frame's Ethernet, IP and TCP headers as far as the sequence number.
_SIGHTING = np.dtype(
    {
        "names": ["s", "ns", "type", "length", "identification", "port", "sequence"],
        "formats": ["i8", "i8", ">u2", ">u2", ">u2", ">u2", ">u4"],
        "offsets": [0, 8, 28, 32, 34, 52, 54],
    }
)
_CHUNK = memoryview(bytearray(1 << 20))
#: Sockets are filled and emptied this often; their buffers last much longer.
_POLL_S = 0.005


class Transfers:
    """One connection for each flow, whose algorithm is a name that the kernel knows."""

    def __init__(
        self, sender: int, receiver: int, flows: Sequence[Flow], duration_s: float
    ) -> None:
        self.flows = flows
        self.senders: list[socket.socket] = []
        self._receivers: list[socket.socket] = []
        self._history = empty_history(len(flows), duration_s)
        with inside(receiver):
            self._listeners = [
                socket.create_server((RECEIVER, FIRST_PORT + index)) for index in range(len(flows))
            ]
            arriving = _tap()
        with inside(sender):
            for flow, listener in zip(flows, self._listeners, strict=True):
                connection = socket.socket()
                name = flow.algorithm.encode()
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, name)
                connection.settimeout(10)
                connection.connect(listener.getsockname())
                connection.setblocking(False)
                self.senders.append(connection)
                self._receivers.append(listener.accept()[0])
                # Linux holds acknowledgements back while data lies unread, up to this mark. With
                # it, our polling acknowledges as an application that blocks in `recv` would.
                self._receivers[-1].setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, 1 << 22)
            leaving = _tap()
        #: Kept as bytes until the end: parsing them now would hold up the transfers.
        self._seen = {leaving: bytearray(), arriving: bytearray()}

    def pump(self, now_s: float) -> None:
        column = min(int(now_s / HISTORY_S), self._history.shape[2] - 1)
        for index, flow in enumerate(self.flows):
            if flow.start_s <= now_s < flow.stop_s:
                with suppress(BlockingIOError):
                    self.senders[index].send(_CHUNK)
            with suppress(BlockingIOError):
                size = self._receivers[index].recv_into(_CHUNK, 0, socket.MSG_DONTWAIT)
                self._history[index, engine.GOODPUT, column] += size / PAYLOAD_BYTES
        for tap, seen in self._seen.items():
            with suppress(BlockingIOError):
                while True:
                    headers, [(_, _, stamp)], *_ = tap.recvmsg(_HEADER_BYTES, 64)
                    seen += stamp + headers

    def history(self, origin: float, end_s: float) -> Floats:
        """As the simulator keeps it, counting the packets that left from `origin` to `end_s` on."""
        (keys, port, left), (arrived_keys, _, arrived) = map(_data_packets, self._seen.values())
        _, ours, theirs = np.intersect1d(keys, arrived_keys, return_indices=True)
        delay_s = np.full(len(left), np.nan)
        delay_s[ours] = arrived[theirs] - left[ours]
        counted = (left >= origin) & (left < origin + end_s)
        flow, delay_s = port[counted] - FIRST_PORT, delay_s[counted]
        column = ((left[counted] - origin) / HISTORY_S).astype(int)
        history = self._history.copy()
        np.add.at(history[:, engine.SENT], (flow, column), 1)
        np.add.at(history[:, engine.DROPPED], (flow, column), np.isnan(delay_s))
        np.add.at(history[:, engine.DELAY_SUM], (flow, column), np.nan_to_num(delay_s))
        return history

    def close(self) -> None:
        for each in (*self._receivers, *self.senders, *self._listeners, *self._seen):
            each.close()


def _data_packets(seen: bytearray) -> tuple[Ints, Ints, Floats]:
    """A number that tells each from all others, even its retransmission; its port; its time."""
    frames = np.frombuffer(seen, _SIGHTING)
    frames = frames[(frames["type"] == _ETH_P_IP) & (frames["length"] > _LONGEST_ACK)]
    port, number, sequence = (frames[n].astype(int) for n in ("port", "identification", "sequence"))
    return port << 48 | number << 32 | sequence, port, frames["s"] + frames["ns"] / 1e9


def _tap() -> socket.socket:
    tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK, 0)
    tap.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
    tap.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, 64 << 20)
    tap.bind((INTERFACE, _ETH_P_ALL))
    return tap


def pump_all(
    transfers: Sequence[Transfers], duration_s: float, each: Callable[[float], None]
) -> None:
    """Keep every transfer going for that long, calling `each` with the time as it passes."""
    start = time.monotonic()
    while (now_s := time.monotonic() - start) < duration_s:
        each(now_s)
        for transfer in transfers:
            transfer.pump(now_s)
        time.sleep(_POLL_S)
