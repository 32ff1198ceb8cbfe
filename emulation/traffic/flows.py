"""Sends the scenario's flows over real sockets, and counts what arrives."""

import asyncio
import math
import socket
import struct
from collections import Counter
from collections.abc import Coroutine, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from emulation.traffic.hosts import Hosts
from skyslice.addresses import SINK_PORT, host_address
from skyslice.record.rows import DeliveryRow, FlowRow, Row
from skyslice.workload import Flow, flows

#: Ethernet, IP and UDP.
_HEADER_BYTES = 42
_NUMBER = struct.Struct("!Q")
_CHUNK = bytes(1 << 16)
#: A flow's row is written this long after its last packet left.
_LANDING_S = 3.0


@dataclass
class _Progress:
    flow: Flow
    start_s: float
    end_s: float = math.inf
    completed: bool = False
    sent_bytes: int = 0
    received_bytes: int = 0


class Flows:
    """A flow's first bytes are its number, and so are those of each of its datagrams."""

    def __init__(self, hosts: Hosts, congestion: Mapping[str, str]) -> None:
        self._hosts = hosts
        self._congestion = congestion
        self._loop = asyncio.get_running_loop()
        self._progress: dict[int, _Progress] = {}
        self._delivered: Counter[tuple[int, int]] = Counter()
        self._senders: set[asyncio.Task[None]] = set()
        self._receivers: set[asyncio.Task[None]] = set()
        for station, index in hosts.pids:
            hosts.listen(station, index, SINK_PORT, self._take_datagram)
            listener = hosts.open(station, index, socket.SOCK_STREAM, SINK_PORT)
            listener.listen(1024)
            self._spawn(self._receivers, self._accept(listener))

    async def run(self) -> None:
        """Start each flow when it is due. Cancelling this stops them all."""
        try:
            for number, flow in enumerate(flows(self._hosts.network)):
                await self._hosts.sleep_until(flow.start_s)
                if (now := self._hosts.now()) < flow.stop_s:
                    self._progress[number] = progress = _Progress(flow, now)
                    send = self._send_udp if flow.protocol == "udp" else self._send_tcp
                    self._spawn(self._senders, send(number, progress))
            await asyncio.Future()
        finally:
            for task in self._senders:
                task.cancel()

    def rows(self, last: bool = False) -> list[Row]:
        network, now = self._hosts.network, self._hosts.now()
        slices, stations = network.scenario.slices, network.stations
        rows: list[Row] = [
            DeliveryRow(now, slices[index].name, stations[station].name, size)
            for (index, station), size in self._delivered.items()
        ]
        self._delivered.clear()
        for number, each in list(self._progress.items()):
            if last or now > each.end_s + _LANDING_S:
                flow = self._progress.pop(number).flow
                names = (
                    slices[flow.slice].name,
                    stations[flow.source].name,
                    stations[flow.destination].name,
                )
                times = each.start_s, min(each.end_s, now), each.completed
                rows.append(
                    FlowRow(
                        number, *names, flow.protocol, *times, each.sent_bytes, each.received_bytes
                    )
                )
        return rows

    def _spawn(self, tasks: set[asyncio.Task[None]], work: Coroutine[Any, Any, None]) -> None:
        task = self._loop.create_task(work)
        tasks.add(task)
        task.add_done_callback(tasks.discard)

    async def _send_udp(self, number: int, progress: _Progress) -> None:
        flow, now = progress.flow, self._hosts.now
        data = _NUMBER.pack(number).ljust(flow.packet_bytes - _HEADER_BYTES, b"\0")
        gap_s, due_s = 8 * flow.packet_bytes / flow.rate_bps, progress.start_s
        try:
            with self._hosts.open(flow.source, flow.slice, socket.SOCK_DGRAM) as sock:
                sock.connect((host_address(flow.destination, flow.slice), SINK_PORT))
                while due_s < flow.stop_s and progress.sent_bytes < flow.size_bytes:
                    await self._hosts.sleep_until(due_s)
                    # The loop wakes a millisecond apart at best, so fast flows go in small bursts.
                    for _ in range(min(64, 1 + max(0, int((now() - due_s) / gap_s)))):
                        with suppress(OSError):
                            progress.sent_bytes += sock.send(data)
                        due_s += gap_s
                progress.completed = True
        finally:
            progress.end_s = now()

    async def _send_tcp(self, number: int, progress: _Progress) -> None:
        flow, loop = progress.flow, self._loop
        limit_s = flow.stop_s - progress.start_s if math.isfinite(flow.stop_s) else None
        with self._hosts.open(flow.source, flow.slice, socket.SOCK_STREAM) as sock:
            if flow.congestion:
                name = self._congestion[flow.congestion].encode()
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, name)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 2 * len(_CHUNK))
            # Closing resets the connection, so a flow that is stopped sends nothing more.
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            try:
                with suppress(OSError):
                    async with asyncio.timeout(limit_s):
                        target = host_address(flow.destination, flow.slice), SINK_PORT
                        await loop.sock_connect(sock, target)
                        await loop.sock_sendall(sock, _NUMBER.pack(number))
                        while (left := flow.size_bytes - progress.sent_bytes) > 0:
                            chunk = _CHUNK[: int(min(left, len(_CHUNK)))]
                            await loop.sock_sendall(sock, chunk)
                            progress.sent_bytes += len(chunk)
                            await asyncio.sleep(0)
                        sock.shutdown(socket.SHUT_WR)
                        await loop.sock_recv(sock, 1)
            finally:
                progress.end_s = min(progress.end_s, self._hosts.now())

    async def _accept(self, listener: socket.socket) -> None:
        while True:
            sock, _ = await self._loop.sock_accept(listener)
            self._spawn(self._receivers, self._take_stream(sock))

    async def _take_stream(self, sock: socket.socket) -> None:
        reader, writer = await asyncio.open_connection(sock=sock)
        with suppress(OSError, asyncio.IncompleteReadError):
            (number,) = _NUMBER.unpack(await reader.readexactly(_NUMBER.size))
            while data := await reader.read(1 << 18):
                self._count(number, len(data))
            if (each := self._progress.get(number)) and each.received_bytes >= each.flow.size_bytes:
                each.completed, each.end_s = True, self._hosts.now()
        writer.close()

    def _take_datagram(self, data: bytes, t_s: float) -> None:
        self._count(int.from_bytes(data[: _NUMBER.size], "big"), len(data))

    def _count(self, number: int, size: int) -> None:
        if progress := self._progress.get(number):
            progress.received_bytes += size
            self._delivered[progress.flow.slice, progress.flow.destination] += size
