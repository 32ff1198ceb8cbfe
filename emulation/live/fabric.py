"""The Mininet network: a switch for each node, and a host for each station and slice."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from mininet.link import Intf
from mininet.net import Mininet

from emulation.live.links.layer import End, LinkLayer
from emulation.live.namespaces import call, inside, ip, silence, sysctl
from emulation.live.switches import Switches
from skyslice import addresses
from skyslice.arrays import Ints
from skyslice.geometry.nodes import Port, Role
from skyslice.hosts import Host, list_hosts
from skyslice.network import Network

#: Enough for 2 Gbit/s on a path of a quarter of a second.
_TCP_BUFFERS = "4096 131072 134217728"
_HOST_MTU = 1500


class Fabric:
    """Build it in a private network namespace, which becomes the link layer's.

    `congestion` maps the names in the scenario to the kernel's.
    """

    def __init__(self, network: Network, folder: Path, congestion: Mapping[str, str]) -> None:
        self.network = network
        self.hosts = list_hosts(network)
        _publish_names(self.hosts, folder / "hosts")
        Mininet.inited = True  # Else it would raise the whole machine's limits.
        self.net = Mininet(controller=None, build=False)
        self.switches = Switches(network, self.net, folder)
        #: The link layer's port for each of the switches'.
        self.ports: dict[Port, int] = {}
        ends: list[End] = []
        for node, ports in enumerate(network.plan.ports):
            for port in ports:
                self.ports[Port(node, port)] = len(ends)
                ends.append(self._switch_end(node, port, is_antenna=network.roles.is_station(node)))
        first_cable = len(ends)
        for host in self.hosts:
            ends += self._add_host(host)
        #: The link layer's port for the far end of each satellite's function port.
        self._function_ports: dict[int, int] = {}
        for node in network.roles.nodes(Role.SATELLITE) if network.chained_pairs else ():
            self._function_ports[node] = len(ends)
            ends.append(End(os.getpid(), f"function{node}", node, is_deferred=True))
            ends.append(self._switch_end(node, addresses.FUNCTION_PORT))
        self.layer = LinkLayer(ends, network.scenario.seed, classes=_queue_classes(network))
        for port in range(first_cable, len(ends), 2):
            self.layer.lay_cable(port, port + 1)
        for host in self.hosts:
            self._configure_host(host, congestion)
        self.net.built = True

    def pid(self, host: Host) -> int:
        return self.net[host.name].pid

    def make_function_interface(self, satellite: int) -> str:
        """The far end of a satellite's function port, in the link layer's own namespace."""
        port = self._function_ports[satellite]
        self.layer.plug([port])
        ip([f"link set {self.layer.ends[port].interface} up"])
        return self.layer.ends[port].interface

    def _switch_end(self, node: int, port: int, is_antenna: bool = False) -> End:
        switch = self.switches[node]
        name = f"{switch.name}-eth{port}"
        Intf(name, node=switch, port=port, up=None, moveIntfFn=lambda *_: None)
        return End(
            switch.pid,
            name,
            node,
            forwards=True,
            is_antenna=is_antenna,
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
        own_end = End(node.pid, interface.name, station)
        return own_end, self._switch_end(station, addresses.host_port(host.slice))

    def _configure_host(self, host: Host, congestion: Mapping[str, str]) -> None:
        bits, mac = addresses.SLICE_PREFIX_BITS, addresses.host_mac(host.station, host.slice)
        commands = [
            "link set lo up",
            f"link set eth0 address {mac} mtu {_HOST_MTU} up",
            f"address add {host.address}/{bits} dev eth0 noprefixroute",
        ]
        route = f"route add {addresses.slice_subnet(host.slice)} dev eth0"
        if name := self.network.scenario.slices[host.slice].congestion:
            route += f" congctl {congestion[name]}"
        # Nothing is flooded, so hosts are told their neighbours.
        neighbours = [
            f"neighbour add {other.address} dev eth0 nud permanent "
            f"lladdr {addresses.host_mac(other.station, other.slice)}"
            for other in self.hosts[host.slice :: len(self.network.scenario.slices)]
            if other is not host
        ]
        with inside(self.pid(host)):
            ip([*commands, route, *neighbours])
            tune_host()


def tune_host() -> None:
    """In this thread's namespace."""
    # Links and switches copy frames as they are, so they need their checksums and their size.
    call("ethtool", "-K", "eth0", "tx", "off")
    buffers = dict.fromkeys(("ipv4.tcp_rmem", "ipv4.tcp_wmem"), _TCP_BUFFERS)
    sysctl(buffers | {"ipv4.tcp_no_metrics_save": 1})


def _publish_names(hosts: list[Host], path: Path) -> None:
    """Let hosts find each other by name. The mount is private to the run."""
    path.write_text("127.0.0.1 localhost\n" + "".join(f"{h.address} {h.name}\n" for h in hosts))
    call("mount", "--bind", str(path), "/etc/hosts")


def _queue_classes(network: Network) -> Ints:
    """The queue for each value of the byte that names a destination's slice."""
    ranks = network.scenario.queue_ranks
    classes = np.full(256, max(ranks))
    classes[[addresses.slice_byte(index) for index in range(len(ranks))]] = ranks
    return classes
