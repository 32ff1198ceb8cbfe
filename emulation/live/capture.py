"""Captures the frames of a live run's link, as pcapng, from outside the run.

A frame is taken as it enters the link layer: before the link's queue, delay and loss. Taps follow
the contact plan, since a ground link has other ports after each handover.
"""

import math
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import BinaryIO, Self

from emulation.live.links.layer import LinkLayer
from emulation.live.runs import host_command
from emulation.live.sockets import (
    ETH_P_ALL,
    SO_TIMESTAMPNS,
    dropped_packets,
    enlarge_buffer,
    receive_stamped,
)
from skyslice.clock import RunIdentity
from skyslice.contacts.contact import Contact
from skyslice.errors import InputError, RunError
from skyslice.network import Network
from skyslice.protocol.run_socket import RunSocket, Tap

#: Taps are opened this long before their links come up.
_AHEAD_S = 3.0
#: The switches return to the fast path this long after a capture last asked for them.
_LEASE_S = 10.0
_TURN_S, _BUFFER_BYTES, _MOST_PER_TURN = 0.1, 8 << 20, 10_000
_SECTION, _INTERFACE, _PACKET, _ETHERNET, _NAME_OPTION = 0x0A0D0D0A, 1, 6, 1, 2
#: Run in the link layer's namespace. A socket stays in the namespace where it was made.
_HAND_OVER_SOCKETS = """
import socket, sys
made = [socket.socket(socket.AF_PACKET, socket.SOCK_RAW) for _ in range(int(sys.argv[1]))]
socket.send_fds(socket.socket(fileno=0), [b"."], [each.fileno() for each in made])
"""


class PcapngWriter:
    """Each name is an interface of its own, which Wireshark shows and filters by."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._interfaces: dict[str, int] = {}
        self._block(_SECTION, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1))

    def interface(self, name: str) -> int:
        if name not in self._interfaces:
            self._interfaces[name] = len(self._interfaces)
            text = name.encode()
            head = struct.pack("<HHIHH", _ETHERNET, 0, 0, _NAME_OPTION, len(text))
            self._block(_INTERFACE, head + _padded(text) + bytes(4))
        return self._interfaces[name]

    def write(self, name: str, unix_s: float, frame: bytes) -> None:
        stamp = divmod(round(unix_s * 1e6), 1 << 32)
        head = struct.pack("<5I", self.interface(name), *stamp, len(frame), len(frame))
        self._block(_PACKET, head + _padded(frame))

    def _block(self, kind: int, body: bytes) -> None:
        size = struct.pack("<I", len(body) + 12)
        self._stream.write(struct.pack("<I", kind) + size + body + size)


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


@dataclass
class _Tap:
    socket: socket.socket
    #: The contacts that use its port now or soon, each with the name of that direction.
    uses: list[tuple[Contact, str]] = field(default_factory=list)


class Capture:
    """Both directions of the link between two nodes, or of every link of one node."""

    def __init__(self, run: RunSocket, network: Network, names: Sequence[str]) -> None:
        self._run, self._network = run, network
        self._nodes = {network.node(name, "capture") for name in names}
        if not 1 <= len(self._nodes) == len(names) <= 2:
            raise InputError("capture: name a link's two ends, or one node for all of its links")
        if len(self._nodes) == 2:
            network.check_link(min(self._nodes), max(self._nodes), "capture")
        status = run.status()
        if status.identity is None:
            raise InputError("the run's clock has not started; capture once it is ready")
        self._clock, self._host = RunIdentity.parse(status.identity), status.hosts[0].name
        self._first_ports = [0, *accumulate(map(len, network.plan.ports))]
        self._taps: dict[str, _Tap] = {}
        self._missed = 0

    @property
    def missed(self) -> int:
        """Frames that came faster than they were read."""
        return self._missed + sum(dropped_packets(tap.socket) for tap in self._taps.values())

    def batches(self) -> Iterator[list[tuple[str, float, bytes]]]:
        """Several times a second, until the run ends: (direction, Unix time, frame) in order."""
        planned_s, later = -math.inf, []
        while True:
            if self._clock.now() > planned_s + 1:
                planned_s = self._clock.now()
                try:
                    self._plan(max(0.0, planned_s))
                except OSError:
                    break
            else:
                time.sleep(_TURN_S)
            # Frames that come while the taps are read wait a turn, so that all stay in order.
            read_s = time.time()
            later += [frame for tap in self._taps.values() for frame in self._read(tap)]
            later.sort(key=lambda frame: frame[1])
            yield [frame for frame in later if frame[1] < read_s]
            later = [frame for frame in later if frame[1] >= read_s]
        yield later

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for interface in list(self._taps):
            self._close(interface)

    def _plan(self, now: float) -> None:
        network, names = self._network, self._network.names
        uses: dict[str, list[tuple[Contact, str]]] = {}
        senders: set[int] = set()
        for each in network.plan.contacts(max(0.0, now - _AHEAD_S), now + _AHEAD_S):
            if self._nodes <= {each.a, each.b}:
                senders |= {each.a, each.b}
                for node, peer in ((each.a, each.b), (each.b, each.a)):
                    port = self._first_ports[node] + network.plan.ports[node].index(each.port(node))
                    use = each, f"{names[node]} > {names[peer]}"
                    uses.setdefault(LinkLayer.interface(port), []).append(use)
        self._run.ask(Tap(frozenset(senders), _LEASE_S))
        for interface in self._taps.keys() - uses.keys():
            self._close(interface)
        new = list(uses.keys() - self._taps.keys())
        for interface, sock in zip(new, self._sockets(len(new)) if new else (), strict=True):
            sock.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
            enlarge_buffer(sock, _BUFFER_BYTES)
            sock.setblocking(False)
            sock.bind((interface, ETH_P_ALL))
            self._taps[interface] = _Tap(sock)
        for interface, tap in self._taps.items():
            tap.uses = uses[interface]

    def _sockets(self, count: int) -> list[socket.socket]:
        # From a host, process 1 is the run's first, and its network is the link layer's.
        program = [sys.executable, "-I", "-S", "-c", _HAND_OVER_SOCKETS, str(count)]
        command = host_command(self._run, self._host, ["nsenter", "-t", "1", "-n", *program])
        ours, theirs = socket.socketpair()
        with ours, theirs:
            done = subprocess.run(command, stdin=theirs.fileno(), capture_output=True, text=True)
            if done.returncode:
                self._run.status()  # Raises if the cause is only that the run has ended.
                raise RunError(f"cannot tap the run's links: {done.stderr.strip()}")
            return [socket.socket(fileno=each) for each in socket.recv_fds(ours, 1, count)[1]]

    def _read(self, tap: _Tap) -> Iterator[tuple[str, float, bytes]]:
        zero_unix_s = self._clock.zero_unix_s()
        for _ in range(_MOST_PER_TURN):
            try:
                frame, unix_s = receive_stamped(tap.socket)
            except BlockingIOError:
                return
            except OSError:  # Said once each time that the link goes down.
                continue
            t_s = max(0.0, unix_s - zero_unix_s)
            for contact, direction in tap.uses:
                if contact.has_carrier(t_s):
                    yield direction, unix_s, frame

    def _close(self, interface: str) -> None:
        with self._taps.pop(interface).socket as sock:
            self._missed += dropped_packets(sock)
