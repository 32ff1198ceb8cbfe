"""Starts, kills and revives a network's switches, and keeps the fast path's agent in step."""

import math
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from mininet.link import Intf
from mininet.net import Mininet
from mininet.node import Node as Namespace

from emulation.live.links.layer import End, LinkLayer
from emulation.live.namespaces import inside, silence
from emulation.live.offload.agent import Agent
from emulation.live.offload.grants import StationRadio
from emulation.live.ovs import OpenVSwitch
from emulation.live.switch import OwnDaemonSwitch, SharedDaemonSwitch
from emulation.radio import owed_bps
from skyslice import addresses
from skyslice.errors import RunError
from skyslice.geometry.nodes import Node
from skyslice.network import Network

#: A daemon's work for each message grows with its bridges, and each daemon takes time and memory.
#: So n satellites share this many times √n daemons.
_DAEMONS_PER_ROOT = 0.6


class Switches:
    """A shared switch has dummy ports until a frame needs Open vSwitch, and then it gets veths."""

    def __init__(self, network: Network, net: Mininet, folder: Path) -> None:
        self._network, self._names = network, network.names
        self._has_fast_path = has_fast_path = network.scenario.has_fast_path
        shared = range(network.roles.transit if has_fast_path else 0)
        count = math.ceil(_DAEMONS_PER_ROOT * math.sqrt(len(shared)))
        self._namespaces = [Namespace(f"ovs{number}") for number in range(count)]
        daemons = [OpenVSwitch(folder / each.name, each.pid) for each in self._namespaces]
        for each in self._namespaces:
            with inside(each.pid):
                silence()
        self._switches: list[OwnDaemonSwitch | SharedDaemonSwitch] = []
        #: The nodes that each daemon holds.
        self.daemons: dict[OpenVSwitch, list[Node]] = defaultdict(list)
        for node in range(network.nodes):
            if node in shared:
                kind = {"cls": SharedDaemonSwitch, "daemon": daemons[node % count]}
            else:
                is_station = network.roles.is_station(node)
                kind = {
                    "cls": OwnDaemonSwitch,
                    "has_agent": has_fast_path or network.roles.is_cell(node),
                    "expires_promptly": is_station,
                }
            name, dpid = addresses.switch_name(node), f"{addresses.datapath_id(node):x}"
            self._switches.append(net.addSwitch(name, dpid=dpid, folder=folder / name, **kind))
            self.daemons[self._switches[node].daemon].append(node)
        #: The nodes whose ports are dummies.
        self.without_interfaces = set(shared)
        self._dummy_locks = {daemon: threading.Lock() for daemon in daemons}
        self._carrier_thread = ThreadPoolExecutor(1)

    def pid(self, node: Node) -> int:
        return self._switches[node].pid

    def end(self, node: Node, port: int) -> End:
        """Give a switch a port, and say what the link layer is to make for it."""
        switch = self._switches[node]
        name = f"{switch.name}-eth{port}"
        Intf(name, node=switch, port=port, up=None, moveIntfFn=lambda *_: None)
        is_dummy = node in self.without_interfaces
        return End(switch.pid, name, node, forwards=True, number=port, is_deferred=is_dummy)

    def add_onboard_port(self, node: Node, layer_port: int) -> None:
        """While the switch runs. It gets veths, as a program may send what only it can read."""
        self.agent.use_interfaces(node)
        switch, end = self._switches[node], self.end(node, addresses.ONBOARD_PORT)
        self._layer.assign(layer_port, replace(end, answers_expiry=True))
        self._layer.plug([layer_port])
        switch.bring_interfaces_up()
        switch.daemon.add_port(switch.name, addresses.ONBOARD_PORT, end.interface)

    def start(self, layer: LinkLayer, on_fallback: Callable[[Node, str], None]) -> None:
        """`on_fallback` is told each switch that the fast path can no longer follow, and why."""
        self._layer = layer
        with ThreadPoolExecutor(2 * (os.cpu_count() or 1)) as pool:
            list(pool.map(self._start_daemon, self.daemons))
        layer.report_carriers(self._set_dummy_carriers)
        self._carrier_thread.submit(lambda: None).result()
        owed = owed_bps(self._network.scenario)
        radios = {
            node: StationRadio(layer.tables, station, owed)
            for station, node in enumerate(self._network.roles.cell_nodes)
        }
        dummies = frozenset(self.without_interfaces)
        self.agent = Agent(
            layer, dummies, self._give_interfaces, on_fallback, radios, self._has_fast_path
        )
        for node in range(len(self._switches)):
            self._serve(node)

    def describe(self, text: str) -> None:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda daemon: daemon.describe(text), self.daemons))

    def crash(self, node: Node) -> None:
        self.agent.withdraw(node)
        self._switches[node].crash()

    def revive(self, node: Node) -> None:
        self._switches[node].revive()
        self._serve(node)

    def check(self) -> None:
        """Raises if a switch has failed, as nothing measured from then on can be trusted."""
        for daemon, nodes in self.daemons.items():
            if daemon.has_died():
                raise RunError(
                    f"the switch of {self._names[nodes[0]]} died; the machine may be out of memory"
                )
        self.agent.check()

    def _start_daemon(self, daemon: OpenVSwitch) -> None:
        switches = [self._switches[node] for node in self.daemons[daemon]]
        if isinstance(switches[0], OwnDaemonSwitch):
            switches[0].start()
        else:
            daemon.start([each.bridge(has_interfaces=False) for each in switches])
            daemon.yield_to_traffic()

    def _serve(self, node: Node) -> None:
        switch = self._switches[node]
        self.agent.serve(node, switch.management_socket, switch.daemon.socket_of(switch.name))

    def _give_interfaces(self, node: Node) -> None:
        switch = self._switches[node]
        with self._dummy_locks[switch.daemon]:
            self.without_interfaces.remove(node)
            self._layer.plug(list(self._layer.switch_ports[node].values()))
            switch.bring_interfaces_up()
            switch.daemon.use_interfaces([interface.name for interface in switch.ports])

    def _set_dummy_carriers(self, carriers: Mapping[int, bool]) -> None:
        """Returns at once, as the links must not wait for a daemon."""
        by_daemon: dict[OpenVSwitch, dict[int, bool]] = defaultdict(dict)
        for port, has_carrier in carriers.items():
            if (end := self._layer.ends[port]).forwards:
                by_daemon[self._switches[end.node].daemon][port] = has_carrier
        for daemon, changes in by_daemon.items():
            self._carrier_thread.submit(self._tell_daemon, daemon, changes)

    def _tell_daemon(self, daemon: OpenVSwitch, carriers: Mapping[int, bool]) -> None:
        ends = self._layer.ends
        with self._dummy_locks[daemon]:
            daemon.set_dummy_carriers(
                {
                    ends[port].interface: has_carrier
                    for port, has_carrier in carriers.items()
                    if ends[port].node in self.without_interfaces
                }
            )
