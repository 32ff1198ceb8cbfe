"""Runs kernel TCP through the link layer: independent dumbbells, side by side, with no way out."""

import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from mininet.link import Intf
from mininet.node import Node

from benchmarks.congestion.traffic import INTERFACE, RECEIVER, Transfers, pump_all
from emulation.congestion import KernelQlcc
from emulation.live.links.layer import End, LinkLayer
from emulation.live.links.tables import quantile_s
from emulation.live.machine import isolation
from emulation.live.namespaces import call, inside, ip, silence, sysctl
from emulation.live.switch import OwnDaemonSwitch
from policies.congestion import REGISTRY
from policies.congestion.simulator import METER_BURST_S, Flow, Link
from skyslice.arrays import Floats
from skyslice.errors import RunError

#: Traffic goes on for this long after the end, so that the last packets can arrive.
_OVERRUN_S = 0.6
#: With Linux's usual limits, the buffers and not the algorithm would set a fast flow's window.
_ROOMY_SOCKETS = {"ipv4.tcp_wmem": "4096 16384 67108864", "ipv4.tcp_rmem": "4096 131072 67108864"}


@dataclass(frozen=True)
class Trial:
    """A flow's algorithm is one of the kernel's, or a QLCC table's name or file."""

    link: Link
    flows: tuple[Flow, ...]
    #: Figures count from here, once flows have started.
    from_s: float = 2.0
    #: When QLCC is told that the sender is handing over.
    hints_s: tuple[float, ...] = ()


@dataclass(frozen=True)
class Measured:
    #: For each trial, in the simulator's form.
    histories: list[Floats]
    #: The 99th percentile of how late the link layer delivered a frame.
    lateness_ms: float
    #: Frames that the link layer lost through no link's fault.
    overruns: int


def measure(trials: Sequence[Trial], duration_s: float, seed: int) -> Measured:
    """Run all the trials at once, in namespaces that end with the call."""
    done = subprocess.run(
        [*isolation(), sys.executable, "-m", __package__],
        input=pickle.dumps((trials, duration_s, seed)),
        stdout=subprocess.PIPE,
        cwd=Path(__file__).parents[2],
    )
    if done.returncode:
        raise RunError("the dumbbells did not run to their end; the cause is above")
    measured: Measured = pickle.loads(done.stdout)
    return measured


def measure_here(trials: Sequence[Trial], duration_s: float, seed: int) -> Measured:
    with ExitStack() as stack:
        names = {flow.algorithm for trial in trials for flow in trial.flows}
        tables = {
            name: stack.enter_context(KernelQlcc(name))
            for name in names
            if name in REGISTRY.builtin or name.endswith(".npz")
        }
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        dumbbells = [_Dumbbell(t.link, i, folder) for i, t in enumerate(trials)]
        layer = LinkLayer([end for dumbbell in dumbbells for end in dumbbell.ends], seed)
        for index, dumbbell in enumerate(dumbbells):
            stack.callback(dumbbell.stop)
            dumbbell.wire(layer, 2 * index)
        stack.enter_context(layer)
        transfers = []
        for dumbbell, trial in zip(dumbbells, trials, strict=True):
            flows = [
                replace(flow, algorithm=tables[flow.algorithm].name)
                if flow.algorithm in tables
                else flow
                for flow in trial.flows
            ]
            transfers.append(
                Transfers(dumbbell.sender.pid, dumbbell.receiver.pid, flows, duration_s)
            )
            stack.callback(transfers[-1].close)
        # Only now, or a lost handshake would hold up the rest.
        layer.ports["loss"][::2] = [trial.link.loss for trial in trials]
        hints = sorted(
            (at, flow.algorithm, dumbbell.address)
            for dumbbell, trial in zip(dumbbells, trials, strict=True)
            for at in trial.hints_s
            for flow in trial.flows
        )

        def give_hints(now_s: float) -> None:
            while hints and hints[0][0] <= now_s:
                _, table, address = hints.pop(0)
                tables[table].hint(address)

        layer.tables.lateness[:] = 0
        layer.rewind()
        origin = time.time()
        pump_all(transfers, duration_s + _OVERRUN_S, give_hints)
        drops = layer.drops()
        return Measured(
            [transfer.history(origin, duration_s) for transfer in transfers],
            1e3 * quantile_s(layer.tables.lateness, 0.99),
            drops["overrun"] + drops["buffer"] + drops["send"],
        )


class _Dumbbell:
    """A sender, a switch if the link has a meter, the link, and a receiver."""

    def __init__(self, link: Link, number: int, folder: Path) -> None:
        self.link, name = link, f"d{number}"
        # Hints go by address, so each sender has its own.
        self.address = f"10.0.{number + 1}.1"
        self.sender, self.receiver = Node(f"{name}a"), Node(f"{name}b")
        self.switch = OwnDaemonSwitch(name, folder / name, dpid="1") if link.meter_bps else None
        near = End(self.switch.pid, "out") if self.switch else End(self.sender.pid, INTERFACE)
        self.ends = near, End(self.receiver.pid, INTERFACE)

    def wire(self, layer: LinkLayer, port: int) -> None:
        """Take two ports. Acknowledgements come back with the same delay, and never queue."""
        link = self.link
        layer.ports["rate_bps"][port] = link.rate_bps
        layer.ports["queue_packets"][port] = link.queue_packets
        layer.ports["delay_s"][port : port + 2] = link.delay_s
        if trace := link.trace:
            layer.replay(port, trace.bin_s, trace.rate_bps, trace.delay_s)
            layer.replay(port + 1, trace.bin_s, np.full_like(trace.rate_bps, 1e9), trace.delay_s)
        layer.connect(port, port + 1)
        if self.switch and link.meter_bps:
            _meter(self.switch, self.sender, link.meter_bps)
        for host, address in ((self.sender, self.address), (self.receiver, RECEIVER)):
            with inside(host.pid):
                silence()
                sysctl(_ROOMY_SOCKETS)
                ip(
                    [
                        f"address add {address}/16 dev {INTERFACE}",
                        f"link set {INTERFACE} mtu 1500 up",
                    ]
                )
                call("ethtool", "-K", INTERFACE, "tx", "off")

    def stop(self) -> None:
        if self.switch:
            self.switch.stop()


def _meter(switch: OwnDaemonSwitch, sender: Node, rate_bps: float) -> None:
    with inside(switch.pid):
        ip([f"link add in type veth peer name {INTERFACE} netns {sender.pid}"])
    for number, name in enumerate(("in", "out"), 1):
        Intf(name, switch, number, moveIntfFn=lambda *_: None, up=None)
    switch.start()
    kbps = round(rate_bps / 1e3)
    band = f"type=drop,rate={kbps},burst_size={round(kbps * METER_BURST_S)}"
    switch.dpctl("add-meter", f"meter=1,kbps,burst,band={band}")
    switch.dpctl("add-flow", "in_port=1,actions=meter:1,output:2")
    switch.dpctl("add-flow", "in_port=2,actions=output:1")
