"""The peer for planned handovers: a Ryu app that keeps a path until a switch says that it broke.

It is told which ports are joined at the moment, as link discovery would, but not what is to come.
"""

import os
from itertools import pairwise, permutations
from typing import Any

import numpy as np

from controller.openflow.framework import App, events, handler, ofp, parser
from skyslice.addresses import host_address, host_port, node_of
from skyslice.clock import RunIdentity
from skyslice.network import Network
from skyslice.paths import shortest_trees
from skyslice.scenario import load_scenario


class PortStatusRouting(App):
    """For the first slice of a network with two stations."""

    OFP_VERSIONS = (ofp.OFP_VERSION,)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._network = Network(load_scenario(os.environ["SKYSLICE_SCENARIO"]))
        self._switches: dict[int, Any] = {}
        self._used: set[tuple[int, int]] = set()

    @handler.set_ev_cls(events.EventOFPStateChange, handler.MAIN_DISPATCHER)
    def _ready(self, event: Any) -> None:
        event.datapath.send_msg(parser.OFPDescStatsRequest(event.datapath))

    @handler.set_ev_cls(events.EventOFPDescStatsReply, handler.MAIN_DISPATCHER)
    def _described(self, event: Any) -> None:
        self._clock = RunIdentity.parse(event.msg.body.dp_desc.decode())
        self._switches[node_of(event.msg.datapath.id)] = event.msg.datapath
        if len(self._switches) == self._network.nodes:
            self._route()

    @handler.set_ev_cls(events.EventOFPPortStatus, handler.MAIN_DISPATCHER)
    def _port_changed(self, event: Any) -> None:
        port = node_of(event.msg.datapath.id), event.msg.desc.port_no
        if event.msg.desc.state & ofp.OFPPS_LINK_DOWN and port in self._used:
            self._route()

    def _route(self) -> None:
        network, now = self._network, max(0.0, self._clock.now())
        contacts = [c for c in network.plan.contacts(now, now) if c.up_s <= now < c.down_s]
        between = {ends: c for c in contacts for ends in permutations((c.a, c.b))}
        a, b = network.station_nodes.tolist()
        path = shortest_trees(network.graph_of(contacts, now), np.array([b])).path(0, a)
        self._used = set()
        for way, station in ((path, 1), (path[::-1], 0)):
            match = parser.OFPMatch(eth_type=0x0800, ipv4_dst=host_address(station, 0))
            ports = [*(between[hop].port(hop[0]) for hop in pairwise(way)), host_port(0)]
            for node, port in zip(way, ports, strict=False):
                self._used.add((node, port))
                output = [parser.OFPActionOutput(port)]
                steps = [parser.OFPInstructionActions(ofp.OFPIT_APPLY_ACTIONS, output)]
                switch = self._switches[node]
                switch.send_msg(parser.OFPFlowMod(switch, match=match, instructions=steps))
