"""Stands in front of each switch's OpenFlow socket, for the fast path and the stations' radios."""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from emulation.live.links.layer import LinkLayer
from emulation.live.links.tables import Offload
from emulation.live.offload.follower import Follower
from emulation.live.offload.grants import StationRadio
from emulation.live.offload.mirror import Mirror
from emulation.live.offload.statistics import Questions
from emulation.live.offload.store import Store
from emulation.live.openflow import is_change, split_messages
from skyslice.errors import RunError
from skyslice.geometry.nodes import Node

_TIDY_S = 1.0
#: A shared daemon works through all of its bridges after each change to one. Where there are many
#: dummies, their changes are therefore passed on together, at this interval.
_MANY_DUMMIES, _TOGETHER_S = 200, 0.2


class Agent:
    """It has a thread of its own, and its methods are for the others.

    `give_interfaces` is called for one of the `dummies` before Open vSwitch must pass its frames.
    `on_fallback` is told a switch that the fast path can no longer follow, and why. Without
    `has_fast_path` it offloads nothing, and follows only the switches that have `radios`.
    """

    def __init__(
        self,
        layer: LinkLayer,
        dummies: Iterable[Node],
        give_interfaces: Callable[[Node], None],
        on_fallback: Callable[[Node, str], None],
        radios: Mapping[Node, StationRadio],
        has_fast_path: bool = True,
    ) -> None:
        self._layer, self._has_fast_path = layer, has_fast_path
        self._dummies, self._give_interfaces = set(dummies), give_interfaces
        self._giving: dict[Node, asyncio.Future[None]] = {}
        self._failure: BaseException | None = None
        self._store = Store(layer.datapath, layer.changes)
        self._followers = {
            node: Follower(
                Mirror(node, ports, self._store, time.monotonic_ns),
                radios.get(node),
                partial(on_fallback, node) if has_fast_path else lambda _: None,
            )
            for node, ports in layer.switch_ports.items()
            if has_fast_path or node in radios
        }
        self._servers: dict[Node, asyncio.Server] = {}
        self._connections: dict[Node, set[asyncio.Task[None]]] = {}
        self._offloads: dict[Node, Offload] = {}
        self._tapped_until_s: dict[Node, float] = {}
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(self._note_failure)
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._loop.call_soon_threadsafe(self._tidy)

    def serve(self, node: Node, public: Path, daemon: Path) -> None:
        """Pass connections on from `public` to the socket of a switch that has just started."""
        if node in self._followers:
            self._wait_for(self._serve(node, public, daemon))

    def withdraw(self, node: Node) -> None:
        """The switch is gone, and its frames with it."""
        self._wait_for(self._withdraw(node))

    def tap(self, nodes: Iterable[Node], seconds: float) -> None:
        """For a time, send these switches' frames through their interfaces, for a capture."""
        if self._has_fast_path:
            self._wait_for(self._tap(nodes, seconds))

    def use_interfaces(self, node: Node) -> None:
        """Returns once the switch has veths in place of any dummy ports."""
        self._wait_for(self._until_it_has_interfaces(node))

    def check(self) -> None:
        if self._failure:
            raise RunError(f"the fast path failed: {self._failure!r}")

    def _note_failure(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        loop.default_exception_handler(context)
        self._failure = self._failure or context.get("exception")

    def _wait_for(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _serve(self, node: Node, public: Path, daemon: Path) -> None:
        connections = self._connections[node] = set()

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            task = asyncio.create_task(self._join(node, reader, writer, daemon))
            connections.add(task)
            task.add_done_callback(connections.discard)

        self._servers[node] = await asyncio.start_unix_server(accept, public)
        self._publish(node)

    async def _withdraw(self, node: Node) -> None:
        if server := self._servers.pop(node, None):
            server.close()
            connections = self._connections.pop(node)
            for task in connections:
                task.cancel()
            await asyncio.gather(*connections, return_exceptions=True)
            self._followers[node].restart()
            self._publish(node)

    async def _tap(self, nodes: Iterable[Node], seconds: float) -> None:
        for node in nodes:
            await self._until_it_has_interfaces(node)
            self._tapped_until_s[node] = time.monotonic() + seconds
            self._publish(node)

    async def _until_it_has_interfaces(self, node: Node) -> None:
        if node in self._dummies:
            if node not in self._giving:
                self._giving[node] = self._loop.run_in_executor(None, self._give_interfaces, node)
            await asyncio.shield(self._giving[node])
            self._dummies.discard(node)
            self._giving.pop(node, None)

    def _tidy(self) -> None:
        for node, follower in self._followers.items():
            if node not in self._giving:
                follower.mirror.forget_old()
                self._publish(node)
        self._loop.call_later(_TIDY_S, self._tidy)

    def _publish(self, node: Node) -> None:
        follower = self._followers[node]
        if node in self._dummies and follower.needs_interfaces:
            return
        follower.mirror.flush()
        follower.update_grants()
        is_tapped = time.monotonic() < self._tapped_until_s.get(node, 0)
        offload = follower.offload if self._has_fast_path and not is_tapped else Offload.NOTHING
        if offload != self._offloads.get(node):
            self._offloads[node] = offload
            self._layer.set_offload(node, offload)

    async def _join(
        self, node: Node, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, daemon: Path
    ) -> None:
        follower = self._followers[node]
        asked = Questions(follower.mirror, follower.radio)

        def to_switch(message: bytes) -> bytes:
            if refusal := follower.roles.refusal(message, asked):
                if not writer.is_closing():
                    writer.write(refusal)
                return b""
            follower.to_switch(message, asked)
            return message

        try:
            with suppress(OSError):
                # The switch waits a second for a hello, and a busy controller may take longer.
                if not (start := await reader.read(1)):
                    return
                switch_reader, switch_writer = await asyncio.open_unix_connection(daemon)
                sending = asyncio.create_task(
                    self._pass(node, reader, switch_writer, to_switch, start)
                )
                try:
                    from_switch = partial(follower.from_switch, asked=asked)
                    await self._pass(node, switch_reader, writer, from_switch)
                finally:
                    sending.cancel()
                    switch_writer.close()
        finally:
            writer.close()

    async def _pass(
        self,
        node: Node,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        follow: Callable[[bytes], bytes],
        unread: bytes = b"",
    ) -> None:
        """Until the reader ends. What was followed is always delivered, even if nobody waits."""
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                messages, unread = split_messages(unread + data)
                followed = b"".join(map(follow, messages))
                if self._followers[node].needs_interfaces:
                    await self._until_it_has_interfaces(node)
                self._publish(node)
                if (
                    len(self._dummies) > _MANY_DUMMIES
                    and node in self._dummies
                    and any(map(is_change, messages))
                ):
                    await asyncio.sleep(-self._loop.time() % _TOGETHER_S)
                if not writer.is_closing():
                    writer.write(followed)
                    with suppress(OSError):
                        await writer.drain()
        with suppress(OSError):
            writer.write_eof()
