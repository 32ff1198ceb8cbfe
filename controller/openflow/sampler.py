"""Asks the switches for their counters when they are due, and takes the answers."""

from collections.abc import Callable, Container
from typing import Any

from controller.openflow.counters import PAIRS_XID, READ_PAIRS, READ_PORTS, Counters
from controller.openflow.framework import ofp
from controller.openflow.meters import StationMeters
from skyslice.control.desired import DesiredState
from skyslice.control.metering import SAMPLES
from skyslice.geometry.nodes import Node, Role
from skyslice.network import Network


class Sampler:
    """A standby has one too, and keeps it when it takes over, so that no window is missed."""

    def __init__(self, network: Network, now: float) -> None:
        self._roles = network.roles
        self.counters = Counters(network, now)
        slices = len(network.scenario.slices)
        self.meters = {node: StationMeters(slices) for node in network.roles.cell_nodes}

    def ask(
        self,
        now: float,
        connected: Container[Node],
        desired: DesiredState | None,
        out: Callable[[Node], list[bytes]],
    ) -> None:
        """`out` gives the list of messages that are to go to a switch."""
        counters = self.counters
        if (sample := counters.sample_due(now)) is None:
            return
        if sample % SAMPLES == 0:
            if counters.reads_ports:
                in_use = desired.nodes_in_use(now) if desired else set()
                for node in counters.switches_to_read(in_use):
                    if node in connected:
                        out(node).append(READ_PORTS)
            for node in self._roles.nodes(Role.STATION) if counters.reads_pairs else ():
                if node in connected:
                    out(node).append(READ_PAIRS)
        for node, meters in self.meters.items():
            meters.read(sample, out(node))

    def take(self, node: Node, reply: Any) -> bool:
        """Returns whether a multipart reply was one of counters."""
        station, meters = self._roles.station_at(node), self.meters.get(node)
        if reply.xid == PAIRS_XID:
            self.counters.add_pairs(station, reply.body)
        elif reply.xid:
            return False  # Another app in this process asked.
        elif reply.type == ofp.OFPMP_METER:
            if meters and (sample := meters.take(reply.body)):
                self.counters.add_sample(station, sample)
        elif reply.type == ofp.OFPMP_QUEUE:
            if meters:
                meters.take_queues(reply.body)
        elif reply.type == ofp.OFPMP_PORT_STATS:
            self.counters.add_ports(node, reply.body)
        else:
            return False
        return True
