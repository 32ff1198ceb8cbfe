"""A reactive shortest-path controller, written for Ryu.

    skyslice run iridium --only-app --app examples/reactive_app.py

A packet without a rule comes to the controller, which finds the least-delay path in the contact
plan, and installs rules that expire when the first of that path's links is due to end. It
answers hosts' ARP itself.
"""

import math
import os
from itertools import pairwise
from typing import Any

import numpy as np
from ryu.base.app_manager import RyuApp
from ryu.controller import ofp_event
from ryu.controller.handler import CONFIG_DISPATCHER, MAIN_DISPATCHER, set_ev_cls
from ryu.lib.packet import arp, ethernet, ipv4, packet
from ryu.ofproto import ofproto_v1_3 as ofp
from ryu.ofproto import ofproto_v1_3_parser as parser

from skyslice.addresses import host_port, mac_of, node_of
from skyslice.clock import RunIdentity
from skyslice.hosts import list_hosts, list_terminals
from skyslice.network import Network
from skyslice.paths import shortest_trees
from skyslice.scenario import load_scenario

LONGEST_RULE_S = 30


class Reactive(RyuApp):
    OFP_VERSIONS = (ofp.OFP_VERSION,)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.network = Network(load_scenario(os.environ.get("SKYSLICE_SCENARIO") or "default"))
        hosts = list_hosts(self.network) + list_terminals(self.network)
        self.hosts = {host.address: host for host in hosts}
        self.switches: dict[int, Any] = {}
        self.clock: RunIdentity | None = None

    @set_ev_cls(ofp_event.EventOFPSwitchFeatures, CONFIG_DISPATCHER)
    def connected(self, event: Any) -> None:
        switch = self.switches[node_of(event.msg.datapath_id)] = event.msg.datapath
        ask = parser.OFPActionOutput(ofp.OFPP_CONTROLLER, ofp.OFPCML_NO_BUFFER)
        add_rule(switch, parser.OFPMatch(), ask, priority=0)
        switch.send_msg(parser.OFPDescStatsRequest(switch))

    @set_ev_cls(ofp_event.EventOFPDescStatsReply, [CONFIG_DISPATCHER, MAIN_DISPATCHER])
    def described(self, event: Any) -> None:
        self.clock = RunIdentity.parse(event.msg.body.dp_desc.decode())

    @set_ev_cls(ofp_event.EventOFPPacketIn, MAIN_DISPATCHER)
    def packet_in(self, event: Any) -> None:
        message, network = event.msg, self.network
        frame = packet.Packet(message.data)
        if (question := frame.get_protocol(arp.arp)) and question.dst_ip in self.hosts:
            back = parser.OFPActionOutput(message.match["in_port"])
            send(message.datapath, back, answer(question))
        header = frame.get_protocol(ipv4.ipv4)
        if not self.clock or not header or header.dst not in self.hosts:
            return
        host, now = self.hosts[header.dst], max(0.0, self.clock.now())
        contacts = network.plan.routable(now, now)
        root = np.array([network.roles.station_node(host.station)])
        trees = shortest_trees(network.graph_of(contacts, now), root)
        path = trees.path(0, node_of(message.datapath.id))
        if not path or not self.switches.keys() >= set(path):
            return
        between = {frozenset((each.a, each.b)): each for each in contacts}
        links = [between[frozenset(pair)] for pair in pairwise(path)]
        ports = [link.port(node) for link, node in zip(links, path, strict=False)]
        outputs = [parser.OFPActionOutput(port) for port in (*ports, host_port(host.slice))]
        # Timeouts are whole seconds. A link keeps its carrier for a second after its end.
        timeout_s = max(1, math.floor(min([LONGEST_RULE_S, *(c.end_s - now for c in links)])))
        match = parser.OFPMatch(eth_type=0x0800, ipv4_src=header.src, ipv4_dst=header.dst)
        for node, output in reversed(list(zip(path, outputs, strict=True))):
            add_rule(self.switches[node], match, output, priority=10, hard_timeout=timeout_s)
        send(message.datapath, outputs[0], message.data)


def answer(question: Any) -> bytes:
    mac = mac_of(question.dst_ip)
    reply = arp.arp_ip(arp.ARP_REPLY, mac, question.dst_ip, question.src_mac, question.src_ip)
    frame = ethernet.ethernet(question.src_mac, mac, ethertype=0x0806) / reply
    frame.serialize()
    return frame.data


def send(switch: Any, output: Any, data: bytes) -> None:
    switch.send_msg(
        parser.OFPPacketOut(switch, ofp.OFP_NO_BUFFER, ofp.OFPP_CONTROLLER, [output], data)
    )


def add_rule(switch: Any, match: Any, action: Any, **options: int) -> None:
    apply = parser.OFPInstructionActions(ofp.OFPIT_APPLY_ACTIONS, [action])
    switch.send_msg(parser.OFPFlowMod(switch, match=match, instructions=[apply], **options))
