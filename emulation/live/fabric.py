"""The Mininet network: a switch or router for each node, and a host for each station and slice."""

import os
import threading
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from mininet.link import Intf
from mininet.net import Mininet
from mininet.node import Node as Namespace

from emulation.live.computers import Computers
from emulation.live.host_setup import configure_computer, configure_host, prepare_namespace
from emulation.live.links.layer import End, LinkLayer
from emulation.live.links.tables import RadioLayout
from emulation.live.names import publish_names
from emulation.live.namespaces import ip
from emulation.live.routers.routers import Routers
from emulation.live.switches import Switches
from skyslice import addresses
from skyslice.errors import InputError, suggest
from skyslice.geometry.nodes import Node, Port
from skyslice.hosts import Host, list_computers, list_hosts, list_terminals
from skyslice.network import Network
from skyslice.slices import Direction, flat_index

#: How many terminals, besides the hosts, may have run a program, and how many switches' computers.
MOST_OPEN_TERMINALS, MOST_COMPUTERS = 250, 64


class Fabric:
    """Build it in a private network namespace, which becomes the link layer's.

    `congestion` maps the names in the scenario to the kernel's. With `arp`, hosts are not told
    each other's MAC addresses.
    """

    def __init__(
        self, network: Network, folder: Path, congestion: Mapping[str, str], arp: bool
    ) -> None:
        self.network, scenario = network, network.scenario
        self.hosts = list_hosts(network)
        self.terminals = list_terminals(network)
        publish_names(network, [*self.hosts, *self.terminals], folder)
        self._congestion, self._has_arp = congestion, arp
        self._named = {each.name: each for each in (*self.hosts, *self.terminals)}
        self._computer_nodes = list_computers(network)
        self._open_terminals: dict[str, Namespace] = {}
        self._opening = threading.Lock()
        Mininet.inited = True  # Else it would raise the whole machine's limits.
        self.net = Mininet(controller=None, build=False)
        self._has_routers = scenario.control.has_routers
        kind = Routers if self._has_routers else Switches
        self.nodes: Routers | Switches = kind(network, self.net, folder)
        self._computers = Computers(network, self._add_computer)
        #: The link layer's port for each of the nodes'.
        self.ports: dict[Port, int] = {}
        ends: list[End] = []
        for node, ports in enumerate(network.plan.ports):
            for port in ports:
                self.ports[Port(node, port)] = len(ends)
                ends.append(self._link_end(node, port))
        self._terminal_ports = iter(_spare(ends, min(len(self.terminals), MOST_OPEN_TERMINALS)))
        self._computer_ports = iter(_spare(ends, 2 * MOST_COMPUTERS)[::2])
        first_cable = len(ends)
        self._host_ports: dict[tuple[int, int], int] = {}
        for host in self.hosts:
            self._host_ports[host.station, host.slice] = len(ends)
            ends += self._add_host(host)
        #: The link layer's port for the far end of each satellite's function port.
        self._function_ports: dict[int, int] = {}
        has_chains = network.chained_pairs and not self._has_routers
        for node in range(network.roles.transit) if has_chains else ():
            self._function_ports[node] = len(ends)
            ends.append(End(os.getpid(), f"function{node}", node, is_deferred=True))
            ends.append(self.nodes.end(node, addresses.FUNCTION_PORT))
        radios = RadioLayout(
            terminals=network.terminals.tolist(),
            slices=len(scenario.slices),
            station_mask=network.station_mask,
            buffer_s=scenario.radio.buffer_ms / 1000,
        )
        self.layer = LinkLayer(ends, scenario.seed, radios=radios)
        self.set_queue_ranks(scenario.queue_ranks)
        for port in range(first_cable, len(ends), 2):
            self.layer.lay_cable(port, port + 1)
        held = {(host.station, host.slice): [host] for host in self.hosts}
        for each in self.terminals:
            held[each.station, each.slice].append(each)
        for terminals in held.values():
            configure_host(network, self.pid(terminals[0]), terminals, congestion, arp)
        self.net.built = True

    def pid(self, host: Host) -> int:
        return self.net[host.name].pid

    def open(self, name: str, awaits_routes: bool = False) -> int:
        """The process of a host, a terminal or a node. Those get one when first asked for."""
        if (found := self._named.get(name)) is None:
            if name not in self._computer_nodes:
                known = *self._named, *self._computer_nodes
                raise InputError(f"no host {name!r}; {suggest(name, known)}")
            return self._computers.open(self._computer_nodes[name], awaits_routes)
        if not found.terminal:
            return self.pid(found)
        with self._opening:
            if name not in self._open_terminals:
                self._open_terminals[name] = self._add_terminal(found)
            return self._open_terminals[name].pid

    def crash(self, satellite: Node) -> None:
        """It stops forwarding, and its programs are killed."""
        self.nodes.crash(satellite)
        self._computers.crash(satellite)

    def revive(self, satellite: Node) -> None:
        self.nodes.revive(satellite)
        self._computers.revive(satellite)

    def set_queue_ranks(self, ranks: list[int]) -> None:
        """Give each slice its queue on every link. Frames of no slice, such as OSPF's, go first."""
        if len(ranks) != len(self.network.scenario.slices) or not set(ranks) <= {
            *range(len(ranks))
        }:
            raise InputError(f"{ranks!s:.100} is not a queue for each slice")
        classes = np.full(256, 1 + max(ranks))
        classes[0] = 0
        classes[[addresses.slice_byte(index) for index in range(len(ranks))]] = np.add(ranks, 1)
        self.layer.tables.classes[:] = classes

    def make_function_interface(self, satellite: int) -> str:
        """The far end of a satellite's function port, in the link layer's own namespace."""
        port = self._function_ports[satellite]
        self.layer.plug([port])
        ip([f"link set {self.layer.ends[port].interface} up"])
        return self.layer.ends[port].interface

    def _radio(self, station: int, direction: Direction, index: int) -> int:
        return flat_index(station, direction, index, len(self.network.scenario.slices))

    def _link_end(self, node: int, port: int) -> End:
        end, roles = self.nodes.end(node, port), self.network.roles
        if self._has_routers:
            return end
        if roles.is_transit(node):
            return replace(end, answers_expiry=True)
        radio = self._radio(roles.station_at(node), Direction.DOWNLINK, 0)
        return replace(end, answers_expiry=True, is_antenna=True, radio=radio)

    def _add_host(self, host: Host) -> tuple[End, End]:
        """Returns the ends of its cable, which the link layer carries so that it knows the time."""
        node, station = self.net.addHost(host.name), self.network.roles.station_node(host.station)
        prepare_namespace(node.pid)
        interface = Intf("eth0", node=node, port=0, up=None, moveIntfFn=lambda *_: None)
        interface.ip, interface.prefixLen = host.address, addresses.SLICE_PREFIX_BITS
        uplink, downlink = (self._radio(host.station, way, host.slice) for way in Direction)
        far_end = self.nodes.end(station, addresses.host_port(host.slice))
        own_end = End(node.pid, interface.name, station, host_radio=downlink)
        return own_end, far_end if self._has_routers else replace(far_end, radio=uplink)

    def _add_terminal(self, terminal: Host) -> Namespace:
        if (port := next(self._terminal_ports, None)) is None:
            raise InputError(
                f"{terminal.name}: {MOST_OPEN_TERMINALS} terminals have run programs already, "
                "which is the most; use one of those"
            )
        node = Namespace(terminal.name)
        prepare_namespace(node.pid)
        host = self._host_ports[terminal.station, terminal.slice]
        self.layer.tap_cable(host, terminal.terminal, port, End(node.pid, "eth0"))
        configure_host(self.network, node.pid, [terminal], self._congestion, arp=False)
        return node

    def _add_computer(self, node: Node) -> int:
        """A router is one already. A switch gets one on a new port, which its controller sees."""
        if isinstance(self.nodes, Routers):
            return self.nodes.pid(node)
        name = self.network.names[node]
        if (port := next(self._computer_ports, None)) is None:
            raise InputError(
                f"{name}: {MOST_COMPUTERS} satellites have run programs already, which is the "
                "most; use one of those"
            )
        computer = self.net.addHost(f"computer{addresses.datapath_id(node)}")
        prepare_namespace(computer.pid)
        self.layer.assign(port, End(computer.pid, "eth0", node))
        self.layer.plug([port])
        self.layer.lay_cable(port, port + 1)
        configure_computer(self.network, computer.pid, node, self._has_arp)
        self.nodes.add_onboard_port(node, port + 1)
        return computer.pid


def _spare(ends: list[End], count: int) -> range:
    """Add ports that have no use yet."""
    ends += [End(0, "", is_deferred=True)] * count
    return range(len(ends) - count, len(ends))
