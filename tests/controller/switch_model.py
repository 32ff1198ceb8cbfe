"""Switches that obey the controller's real bytes, as the OpenFlow library parses them."""

import struct
from collections import deque
from dataclasses import dataclass
from ipaddress import ip_address

from os_ken.ofproto import ofproto_parser

from controller.jobs.dispatcher import Dispatcher
from controller.openflow.framework import PROTOCOL, ofp, parser
from controller.openflow.reading import READ_CONTENTS
from controller.openflow.session import Session
from skyslice.addresses import (
    FUNCTION_PORT,
    HOST_PORTS,
    IPV4_MAC,
    IPV6_MAC,
    IPV6_PREFIX,
    ONBOARD_PORT,
    host_ip,
    host_port,
    mac_of,
)
from skyslice.control.inputs import FunctionsRunning
from skyslice.geometry.earth import light_time_s


def parse(data):
    return ofproto_parser.msg(PROTOCOL, *ofproto_parser.header(data), data)


def reply(kind, body=b"", xid=0):
    return parse(struct.pack("!BBHI", ofp.OFP_VERSION, kind, 8 + len(body), xid) + body)


def number(value):
    if not isinstance(value, str):
        return value
    is_mac = len(value) == 17 and value.count(":") == 5 and "::" not in value
    return int(value.replace(":", ""), 16) if is_mac else int(ip_address(value))


def addressed(source, destination, is_ipv6):
    """A packet's fields, given its ends as IPv4 numbers."""
    if not is_ipv6:
        mac = number(mac_of(destination, IPV4_MAC))
        return {"eth_type": 0x0800, "eth_dst": mac, "ipv4_src": source, "ipv4_dst": destination}
    ends = {"ipv6_src": IPV6_PREFIX | source, "ipv6_dst": IPV6_PREFIX | destination}
    return {"eth_type": 0x86DD, "eth_dst": number(mac_of(destination, IPV6_MAC)), **ends}


@dataclass
class Flow:
    cookie: int
    expires_s: float
    match: list
    instructions: list
    data: bytes
    added_s: float
    timeout_s: int

    def statistics(self, table, priority, now):
        age = divmod(round(1e9 * (now - self.added_s)), 10**9)
        head = len(self.data), table, *age, priority, self.timeout_s, self.cookie
        return struct.pack("!HBxIIH2xH6xQ16x", *head) + self.data[48:]


class Switch:
    def __init__(self):
        self.inbox, self.flows, self.groups, self.meters = deque(), {}, {}, {}
        self.dark = set()
        self.written = 0

    def accept(self, data, due_s):
        while data:
            size = int.from_bytes(data[2:4], "big")
            self.inbox.append((due_s, data[:size]))
            data = data[size:]

    def obey(self, now):
        """Carry out the next message, and return the answers."""
        _, data = self.inbox.popleft()
        kind, xid = data[1], int.from_bytes(data[4:8], "big")
        if kind == ofp.OFPT_FLOW_MOD:
            self._flow_mod(parse(data), data, now)
        elif kind == ofp.OFPT_GROUP_MOD:
            self._group_mod(data)
        elif kind == ofp.OFPT_METER_MOD:
            command, _, meter = struct.unpack_from("!HHI", data, 8)
            assert (meter in self.meters) == (command == ofp.OFPMC_MODIFY)
            self.meters[meter] = data[10:]
        elif kind in (ofp.OFPT_BARRIER_REQUEST, ofp.OFPT_ECHO_REQUEST):
            return [reply(kind + 1, xid=xid)]
        elif kind == ofp.OFPT_MULTIPART_REQUEST:
            what = int.from_bytes(data[8:10], "big")
            entries = self._list(what, now) if not xid else []
            parts = [entries[at : at + 300] for at in range(0, len(entries) or 1, 300)]
            return [
                reply(
                    kind + 1,
                    struct.pack("!HH4x", what, part is not parts[-1]) + b"".join(part),
                    xid,
                )
                for part in parts
            ]
        return []

    def port_status(self, port):
        return reply(ofp.OFPT_PORT_STATUS, struct.pack("!B7x", ofp.OFPPR_MODIFY) + self._port(port))

    def _port(self, port):
        return struct.pack("!I32xI24x", port, ofp.OFPPS_LINK_DOWN * (port in self.dark))

    def _list(self, what, now):
        if what == ofp.OFPMP_FLOW:
            return [
                flow.statistics(table, priority, now)
                for (table, priority, _), flow in self.flows.items()
                if now < flow.expires_s
            ]
        if what == ofp.OFPMP_PORT_DESC:
            return [self._port(port) for port in self.dark]
        listed = {ofp.OFPMP_GROUP_DESC: self.groups, ofp.OFPMP_METER_CONFIG: self.meters}
        return [struct.pack("!H", 2 + len(body)) + body for body in listed.get(what, {}).values()]

    def _flow_mod(self, mod, data, now):
        self.written += 1
        if mod.command == ofp.OFPFC_DELETE:
            self.flows = {key: f for key, f in self.flows.items() if f.cookie != mod.cookie}
            return
        for step in mod.instructions:
            assert getattr(step, "meter_id", None) in (None, *self.meters)
            for action in getattr(step, "actions", ()):
                assert getattr(action, "group_id", None) in (None, *self.groups)
        match = [
            (key, *map(number, value if isinstance(value, tuple) else (value, -1)))
            for key, value in mod.match.items()
        ]
        expires_s = now + (mod.hard_timeout or float("inf")) + 0.1
        flow = Flow(mod.cookie, expires_s, match, mod.instructions, data, now, mod.hard_timeout)
        self.flows[mod.table_id, mod.priority, tuple(match)] = flow

    def _group_mod(self, data):
        self.written += 1
        command, group = struct.unpack_from("!H2xI", data, 8)
        assert (group in self.groups) == (command != ofp.OFPGC_ADD)
        if command == ofp.OFPGC_DELETE:
            del self.groups[group]
            self.flows = {k: f for k, f in self.flows.items() if data[12:16] not in f.data[-8:]}
        else:
            self.groups[group] = data[10:]

    def forward(self, packet, now):
        """The port by which a packet leaves, or None. The packet's labels change on the way."""
        table, out = 0, None
        while table is not None:
            fields = packet
            if labels := packet["labels"]:
                fields = {
                    "in_port": packet["in_port"],
                    "eth_type": 0x8847,
                    "eth_dst": packet["eth_dst"],
                }
                fields |= {"mpls_label": labels[-1], "mpls_bos": int(len(labels) == 1)}
            found = [
                (priority, flow)
                for (at, priority, match), flow in self.flows.items()
                if at == table
                and now < flow.expires_s
                and all(key in fields and fields[key] & mask == value for key, value, mask in match)
            ]
            if not found:
                return None
            table = None
            for step in max(found, key=lambda pair: pair[0])[1].instructions:
                table = getattr(step, "table_id", table)
                out = self._act(getattr(step, "actions", ()), packet) or out
        return out if out != packet["in_port"] else None

    def _act(self, actions, packet):
        for action in actions:
            match action:
                case parser.OFPActionPushMpls():
                    packet["labels"].append(0)
                case parser.OFPActionPopMpls():
                    packet["labels"].pop()
                    assert action.ethertype == (0x8847 if packet["labels"] else packet["eth_type"])
                case parser.OFPActionSetField(key="eth_dst"):
                    packet["eth_dst"] = number(action.value)
                case parser.OFPActionSetField():
                    packet["labels"][-1] = action.value
                case parser.NXActionRegLoad():
                    packet["in_port"] = 0
                case parser.OFPActionOutput():
                    return action.port
                case parser.OFPActionGroup():
                    body = self.groups[action.group_id]
                    group = parser.OFPGroupDescStats.parser(
                        struct.pack("!H", len(body) + 2) + body, 0
                    )
                    live = [each for each in group.buckets if each.watch_port not in self.dark]
                    return self._act(live[0].actions, packet) if live else None
        return None


class Model:
    """The real core and session, with switches that lag by random amounts."""

    def __init__(self, network, random, most_lag_s=0.2, now=-2.0):
        self.network, self.random, self.most_lag_s = network, random, most_lag_s
        self.switches = [Switch() for _ in range(network.nodes)]
        self.now, self.cut, self.peers, self.session = now, set(), {}, None
        #: Switches whose control channels pass nothing, and those of them hung up on.
        self.deaf, self._hung_up = set(), set()
        self.flying, self.landed, self._sent = [], [], 0
        self._move()
        self.start_controller()

    def start_controller(self):
        self.session = Session(self.network, Dispatcher(self.network), self.now)
        for node in range(self.network.nodes):
            self._connect(node)

    def _connect(self, node):
        self.switches[node].inbox.clear()
        self.switches[node].accept(READ_CONTENTS, self.now)
        self.session.connected(node, self.now)

    def run(self, seconds, each_step=lambda: None):
        end_s = self.now + seconds
        while self.now < end_s:
            self.now += 0.05
            self._move()
            if session := self.session:
                session.decide(self.now)
                for node in session.install(self.now):
                    session.disconnected(node)
                    self._hung_up.add(node)
                for node in self._hung_up - self.deaf:
                    self._hung_up.remove(node)
                    self._connect(node)
                if session.desired:
                    session.tell(FunctionsRunning(tuple(session.desired.instances)))
                for node, data in session.outgoing():
                    lag_s = self.random.uniform(0, self.most_lag_s)
                    self.switches[node].accept(data, self.now + lag_s)
            for node, switch in enumerate(self.switches):
                while node not in self.deaf and switch.inbox and switch.inbox[0][0] <= self.now:
                    self._tell(node, switch.obey(self.now))
            each_step()
            self.flying = [packet for packet in self.flying if self._fly(packet)]

    def open_computer(self, satellite):
        self._tell(satellite, [self.switches[satellite].port_status(ONBOARD_PORT)])

    def send(self, source, destination, index, to_slice=None, from_slice=None, **fields):
        """Every other packet is of IPv6."""
        self._sent += 1
        ends = (
            host_ip(source, index if from_slice is None else from_slice),
            host_ip(destination, index if to_slice is None else to_slice),
        )
        packet = addressed(*fields.pop("ends", ends), is_ipv6=self._sent % 2) | {
            "in_port": host_port(index),
            "reg0": self.random.randrange(32),
            "labels": [],
            "node": self.network.satellites + source,
            "t_s": self.now,
            "sent": (self.now, source, destination, index),
            "trail": [],
            "functions": [],
        }
        self.flying.append(packet | fields)

    def _tell(self, node, messages):
        for message in messages if self.session and node not in self.deaf else ():
            self.session.receive(node, message, self.now)

    def _move(self):
        t_s = max(0, self.now)
        self.peers = {}
        for c in self.network.plan.contacts(t_s, t_s):
            if c.up_s <= t_s < c.down_s and not {(c.a,), (c.b,), (c.a, c.b)} & self.cut:
                self.peers |= {(c.a, c.a_port): (c.b, c.b_port), (c.b, c.b_port): (c.a, c.a_port)}
        for node, switch in enumerate(self.switches):
            dark = {
                port for port in self.network.plan.ports[node] if (node, port) not in self.peers
            }
            changed, switch.dark = dark ^ switch.dark, dark
            self._tell(node, [switch.port_status(port) for port in changed])
        self.positions = self.network.sky.positions(t_s)

    def _fly(self, packet):
        """Move a packet up to the present. Returns whether it is still on its way."""
        while packet["t_s"] <= self.now:
            node = packet["node"]
            packet["trail"].append(node)
            assert len(packet["trail"]) < 64, f"a loop: {packet}"
            port = self.switches[node].forward(packet, self.now)
            if port == FUNCTION_PORT:
                packet["functions"].append(packet["labels"][-1] & 15)
                packet["in_port"] = port
            elif (node, port) in self.peers:
                packet["node"], packet["in_port"] = self.peers[node, port]
                packet["t_s"] += light_time_s(self.positions, node, packet["node"])
            else:
                at_host = port is not None and port >= HOST_PORTS
                assert not at_host or packet["eth_dst"] >> 32 == 0x0200
                packet["host"] = (
                    (node - self.network.satellites, port - HOST_PORTS) if at_host else None
                )
                if port == ONBOARD_PORT:
                    packet["host"] = node
                self.landed.append(packet)
                return False
        return True
