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

from emulation.live.channel_edits import introduction, without_our_pass_rule
from emulation.live.messages import ControlDelays
from emulation.live.openflow import HEADER, Kind, split_messages
from skyslice.geometry.nodes import Node

RETRY_S = 0.1
_LAST_WORDS_S = 0.5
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


@dataclass(frozen=True)
class Endpoint:
    """A controller that every switch is to be connected to."""

    address: ControllerAddress
    #: Its place among `controller_nodes`.
    rank: int = 0
    #: Whether it is users' apps, beside Skyslice's controller at the same station.
    is_beside_ours: bool = False
    #: Whether it is a process that faults can kill and stop. If not, they cut it off instead.
    is_own_process: bool = False


class Relay:
    """There is one for each controller. It runs outside the private network, where they are.

    `on_error` is given the node, type and code of each OpenFlow error, so that they are counted
    under any controller.
    `on_controller` is told "lost" when the controller stops listening, and "back" when one has
    taken a switch again.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        on_error: Callable[[int, int, int], None],
        on_controller: Callable[[str], None],
    ) -> None:
        self.endpoint = endpoint
        self._on_error = on_error
        self._on_controller = on_controller
        self._is_lost = False
        self._handshakes = asyncio.Semaphore(_HANDSHAKES_AT_ONCE)
        #: The nodes that have answered the controller's request for their features.
        self.taken: set[int] = set()
        #: The sandbox keeps this up to date, from before its clock starts.
        self.delays = ControlDelays(np.zeros(0), frozenset(), {})
        self.is_listening = False
        #: Sees whole messages as they enter a switch or leave it.
        self.at_switch: Callable[[Node, bytes], None] = lambda node, data: None

    async def dial(self) -> _Streams:
        address = self.endpoint.address
        # Not `wait_for`, which in Python 3.11 can swallow the cancellation that ends a run.
        async with asyncio.timeout(10):
            return await asyncio.open_connection(address.host, address.port, ssl=address.tls)

    async def run(self, sockets: Sequence[Path]) -> None:
        await asyncio.gather(*(self._keep(node, path) for node, path in enumerate(sockets)))

    async def _keep(self, node: Node, path: Path) -> None:
        while True:
            writers: list[asyncio.StreamWriter] = []
            tasks: list[asyncio.Task[None]] = []
            try:
                with suppress(OSError):
                    await self._until_not_cut(node)
                    async with self._handshakes:
                        switch = await asyncio.open_unix_connection(path)
                        writers.append(switch[1])
                        controller = await self._dial_again()
                        writers.append(controller[1])
                        hearing, telling_controller = self._join(
                            node, switch[0], controller[1], False
                        )
                        reading, telling_switch = self._join(node, controller[0], switch[1], True)
                        tasks += hearing, telling_controller, reading, telling_switch
                        await self._until_taken(node)
                    telling = telling_controller, telling_switch
                    await asyncio.wait(telling, return_when=asyncio.FIRST_COMPLETED)
                    # The switch's errors about a controller's last messages count too.
                    telling_switch.cancel()
                    switch[1].write_eof()
                    await asyncio.wait([hearing], timeout=_LAST_WORDS_S)
            finally:
                self.taken.discard(node)
                for task in tasks:
                    task.cancel()
                for writer in writers:
                    writer.close()
            await asyncio.sleep(RETRY_S)

    def _join(
        self,
        node: Node,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        to_switch: bool,
    ) -> list[asyncio.Task[None]]:
        queue: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(1024)
        work = (
            self._read(node, reader, queue, to_switch),
            self._write(node, queue, writer, to_switch),
        )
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
        while node in self.delays.cut or self._is_cut_off:
            await asyncio.sleep(RETRY_S)

    @property
    def _is_cut_off(self) -> bool:
        endpoint = self.endpoint
        effect = self.delays.faults.get(endpoint.rank)
        return effect == "cut" if endpoint.is_own_process else effect is not None

    async def _read(
        self,
        node: Node,
        reader: asyncio.StreamReader,
        queue: asyncio.Queue[tuple[float, bytes]],
        to_switch: bool,
    ) -> None:
        unread = b""
        with suppress(OSError):
            while data := await reader.read(1 << 18):
                whole, unread = self._watch(node, unread + data)
                if whole:
                    if not to_switch:
                        self.at_switch(node, whole)
                    await self._until_not_cut(node)
                    delay_s = self.delays.one_way_s[self.endpoint.rank, node]
                    await queue.put((time.monotonic() + delay_s, whole))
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
                extra = introduction(version)
        if self.endpoint.is_beside_ours:
            messages = [without_our_pass_rule(each) for each in messages]
        return b"".join(messages) + extra, unread

    async def _write(
        self,
        node: Node,
        queue: asyncio.Queue[tuple[float, bytes]],
        writer: asyncio.StreamWriter,
        to_switch: bool,
    ) -> None:
        with suppress(OSError):
            while True:
                due_s, data = await queue.get()
                if due_s > time.monotonic():
                    await asyncio.sleep(due_s - time.monotonic())
                await self._until_not_cut(node)
                if not data:
                    return
                if to_switch:
                    self.at_switch(node, data)
                writer.write(data)
                await writer.drain()
