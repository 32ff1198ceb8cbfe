"""Makes the veths that end in the link layer, runs its loop, and steers it."""

import ctypes
import os
import socket
import struct
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from emulation.live.links.loop import make_batch, run_loop
from emulation.live.links.tables import (
    BATCH_NS,
    DROP_CAUSES,
    FIRST_IFINDEX,
    MTU,
    NO_RADIOS,
    Offload,
    RadioLayout,
    make_tables,
)
from emulation.live.namespaces import ip, silence
from emulation.live.offload.entries import make_datapath
from emulation.live.sockets import ETH_P_ALL, enlarge_buffer, set_interface_up
from skyslice.arrays import Floats, Ints

_SOL_PACKET, _PACKET_STATISTICS, _PACKET_QDISC_BYPASS, _PACKET_IGNORE_OUTGOING = 263, 6, 20, 23
_PR_SET_TIMERSLACK = 29
_RECEIVE_BYTES = 32 << 20
#: A station's switch is given frames this early, or as soon as they have been sent.
STATION_LEAD_NS = 8_000_000
_CABLE_BPS, _CABLE_PACKETS = 1e15, 20_000
#: Room for rules, groups and meters: for any network, and for each of its switches.
_SLOTS, _SLOTS_A_SWITCH = 1 << 16, 1 << 10
#: A stored trace: its first row, the length of a bin in nanoseconds, and its number of bins.
TracePlace = tuple[int, int, int]


@dataclass(frozen=True)
class End:
    """An interface to make in a process's network namespace. Its other end is the link layer's."""

    pid: int
    interface: str
    node: int = 0
    #: True for a switch or a router, whose time in handling a frame is made up on the next link.
    forwards: bool = False
    #: True for a router, which the kernel runs at once. It gets no frame early, or in a batch.
    is_router: bool = False
    answers_expiry: bool = False
    #: True for a station's antenna: behind it there may be only a cable, which takes no time.
    is_antenna: bool = False
    #: Its OpenFlow port, at a switch that can be offloaded.
    number: int | None = None
    #: True for one that is not made until `LinkLayer.plug` is called.
    is_deferred: bool = False
    #: As in `tables.PORT`.
    radio: int = -1
    host_radio: int = -1


class LinkLayer:
    """Port `i` is `ends[i]`. Build it in a private network namespace, and enter it to run it.

    `ports` is the table that the loop reads (see `tables.PORT`): writing a port's `delay_s`,
    `rate_bps`, `queue_packets`, `loss` or `jitter_s` takes effect with the next frame from it.
    Interfaces are left down for their owners to configure, and without carrier until connected.
    """

    def __init__(
        self,
        ends: Sequence[End],
        seed: int = 0,
        frames: int = 32_768,
        classes: Ints | None = None,
        radios: RadioLayout = NO_RADIOS,
    ) -> None:
        classes = np.zeros(256, np.int64) if classes is None else classes
        nodes = 1 + max(end.node for end in ends)
        self.tables = make_tables(len(ends), nodes, frames, classes, np.zeros((0, 2)), radios)
        self.ports = self.tables.ports
        #: For each switch that can be offloaded, the port that each of its OpenFlow ports has here.
        self.switch_ports: dict[int, dict[int, int]] = {}
        self.ends = list(ends)
        for port, end in enumerate(ends):
            self.assign(port, end)
        self.datapath = make_datapath(nodes, len(ends), _SLOTS + _SLOTS_A_SWITCH * nodes)
        #: Entries that are sent here take their places in `datapath`.
        self.changes, self._changes = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._seed = seed % 2**32
        self._carrier = np.zeros(len(ends), bool)
        self._is_plugged = np.zeros(len(ends), bool)
        self._on_carriers: Callable[[dict[int, bool]], None] = lambda _: None
        self._carrier_lock = threading.Lock()
        self._overruns = 0
        silence()
        self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(ETH_P_ALL))
        self._socket.setsockopt(_SOL_PACKET, _PACKET_IGNORE_OUTGOING, 1)
        self._socket.setsockopt(_SOL_PACKET, _PACKET_QDISC_BYPASS, 1)
        enlarge_buffer(self._socket, _RECEIVE_BYTES)
        self.plug([port for port, end in enumerate(ends) if not end.is_deferred])

    @staticmethod
    def interface(port: int) -> str:
        """The name of a port's end in the link layer's namespace."""
        return f"link{port}"

    def assign(self, port: int, end: End) -> None:
        """Say what a port is. One that was spare is given its use in this way."""
        self.ends[port], row = end, self.ports[port]
        for key in ("node", "forwards", "answers_expiry", "radio", "host_radio"):
            row[key] = getattr(end, key)
        row["lead_ns"] = STATION_LEAD_NS * end.is_antenna
        row["batch_ns"] = 0 if end.is_router else BATCH_NS
        if end.number is not None:
            siblings = self.switch_ports.setdefault(end.node, {})
            row["offload"] = self.ports["offload"][next(iter(siblings.values()), port)]
            row["number"], siblings[end.number] = end.number, port

    def plug(self, ports: Sequence[int]) -> None:
        """Make these ports' interfaces."""
        ip(
            f"link add {self.interface(port)} index {FIRST_IFINDEX + port} mtu {MTU} type veth "
            f"peer name {self.ends[port].interface} mtu {MTU} netns {self.ends[port].pid}"
            for port in ports
        )
        with self._carrier_lock:
            self._is_plugged[list(ports)] = True
            self._set_carriers([port for port in ports if self._carrier[port]], True)

    def report_carriers(self, on_carriers: Callable[[dict[int, bool]], None]) -> None:
        """Tell which of the ports without an interface have no carrier now, and of each change."""
        with self._carrier_lock:
            self._on_carriers = on_carriers
            self._set_carriers(np.flatnonzero(~self._carrier & ~self._is_plugged).tolist(), False)

    def add_trace(self, bin_s: float, rate_bps: Floats, delay_s: Floats | None) -> TracePlace:
        """Store a trace for ports to follow. Call it before entering the layer."""
        if not rate_bps.any():
            raise ValueError("a trace must have some capacity")
        rows = np.stack([rate_bps, np.full_like(rate_bps, np.nan) if delay_s is None else delay_s])
        place = len(self.tables.traces), round(bin_s * 1e9), len(rate_bps)
        traces = np.ascontiguousarray(np.concatenate([self.tables.traces, rows.T]))
        self.tables = self.tables._replace(traces=traces)
        return place

    def follow(self, port: int, trace: TracePlace | None) -> None:
        """Make a port follow a stored trace, round and round, or its own rate and delay again."""
        self.ports["trace_bins"][port] = 0
        for key, value in zip(("first", "bin_ns", "bins"), trace or (), strict=False):
            self.ports[f"trace_{key}"][port] = value

    def replay(self, port: int, bin_s: float, rate_bps: Floats, delay_s: Floats | None) -> None:
        """Store a trace, and make one port follow it."""
        self.follow(port, self.add_trace(bin_s, rate_bps, delay_s))

    def rewind(self, in_s: float = 0) -> None:
        """Start every trace from its beginning, now or `in_s` from now."""
        self.ports["trace_origin_ns"] = time.monotonic_ns() + round(in_s * 1e9)

    def connect(self, a: int, b: int) -> None:
        peers = self.ports["peer"].copy()
        peers[a], peers[b] = b, a
        self.set_peers(peers)

    def lay_cable(self, a: int, b: int) -> None:
        """Join two ports for good, with no delay and no limit of rate."""
        with self._carrier_lock:
            self.ports["rate_bps"][[a, b]] = _CABLE_BPS
            self.ports["queue_packets"][[a, b]] = _CABLE_PACKETS
            self.ports["peer"][[a, b]], self.ports["is_cable"][[a, b]] = (b, a), True
            self._set_carriers([a, b], True)
            self._carrier[[a, b]] = True

    def tap_cable(self, host: int, terminal: int, port: int, end: End) -> None:
        """Give one of a host's terminals an interface of its own, on a port that is still spare.

        What it sends joins the host's cable. It gets what comes for its address, except the
        scenario's own traffic.
        """
        self.ends[port] = end
        self.plug([port])
        with self._carrier_lock:
            for key in ("node", "is_cable", "rate_bps", "queue_packets", "peer"):
                self.ports[key][port] = self.ports[key][host]
            self._set_carriers([port], True)
            self._carrier[port] = True
        first = self.tables.radios["first_terminal"][self.ports["host_radio"][host]]
        self.tables.terminals["own_port"][first + terminal] = port

    def set_peers(self, peers: Ints) -> None:
        """Give each port its peer, or −1 to take its link and its carrier away. Cables stay."""
        with self._carrier_lock:
            peers = np.where(self.ports["is_cable"], self.ports["peer"], peers)
            has_peer = peers >= 0
            # Carrier goes before the link does, so our own time in taking it away is not an outage.
            self._set_carriers(np.flatnonzero(self._carrier & ~has_peer).tolist(), False)
            self.ports["peer"] = peers
            self._set_carriers(np.flatnonzero(has_peer & ~self._carrier).tolist(), True)
            self._carrier = has_peer

    def _set_carriers(self, ports: list[int], has_carrier: bool) -> None:
        for port in ports:
            if self._is_plugged[port]:
                set_interface_up(self._socket, self.interface(port), has_carrier)
        self._on_carriers({port: has_carrier for port in ports if not self._is_plugged[port]})

    def set_offload(self, node: int, offload: Offload) -> None:
        self.ports["offload"][list(self.switch_ports[node].values())] = offload

    def control_bytes(self) -> int:
        """What the links have carried so far that is of no slice."""
        return int(self.ports["control_bytes"][self.ports["is_cable"] == 0].sum())

    def drops(self) -> dict[str, int]:
        """Frames dropped so far, by cause. An overrun is one that the loop did not read in time."""
        statistics = self._socket.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, 8)
        self._overruns += struct.unpack("II", statistics)[1]
        counts = {cause: int(self.ports[f"dropped_{cause}"].sum()) for cause in DROP_CAUSES}
        return counts | {"overrun": self._overruns}

    def __enter__(self) -> Self:
        sockets = self._socket.fileno(), self._changes.fileno()
        arguments = self.tables, self.datapath, *sockets, make_batch(), make_batch(), self._seed
        # A loop that stops at once compiles here, so the thread is forwarding when we return.
        self.tables.loop["stop"] = 1
        run_loop(*arguments)
        self.tables.loop["stop"] = 0
        self.rewind()
        self._thread = threading.Thread(target=_run_promptly, args=arguments, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.tables.loop["stop"] = 1
        self._thread.join()
        for each in (self._socket, self.changes, self._changes):
            each.close()


def _run_promptly(*arguments: object) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_TIMERSLACK, 1)
    with suppress(PermissionError):  # Without real root the loop's lateness shows the cost.
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(10))
    run_loop(*arguments)
