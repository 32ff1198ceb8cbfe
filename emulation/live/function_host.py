"""Runs chain functions, and carries frames between them and their satellites' switches.

A function sees plain Ethernet frames. Their MPLS label waits in the source address meanwhile, so
that a frame goes on along the very route that brought it, even while the chain migrates.
"""

import asyncio
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from emulation.functions import builtin
from emulation.live.fabric import Fabric
from emulation.live.links.packets import IPV4, IPV6, MPLS
from emulation.live.sockets import ETH_P_ALL, enlarge_buffer
from skyslice.addresses import function_position, slice_of_byte
from skyslice.control.desired import Instance
from skyslice.record.rows import EventRow, FunctionRow
from skyslice.record.store import Recorder
from skyslice.scenario.chains import FUNCTION_QUEUE_S, FunctionSettings

_MOST_UNREAD_BYTES = 1 << 20
#: Where the IP packet starts, after Ethernet and one label.
_PACKET_AT = 18
#: The byte of the destination's MAC address that names its slice.
_SLICE_AT = 3
_MARK = b"\x06\x00"
_IPV4, _IPV6, _MPLS = (kind.to_bytes(2) for kind in (IPV4, IPV6, MPLS))


@dataclass
class _Running:
    process: asyncio.subprocess.Process
    start_s: float
    rate_bps: float
    reading: asyncio.Task[None] | None = None
    free_s: float = 0.0
    packets_in: int = 0
    packets_out: int = 0
    queue_drops: int = 0


class FunctionHost:
    def __init__(
        self, fabric: Fabric, folder: Path, recorder: Recorder, now: Callable[[], float]
    ) -> None:
        self._fabric = fabric
        self._slices = fabric.network.scenario.slices
        # Opened now, so that a disk that fills later does not keep a function from starting.
        self._logs = {}
        for index, settings in enumerate(self._slices):
            for position in range(len(settings.chain.functions) if settings.chain else 0):
                path = folder / "functions" / f"slice{index + 1}-{position + 1}.log"
                path.parent.mkdir(exist_ok=True)
                self._logs[index, position] = path.open("ab")
        self._recorder = recorder
        self._now = now
        self._running: dict[Instance, _Running] = {}
        self._sockets: dict[int, socket.socket] = {}
        self._lock = threading.Lock()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def running(self) -> tuple[Instance, ...]:
        return tuple(self._running)

    def run(self, rates_bps: dict[Instance, float]) -> tuple[Instance, ...]:
        """Start, retune and stop instances until just these run."""
        with self._lock:
            asyncio.run_coroutine_threadsafe(self._run(rates_bps), self._loop).result()
        return self.running()

    async def _run(self, rates_bps: dict[Instance, float]) -> None:
        for instance, rate_bps in rates_bps.items():
            if instance not in self._running:
                await self._start(instance, rate_bps)
            self._running[instance].rate_bps = rate_bps
        await asyncio.gather(*map(self._stop, self._running.keys() - rates_bps.keys()))

    def _settings(self, instance: Instance) -> FunctionSettings:
        chain = self._slices[instance.slice].chain
        assert chain
        return chain.functions[instance.position]

    async def _start(self, instance: Instance, rate_bps: float) -> None:
        settings, satellite = self._settings(instance), instance.satellite
        if satellite not in self._sockets:
            sock = self._sockets[satellite] = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
            sock.bind((self._fabric.make_function_interface(satellite), ETH_P_ALL))
            sock.setblocking(False)
            enlarge_buffer(sock, 2 << 20)
            self._loop.add_reader(sock, self._receive, satellite)
        own = (
            sys.executable,
            "-IS",
            builtin.__file__,
            settings.kind,
            *map(str, settings.block_ports),
        )
        process = await asyncio.create_subprocess_exec(
            *("mnexec", "-da", str(self._fabric.nodes.pid(satellite))),
            *(settings.command or own),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=self._logs[instance.slice, instance.position],
            cwd=settings.directory,
        )
        running = self._running[instance] = _Running(process, self._now(), rate_bps)
        running.reading = self._loop.create_task(self._pass_on(instance, running))

    async def _stop(self, instance: Instance) -> None:
        running = self._running.pop(instance)
        assert running.process.stdin
        running.process.stdin.close()
        try:
            await asyncio.wait_for(running.process.wait(), 1)
        except TimeoutError:
            running.process.kill()
        place = self._slices[instance.slice].name, instance.position + 1
        what = self._settings(instance).kind, self._fabric.network.names[instance.satellite]
        counts = running.packets_in, running.packets_out, running.queue_drops
        self._recorder.add([FunctionRow(running.start_s, self._now(), *place, *what, *counts)])

    def _receive(self, satellite: int) -> None:
        with suppress(BlockingIOError):
            for _ in range(64):
                frame = self._sockets[satellite].recv(2048)
                if frame[12:14] != _MPLS or len(frame) < 38:
                    continue
                label = frame[14:18]
                instance = Instance(
                    slice=slice_of_byte(frame[_SLICE_AT]),
                    position=function_position(int.from_bytes(label, "big") >> 12),
                    satellite=satellite,
                )
                if running := self._running.get(instance):
                    kind = _IPV6 if frame[_PACKET_AT] >> 4 == 6 else _IPV4
                    self._queue(running, frame[:6] + _MARK + label + kind + frame[_PACKET_AT:])

    def _queue(self, running: _Running, frame: bytes) -> None:
        now, pipe = self._loop.time(), running.process.stdin
        assert pipe
        stuck = pipe.transport.get_write_buffer_size() > _MOST_UNREAD_BYTES
        if running.free_s > now + FUNCTION_QUEUE_S or stuck:
            running.queue_drops += 1
            return

        def feed() -> None:
            if not pipe.is_closing():
                running.packets_in += 1
                pipe.write(len(frame).to_bytes(2, "big") + frame)

        running.free_s = max(now, running.free_s) + 8 * len(frame) / running.rate_bps
        self._loop.call_at(running.free_s, feed)

    async def _pass_on(self, instance: Instance, running: _Running) -> None:
        pipe = running.process.stdout
        assert pipe
        with suppress(asyncio.IncompleteReadError):
            while True:
                frame = await pipe.readexactly(int.from_bytes(await pipe.readexactly(2), "big"))
                if frame[6:8] == _MARK:
                    with suppress(OSError):
                        self._sockets[instance.satellite].send(
                            frame[:12] + _MPLS + frame[8:12] + frame[14:]
                        )
                        running.packets_out += 1
        status = await running.process.wait()
        if self._running.get(instance) is running:
            name = f"{self._slices[instance.slice].name} function {instance.position + 1}"
            detail = f"ended with status {status}; its chain passes nothing until it moves"
            self._recorder.add([EventRow(self._now(), "function", name, detail)])
