"""The Mininet network: a switch for each node, and a host for each station and slice."""

import os
import threading
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from mininet.link import Intf
from mininet.net import Mininet
from mininet.node import Node as Namespace

from emulation.live.host_setup import configure_host, publish_names
from emulation.live.links.layer import End, LinkLayer
from emulation.live.links.tables import RadioLayout
from emulation.live.namespaces import inside, ip, silence
from emulation.live.switches import Switches
from skyslice import addresses
from skyslice.errors import InputError, suggest
from skyslice.geometry.nodes import Port
from skyslice.hosts import Host, list_hosts, list_terminals
from skyslice.network import Network
from skyslice.slices import Direction, flat_index

#: How many terminals, besides the hosts, may have run a program.
MOST_OPEN_TERMINALS = 250


class Fabric:
    """Build it in a private network namespace, which becomes the link layer's.

    `congestion` maps the names in the scenario to the kernel's. With `arp`, hosts are not told
    each other's MAC addresses.
    """

    def __init__(
        self, network: Network, folder: Path, congestion: Mapping[str, str], arp: bool
    ) -> None:
        self.network = network
        self.hosts = list_hosts(network)
        self.terminals = list_terminals(network)
        publish_names([*self.hosts, *self.terminals], folder / "hosts")
        self._congestion = congestion
        self._named = {each.name: each for each in (*self.hosts, *self.terminals)}
        self._open_terminals: dict[str, Namespace] = {}
        self._opening = threading.Lock()
        Mininet.inited = True  # Else it would raise the whole machine's limits.
        self.net = Mininet(controller=None, build=False)
        self.switches = Switches(network, self.net, folder)
        #: The link layer's port for each of the switches'.
        self.ports: dict[Port, int] = {}
        ends: list[End] = []
        for node, ports in enumerate(network.plan.ports):
            for port in ports:
                self.ports[Port(node, port)] = len(ends)
                ends.append(self._link_end(node, port))
        spare = range(len(ends), len(ends) + min(len(self.terminals), MOST_OPEN_TERMINALS))
        self._spare_ports = iter(spare)
        ends += [End(0, "", is_deferred=True) for _ in spare]
        first_cable = len(ends)
        self._host_ports: dict[tuple[int, int], int] = {}
        for host in self.hosts:
            self._host_ports[host.station, host.slice] = len(ends)
            ends += self._add_host(host)
        #: The link layer's port for the far end of each satellite's function port.
        self._function_ports: dict[int, int] = {}
        for node in range(network.roles.transit) if network.chained_pairs else ():
            self._function_ports[node] = len(ends)
            ends.append(End(os.getpid(), f"function{node}", node, is_deferred=True))
            ends.append(self._switch_end(node, addresses.FUNCTION_PORT))
        scenario = network.scenario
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

    def open(self, name: str) -> int:
        """The process of a host or a terminal. A terminal gets one when it is first asked for."""
        if (found := self._named.get(name)) is None:
            raise InputError(f"no host {name!r}; {suggest(name, self._named)}")
        if not found.terminal:
            return self.pid(found)
        with self._opening:
            if name not in self._open_terminals:
                self._open_terminals[name] = self._add_terminal(found)
            return self._open_terminals[name].pid

    def set_queue_ranks(self, ranks: list[int]) -> None:
        """Give each slice its queue on every link. Frames of no slice come last."""
        if len(ranks) != len(self.network.scenario.slices) or not set(ranks) <= {
            *range(len(ranks))
        }:
            raise InputError(f"{ranks!s:.100} is not a queue for each slice")
        classes = np.full(256, max(ranks))
        classes[[addresses.slice_byte(index) for index in range(len(ranks))]] = ranks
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
        end, roles = self._switch_end(node, port), self.network.roles
        if roles.is_transit(node):
            return end
        radio = self._radio(roles.station_at(node), Direction.DOWNLINK, 0)
        return replace(end, is_antenna=True, radio=radio)

    def _switch_end(self, node: int, port: int) -> End:
        switch = self.switches[node]
        name = f"{switch.name}-eth{port}"
        Intf(name, node=switch, port=port, up=None, moveIntfFn=lambda *_: None)
        return End(
            switch.pid,
            name,
            node,
            forwards=True,
            number=port,
            is_deferred=node in self.switches.without_interfaces,
        )

    def _add_host(self, host: Host) -> tuple[End, End]:
        """Returns the ends of its cable, which the link layer carries so that it knows the time."""
        node, station = self.net.addHost(host.name), self.network.roles.station_node(host.station)
        with inside(node.pid):
            silence()
        interface = Intf("eth0", node=node, port=0, up=None, moveIntfFn=lambda *_: None)
        interface.ip, interface.prefixLen = host.address, addresses.SLICE_PREFIX_BITS
        uplink, downlink = (self._radio(host.station, way, host.slice) for way in Direction)
        switch_end = self._switch_end(station, addresses.host_port(host.slice))
        own_end = End(node.pid, interface.name, station, host_radio=downlink)
        return own_end, replace(switch_end, radio=uplink)

    def _add_terminal(self, terminal: Host) -> Namespace:
        if (port := next(self._spare_ports, None)) is None:
            raise InputError(
                f"{terminal.name}: {MOST_OPEN_TERMINALS} terminals have run programs already, "
                "which is the most; use one of those"
            )
        node = Namespace(terminal.name)
        with inside(node.pid):
            silence()
        host = self._host_ports[terminal.station, terminal.slice]
        self.layer.tap_cable(host, terminal.terminal, port, End(node.pid, "eth0"))
        configure_host(self.network, node.pid, [terminal], self._congestion)
        return node
