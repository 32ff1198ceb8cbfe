"""A shortest-path controller, written for Ryu, that knows nothing of Skyslice or of orbits.

    skyslice run iridium --only-app --observe-links --app examples/shortest_path_app.py

`ryu.topology` finds the links by LLDP, and hosts are found by their ARP. Nothing is flooded
between switches, so the constellation's loops do no harm.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import networkx as nx
from ryu.base.app_manager import RyuApp
from ryu.controller import ofp_event
from ryu.controller.handler import CONFIG_DISPATCHER, MAIN_DISPATCHER, set_ev_cls
from ryu.lib.packet import ether_types, ethernet
from ryu.ofproto import ofproto_v1_3 as ofp
from ryu.ofproto import ofproto_v1_3_parser as parser
from ryu.topology import event as topology

BROADCAST = "ff:ff:ff:ff:ff:ff"


class Place(NamedTuple):
    switch: int
    port: int


class ShortestPath(RyuApp):
    OFP_VERSIONS = (ofp.OFP_VERSION,)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.switches: dict[int, Any] = {}
        #: Each edge has the port by which it leaves.
        self.links = nx.DiGraph()
        self.hosts: dict[str, Place] = {}
        #: The switches on the path that each pair of MAC addresses has rules for.
        self.paths: dict[tuple[str, str], list[int]] = {}

    @set_ev_cls(ofp_event.EventOFPSwitchFeatures, CONFIG_DISPATCHER)
    def connected(self, event: Any) -> None:
        switch = self.switches[event.msg.datapath_id] = event.msg.datapath
        self.links.add_node(event.msg.datapath_id)
        ask = parser.OFPActionOutput(ofp.OFPP_CONTROLLER, ofp.OFPCML_NO_BUFFER)
        add_rule(switch, parser.OFPMatch(), ask, priority=0)

    @set_ev_cls(topology.EventLinkAdd)
    def link_added(self, event: Any) -> None:
        self.links.add_edge(event.link.src.dpid, event.link.dst.dpid, port=event.link.src.port_no)

    @set_ev_cls(topology.EventLinkDelete)
    def link_deleted(self, event: Any) -> None:
        """The pairs that used it lose their rules, so their next packets come here."""
        link = event.link.src.dpid, event.link.dst.dpid
        self.links.remove_edges_from([link])
        for pair, path in list(self.paths.items()):
            if link in pairwise(path):
                self.forget(pair)

    @set_ev_cls(ofp_event.EventOFPPacketIn, MAIN_DISPATCHER)
    def packet_in(self, event: Any) -> None:
        message = event.msg
        frame, _, _ = ethernet.ethernet.parser(message.data)
        here = Place(message.datapath.id, message.match["in_port"])
        if frame.ethertype == ether_types.ETH_TYPE_ARP:
            self.hosts.setdefault(frame.src, here)
        elif frame.ethertype != ether_types.ETH_TYPE_IP:
            return
        if frame.dst == BROADCAST:
            # A copy that comes back over a link that is not yet known goes no further.
            if here == self.hosts.get(frame.src):
                for place in self.unlinked_ports() - {here}:
                    self.deliver(place, message.data)
        elif frame.src in self.hosts and frame.dst in self.hosts:
            self.route(frame.src, frame.dst, message.data)

    def route(self, source: str, destination: str, data: bytes) -> None:
        start, end = self.hosts[source], self.hosts[destination]
        try:
            path = self.paths.get((source, destination)) or nx.shortest_path(
                self.links, start.switch, end.switch
            )
        except nx.NetworkXNoPath:
            return
        self.paths[source, destination] = path
        ports = [*(self.links.edges[link]["port"] for link in pairwise(path)), end.port]
        match = parser.OFPMatch(eth_src=source, eth_dst=destination)
        for switch, port in reversed(list(zip(path, ports, strict=True))):
            add_rule(self.switches[switch], match, parser.OFPActionOutput(port), priority=10)
        self.deliver(end, data)

    def forget(self, pair: tuple[str, str]) -> None:
        match = parser.OFPMatch(eth_src=pair[0], eth_dst=pair[1])
        anywhere = {"out_port": ofp.OFPP_ANY, "out_group": ofp.OFPG_ANY}
        for switch in map(self.switches.__getitem__, self.paths.pop(pair)):
            switch.send_msg(
                parser.OFPFlowMod(switch, command=ofp.OFPFC_DELETE, match=match, **anywhere)
            )

    def unlinked_ports(self) -> set[Place]:
        """Those that have carrier and lead to no known switch."""
        linked = {Place(switch, port) for switch, _, port in self.links.edges(data="port")}
        return {
            Place(number, port.port_no)
            for number, switch in self.switches.items()
            for port in (switch.ports or {}).values()
            if port.port_no < ofp.OFPP_MAX and not port.state & ofp.OFPPS_LINK_DOWN
        } - linked

    def deliver(self, place: Place, data: bytes) -> None:
        switch, output = self.switches[place.switch], [parser.OFPActionOutput(place.port)]
        switch.send_msg(
            parser.OFPPacketOut(switch, ofp.OFP_NO_BUFFER, ofp.OFPP_CONTROLLER, output, data)
        )


def add_rule(switch: Any, match: Any, action: Any, priority: int) -> None:
    apply = parser.OFPInstructionActions(ofp.OFPIT_APPLY_ACTIONS, [action])
    switch.send_msg(parser.OFPFlowMod(switch, match=match, instructions=[apply], priority=priority))
