"""The control channel: joins each switch's socket to the controller, with the delay of its path."""

import asyncio
import ssl
import struct
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from emulation.live.messages import ControlDelays
from emulation.live.openflow import HEADER, Kind, split_messages
from skyslice.geometry.nodes import Node

RETRY_S = 0.1
#: A switch hangs up if it has no hello within a second, so a large shell must not all dial at once.
_HANDSHAKES_AT_ONCE, _HANDSHAKE_S = 100, 1.0
_Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


@dataclass(frozen=True)
class ControllerAddress:
    host: str = "127.0.0.1"
    port: int = 6653
    tls: ssl.SSLContext | None = None

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


class Relay:
    """It runs outside the private network, where the controller is.

    `on_error` is given the node, type and code of each OpenFlow error, so that they are counted
    under any controller.
    `on_controller` is told "lost" when the controller stops listening, and "back" when one has
    taken a switch again.
    """

    def __init__(
        self,
        controller: ControllerAddress,
        on_error: Callable[[int, int, int], None],
        on_controller: Callable[[str], None],
    ) -> None:
        self._controller = controller
        self._on_error = on_error
        self._on_controller = on_controller
        self._is_lost = False
        self._handshakes = asyncio.Semaphore(_HANDSHAKES_AT_ONCE)
        #: The nodes that have answered the controller's request for their features.
        self.taken: set[int] = set()
        #: The sandbox keeps this up to date, from before its clock starts.
        self.delays = ControlDelays(np.zeros(0), frozenset())

    async def dial(self) -> _Streams:
        address = self._controller
        opening = asyncio.open_connection(address.host, address.port, ssl=address.tls)
        return await asyncio.wait_for(opening, 10)

    async def run(self, sockets: Sequence[Path]) -> None:
        await asyncio.gather(*(self._keep(node, path) for node, path in enumerate(sockets)))

    async def _keep(self, node: Node, path: Path) -> None:
        while True:
            writers, tasks = [], []
            try:
                with suppress(OSError):
                    await self._until_not_cut(node)
                    async with self._handshakes:
                        switch = await asyncio.open_unix_connection(path)
                        writers.append(switch[1])
                        controller = await self._dial_again()
                        writers.append(controller[1])
                        tasks += self._join(node, switch[0], controller[1])
                        tasks += self._join(node, controller[0], switch[1])
                        await self._until_taken(node)
                    await asyncio.wait(tasks[1::2], return_when=asyncio.FIRST_COMPLETED)
            finally:
                self.taken.discard(node)
                for task in tasks:
                    task.cancel()
                for writer in writers:
                    writer.close()
            await asyncio.sleep(RETRY_S)

    def _join(
        self, node: Node, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> list[asyncio.Task[None]]:
        queue: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(1024)
        work = self._read(node, reader, queue), self._write(node, queue, writer)
        return [asyncio.create_task(each) for each in work]

    async def _until_taken(self, node: Node) -> None:
        deadline_s = time.monotonic() + _HANDSHAKE_S
        while node not in self.taken and time.monotonic() < deadline_s:
            await asyncio.sleep(0.02)

    async def _dial_again(self) -> _Streams:
        try:
            return await self.dial()
        except ConnectionRefusedError:
            if not self._is_lost:
                self._is_lost = True
                self._on_controller("lost")
            raise

    async def _until_not_cut(self, node: Node) -> None:
        while node in self.delays.cut:
            await asyncio.sleep(RETRY_S)

    async def _read(
        self, node: Node, reader: asyncio.StreamReader, queue: asyncio.Queue[tuple[float, bytes]]
    ) -> None:
        unread = b""
        with suppress(OSError):
            while data := await reader.read(1 << 18):
                whole, unread = self._watch(node, unread + data)
                if whole:
                    await self._until_not_cut(node)
                    await queue.put((time.monotonic() + self.delays.one_way_s[node], whole))
        await queue.put((0.0, b""))

    def _watch(self, node: Node, data: bytes) -> tuple[bytes, bytes]:
        """Look at each whole message. Returns what to pass on, and the start of the next one."""
        messages, unread = split_messages(data)
        extra = b""
        for message in messages:
            version, kind, _, _ = HEADER.unpack_from(message)
            if kind == Kind.ERROR and len(message) >= HEADER.size + 4:
                self._on_error(node, *struct.unpack_from("!HH", message, HEADER.size))
            elif kind == Kind.FEATURES_REPLY:
                self.taken.add(node)
                if self._is_lost:
                    self._is_lost = False
                    self._on_controller("back")
            elif kind == Kind.FEATURES_REQUEST:
                # On this kind of socket a switch sends no packet-in or port status until told to.
                extra = HEADER.pack(version, Kind.SET_CONFIG, 12, 0) + struct.pack("!HH", 0, 128)
        return b"".join(messages) + extra, unread

    async def _write(
        self, node: Node, queue: asyncio.Queue[tuple[float, bytes]], writer: asyncio.StreamWriter
    ) -> None:
        with suppress(OSError):
            while True:
                due_s, data = await queue.get()
                if due_s > time.monotonic():
                    await asyncio.sleep(due_s - time.monotonic())
                await self._until_not_cut(node)
                if not data:
                    return
                writer.write(data)
                await writer.drain()
