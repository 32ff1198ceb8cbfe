"""Sends the scenario's flows over real sockets, and counts what arrives."""

import asyncio
import math
import socket
import struct
from collections import Counter
from collections.abc import Coroutine, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from emulation.live.sockets import enlarge_buffer
from emulation.live.traffic.datagrams import TOKEN_BYTES, Datagrams
from emulation.live.traffic.hosts import Hosts
from emulation.live.traffic.progress import Progress
from emulation.live.traffic.tcp import limit_rate
from skyslice.addresses import SINK_PORT
from skyslice.record.rows import DeliveryRow, DropRow, EventRow, Row
from skyslice.workload.flow import UDP_HEADER_BYTES, Flow

_NUMBER = struct.Struct("!Q")
_CHUNK = bytes(1 << 16)
#: A flow's row is written this long after its last packet left.
_LANDING_S = 3.0
_SINK_BYTES = 4 << 20


class SocketFlows:
    """A TCP flow's first bytes are its number."""

    def __init__(self, hosts: Hosts, congestion: Mapping[str, str]) -> None:
        self._hosts = hosts
        self._congestion = congestion
        self._loop = asyncio.get_running_loop()
        self._progress: dict[int, Progress] = {}
        self._delivered: Counter[tuple[int, int]] = Counter()
        self._rows: list[Row] = []
        self._senders: set[asyncio.Task[None]] = set()
        self._receivers: set[asyncio.Task[None]] = set()
        sinks = [hosts.open(*host, socket.SOCK_DGRAM, SINK_PORT) for host in hosts.pids]
        for sink in sinks:
            enlarge_buffer(sink, _SINK_BYTES)
        self._datagrams = Datagrams(sinks, hosts.now)
        for station, index in hosts.pids:
            listener = hosts.open(station, index, socket.SOCK_STREAM, SINK_PORT)
            listener.listen(1024)
            self._spawn(self._receivers, self._accept(listener))

    async def run(self, flows: Iterator[Flow]) -> None:
        """Start each flow when it is due. Cancelling this stops them all."""
        ready_s = self._hosts.now()
        try:
            for number, flow in enumerate(flows):
                await self._hosts.sleep_until(flow.start_s)
                if flow.start_s < ready_s and math.isfinite(flow.size_bytes):
                    flow = replace(
                        flow, start_s=ready_s, stop_s=flow.stop_s + ready_s - flow.start_s
                    )
                if flow.stop_s <= ready_s:
                    detail = "it was over before the network was ready"
                    self._rows.append(EventRow(flow.start_s, "flow_missed", str(number), detail))
                    continue
                self._progress[number] = Progress(number, flow, self._hosts.now())
                self._spawn(self._senders, self._send(number, ready_s))
            await asyncio.Future()
        finally:
            for task in self._senders:
                task.cancel()

    def rows(self, last: bool = False) -> list[Row]:
        network, now = self._hosts.network, self._hosts.now()
        slices, stations = network.scenario.slices, network.stations
        for number, size in self._datagrams.take_received().items():
            self._count(number, size, now)
        rows, self._rows = self._rows, []
        rows += [
            DeliveryRow(now, slices[index].name, stations[station].name, size)
            for (index, station), size in self._delivered.items()
        ]
        self._delivered.clear()
        rows += [DropRow(now, *each) for each in self._datagrams.take_drops().items()]
        for number, each in list(self._progress.items()):
            if sample := each.sample(now):
                rows.append(sample)
            # A flow whose data has all arrived may still have a sender that waits to hear so.
            if last or (now > each.end_s + _LANDING_S and not each.connection):
                rows.append(self._progress.pop(number).row(network, now))
                self._datagrams.forget(number)
        return rows

    def _spawn(self, tasks: set[asyncio.Task[None]], work: Coroutine[Any, Any, None]) -> None:
        task = self._loop.create_task(work)
        tasks.add(task)
        task.add_done_callback(tasks.discard)

    async def _send(self, number: int, ready_s: float) -> None:
        progress = self._progress[number]
        flow, now = progress.flow, self._hosts.now
        udp = flow.protocol == "udp"
        kind = socket.SOCK_DGRAM if udp else socket.SOCK_STREAM
        with self._hosts.open(flow.source, flow.slice, kind) as sock:
            sock.bind((self._hosts.address(flow.source, flow.slice, flow.source_terminal), 0))
            try:
                if udp:
                    await self._send_udp(sock, number, ready_s)
                else:
                    self._prepare_tcp(sock, flow)
                    progress.connection = sock
                    with suppress(OSError):  # The connection broke, or its time was up.
                        await self._send_tcp(sock, number)
            finally:
                progress.close(now(), _NUMBER.size)

    def _sink(self, flow: Flow) -> tuple[str, int]:
        address = self._hosts.address(flow.destination, flow.slice, flow.destination_terminal)
        return address, SINK_PORT

    async def _send_udp(self, sock: socket.socket, number: int, ready_s: float) -> None:
        progress = self._progress[number]
        flow = progress.flow
        sock.connect(self._sink(flow))
        gap_s = 8 * flow.packet_bytes / flow.rate_bps
        try:
            progress.completed = await self._datagrams.send(
                number,
                sock,
                payload_bytes=max(flow.packet_bytes - UDP_HEADER_BYTES, TOKEN_BYTES),
                first_s=flow.start_s + gap_s * max(0, math.ceil((ready_s - flow.start_s) / gap_s)),
                gap_s=gap_s,
                stop_s=flow.stop_s,
                size_bytes=flow.size_bytes,
            )
        finally:
            progress.sent_bytes = self._datagrams.sent_bytes(number)

    def _prepare_tcp(self, sock: socket.socket, flow: Flow) -> None:
        if flow.congestion:
            name = self._congestion[flow.congestion].encode()
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, name)
        if math.isfinite(flow.rate_bps):
            limit_rate(sock, flow.rate_bps)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 2 * len(_CHUNK))
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Closing resets the connection, so a flow that is stopped sends nothing more.
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    async def _send_tcp(self, sock: socket.socket, number: int) -> None:
        progress, loop = self._progress[number], self._loop
        flow = progress.flow
        limit_s = flow.stop_s - progress.start_s if math.isfinite(flow.stop_s) else None
        async with asyncio.timeout(limit_s):
            await loop.sock_connect(sock, self._sink(flow))
            head, left = _NUMBER.pack(number), flow.size_bytes
            while left > 0:
                chunk = _CHUNK[: int(min(left, len(_CHUNK)))]
                await loop.sock_sendall(sock, head + chunk)
                head, left = b"", left - len(chunk)
                await asyncio.sleep(0)
            sock.shutdown(socket.SHUT_WR)
            await loop.sock_recv(sock, 1)

    async def _accept(self, listener: socket.socket) -> None:
        while True:
            sock, _ = await self._loop.sock_accept(listener)
            self._spawn(self._receivers, self._take_stream(sock))

    async def _take_stream(self, sock: socket.socket) -> None:
        reader, writer = await asyncio.open_connection(sock=sock)
        with suppress(OSError, asyncio.IncompleteReadError):
            (number,) = _NUMBER.unpack(await reader.readexactly(_NUMBER.size))
            while data := await reader.read(1 << 18):
                self._count(number, len(data), self._hosts.now())
            if (each := self._progress.get(number)) and each.received_bytes >= each.flow.size_bytes:
                each.completed, each.end_s = True, self._hosts.now()
        writer.close()

    def _count(self, number: int, size: int, t_s: float) -> None:
        if progress := self._progress.get(number):
            progress.receive(size, t_s)
            self._delivered[progress.flow.slice, progress.flow.destination] += size
