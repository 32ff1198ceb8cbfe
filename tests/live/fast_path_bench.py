"""Two bridges of a real Open vSwitch: one behind the fast path, and one as the reference."""

import re
import socket
import struct
from types import SimpleNamespace

import numpy as np

from emulation.live.links import events, physics
from emulation.live.links.loop import take_changes
from emulation.live.links.tables import make_tables
from emulation.live.offload.agent import Agent
from emulation.live.offload.entries import make_datapath
from emulation.live.offload.forwarding import next_to_send
from emulation.live.ovs import Bridge, OpenVSwitch, ofctl

PORTS = 1, 2, 3, 4
#: Both clocks stand still, so that the meters never refill.
NOW_NS = 10**9
_PCAP_HEADER, _PCAP_RECORD = 24, 16


class Pair:
    """The link layer's port n − 1 is the switch's port n, and is linked to its port n + 3."""

    def __init__(self, folder):
        self.ovs = OpenVSwitch(folder)
        self._folder, self._read = folder, {}
        names = "fast", "reference"
        self.ovs.start(
            [
                Bridge(name, 1 + index, {port: f"{name}{port}" for port in PORTS}, False)
                for index, name in enumerate(names)
            ]
        )
        for name in (f"{bridge}{port}" for bridge in names for port in PORTS):
            options = ["map", [["tx_pcap", str(folder / f"{name}.pcap")]]]
            where = [["name", "==", name]]
            update = {"op": "update", "table": "Interface", "where": where}
            self.ovs.transact([update | {"row": {"options": options}}])
        self.ovs.describe("set")  # Waits until the daemon has caught up with its database.
        self.ovs.control("time/stop", [])

        self.tables = make_tables(8, 2, 64, np.zeros(256, np.int64), np.zeros((1, 2)))
        ports = self.tables.ports
        ports["peer"], ports["rate_bps"] = [4, 5, 6, 7, 0, 1, 2, 3], np.inf
        ports["node"][4:], ports["forwards"][:4], ports["number"][:4] = 1, True, PORTS
        self.datapath = make_datapath(2, 8, 4096)
        changes, self._changes = socket.socketpair(type=socket.SOCK_SEQPACKET)
        layer = SimpleNamespace(
            datapath=self.datapath,
            changes=changes,
            switch_ports={0: {port: port - 1 for port in PORTS}},
            set_offload=lambda _, offload: ports["offload"][:4].fill(offload),
        )
        self.fallbacks = []
        self.agent = Agent(layer, (), None, lambda _, reason: self.fallbacks.append(reason), {})
        self.sockets = folder / "agent", self.ovs.socket_of("reference")
        self.agent.serve(0, self.sockets[0], self.ovs.socket_of("fast"))

    def close(self):
        self.agent.withdraw(0)
        self.ovs.stop()

    def tell(self, command, *arguments, script=""):
        for each in self.sockets:
            ofctl(each, command, *arguments, script=script)
        self.catch_up()

    def catch_up(self):
        while self._is_waiting():
            take_changes(self.datapath, self._changes.fileno())
        self.ovs.control("revalidator/purge", [])

    def ask(self, command, *arguments):
        """What each bridge answers, without what differs by its name or its age."""
        self.ovs.control("revalidator/purge", [])
        answers = (ofctl(each, command, *arguments) for each in self.sockets)
        return [re.sub(r"duration[=:][\d.]+s|xid=\w+|fast|reference", "", each) for each in answers]

    def set_carriers(self, down):
        for port in PORTS:
            peers = (-1, -1) if port in down else (port + 3, port - 1)
            self.tables.ports["peer"][[port - 1, port + 3]] = peers
        names = {
            f"{name}{port}": port not in down for name in ("fast", "reference") for port in PORTS
        }
        self.ovs.set_dummy_carriers(names)
        self._settle()

    def send(self, port, frame):
        """What comes out of each bridge, as lists of (port, frame)."""
        tables, offloaded = self.tables, []
        tables.loop["free"] -= 1
        slot = tables.free[tables.loop["free"][0]]
        tables.data[slot, : len(frame)] = np.frombuffer(frame, np.uint8)
        tables.frames["size"][slot], tables.frames["port"][slot] = len(frame), port + 3
        physics.arrive(tables, slot, NOW_NS)
        while (slot := next_to_send(tables, self.datapath, 2 * NOW_NS)) >= 0:
            data = bytes(tables.data[slot, : tables.frames["size"][slot]])
            if (peer := tables.frames["peer"][slot]) < len(PORTS):
                self.ovs.control("netdev-dummy/receive", [f"fast{peer + 1}", data.hex()])
            else:
                offloaded.append((peer - 3, data))
            events.release(tables, slot)
        self.ovs.control("netdev-dummy/receive", [f"reference{port}", frame.hex()])
        self._settle()
        # A cached flow that sets a label also stamps its first frame's class and TTL on the rest.
        self.ovs.control("revalidator/purge", [])
        return offloaded + self._sent("fast"), self._sent("reference")

    def _settle(self):
        """The daemon answers once in each turn of its loop, in which it does all else too."""
        for _ in range(3):
            self.ovs.control("version", [])

    def _is_waiting(self):
        try:
            return self._changes.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except BlockingIOError:
            return False

    def _sent(self, bridge):
        """A dummy port, unlike a veth, sends without carrier. Those frames are left out."""
        frames = []
        for port in PORTS:
            data = (path := self._folder / f"{bridge}{port}.pcap").read_bytes()
            offset, self._read[path] = (
                self._read.get(path, _PCAP_HEADER),
                max(len(data), _PCAP_HEADER),
            )
            while offset < len(data):
                (size,) = struct.unpack_from("I", data, offset + 8)
                offset += _PCAP_RECORD + size
                if self.tables.ports["peer"][port - 1] >= 0:
                    frames.append((port, data[offset - size : offset]))
        return frames
