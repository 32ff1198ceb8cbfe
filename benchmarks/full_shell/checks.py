"""Asks the switches, not the controller, whether the routes are there."""

import math
import re
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from benchmarks.full_shell.switches import DummySwitches
from controller.openflow.shapes import Table
from skyslice.addresses import host_address, host_at, host_mac, host_port, ip_of_mac
from skyslice.arrays import Bools
from skyslice.network import Network
from skyslice.paths import shortest_trees

MAX_HOPS = 200
_ENTRY = re.compile(
    r"duration=([\d.]+)s.*hard_timeout=(\d+).*priority=(\d+)"
    r".*dl_dst=([\w:]+)/.*output:(\d+)"
)


def joined_pairs(network: Network, second: int) -> Bools:
    """Which pairs of different stations the contact plan has a way for."""
    roots = network.station_nodes
    delay_s = shortest_trees(network.graph(second), roots).delay_s[:, roots]
    return np.isfinite(delay_s) & (delay_s > 0)


class Checks:
    def __init__(self, network: Network, switches: DummySwitches, now: Callable[[], float]) -> None:
        self._network = network
        self._switches = switches
        self._now = now

    def routed(self, station: int, seconds: range) -> Bools:
        """For each second and destination, whether the station already holds its rule.

        That is: the rule that will win in the middle of that second has a deadline, unlike the one
        of last resort, and leaves by a port that will then have a satellite.
        """
        network = self._network
        node, middles_s = network.roles.station_node(station), np.array(seconds) + 0.5
        has_link: dict[int, Bools] = defaultdict(lambda: np.zeros(len(seconds), bool))
        for contact in network.plan.contacts(seconds.start, seconds.stop):
            if contact.b == node:
                has_link[contact.b_port] |= (contact.up_s <= middles_s) & (
                    middles_s < contact.down_s
                )
        listed, read_s = self._switches.rules(node, Table.BASE), self._now()
        routed = np.zeros((len(seconds), len(network.stations)), bool)
        entries = sorted(_ENTRY.findall(listed), key=lambda entry: int(entry[2]))
        for age_s, timeout_s, _, address, port in entries:
            alive = middles_s < read_s - float(age_s) + int(timeout_s)
            routed[alive, host_at(ip_of_mac(address)).station] = has_link[int(port)][alive]
        # A second that began before the rules were read is not vouched for.
        routed[: max(0, math.ceil(read_s) - seconds.start)] = False
        return routed

    def walk(self, source: int, destination: int) -> bool:
        """Follow a packet by `ofproto/trace`, over the links of the moment at which it sets out."""
        network = self._network
        addresses = f"ip,nw_src={host_address(source, 0)},nw_dst={host_address(destination, 0)}"
        mac = f"dl_dst={host_mac(destination, 0)}"
        addresses += f",nw_ttl=64,{mac}"
        node, header = network.roles.station_node(source), addresses
        trace, t_s = self._switches.trace(node, f"in_port={host_port(0)},{header}"), self._now()
        peers = {}
        for each in network.plan.contacts(t_s, t_s):
            if each.up_s <= t_s < each.down_s:
                peers[each.a, each.a_port] = each.b, each.b_port
                peers[each.b, each.b_port] = each.a, each.a_port
        for _ in range(MAX_HOPS):
            ports = re.findall(r"^\s+output:(\d+)$", trace, re.MULTILINE)
            actions = trace.rpartition("Datapath actions:")[2]
            if len(ports) != 1 or "drop" in actions:
                return False
            if label := re.search(r"push_mpls\(label=(\d+)", actions):
                header = f"mpls,mpls_label={label[1]},mpls_bos=1,mpls_ttl=64,{mac}"
            elif "pop_mpls" in actions:
                header = addresses
            if (way := (node, int(ports[0]))) not in peers:
                return way == (network.roles.station_node(destination), host_port(0))
            node, port = peers[way]
            trace = self._switches.trace(node, f"in_port={port},{header}")
        return False
