"""The emulated hosts: one for each station and slice, its further terminals, and the nodes."""

import re
import unicodedata
from dataclasses import dataclass

from skyslice.addresses import terminal_address
from skyslice.geometry.nodes import Node, StationIndex
from skyslice.network import Network
from skyslice.slices import SliceIndex


@dataclass(frozen=True)
class Host:
    name: str
    station: StationIndex
    slice: SliceIndex
    address: str
    #: Its place among its station's terminals, from 0.
    terminal: int = 0


def list_hosts(network: Network) -> list[Host]:
    """Station by station, each named like `sao-paulo-video`, which is also a valid host name."""
    hosts: dict[str, Host] = {}
    for station, site in enumerate(network.stations):
        for index, settings in enumerate(network.scenario.slices):
            parts = (
                _plain(site.name, f"station{station + 1}"),
                _plain(settings.name, f"slice{index + 1}"),
            )
            name = "-".join(parts)
            while name in hosts:
                name += f"-{len(hosts) + 1}"
            address = terminal_address(station, index, 0, network.station_mask)
            hosts[name] = Host(name, station, index, address)
    return list(hosts.values())


def list_terminals(network: Network) -> list[Host]:
    """Each host's further terminals, named from `sao-paulo-video-2` on."""
    hosts = list_hosts(network)
    taken, terminals = {host.name for host in hosts}, []
    for host in hosts:
        for terminal in range(1, network.terminals[host.station]):
            name = f"{host.name}-{terminal + 1}"
            while name in taken:
                name += "t"
            taken.add(name)
            address = terminal_address(host.station, host.slice, terminal, network.station_mask)
            terminals.append(Host(name, host.station, host.slice, address, terminal))
    return terminals


def node_host_names(network: Network) -> list[str]:
    """What hosts call each node, such as `starlink-1007`."""
    taken = {each.name for each in (*list_hosts(network), *list_terminals(network))}
    names = []
    for node, full_name in enumerate(network.names):
        name = _plain(full_name, f"node{node + 1}")
        while name in taken or name.isdecimal():
            name = f"node-{name}"
        taken.add(name)
        names.append(name)
    return names


def list_computers(network: Network) -> dict[str, Node]:
    """The nodes that can run programs, by either name: the satellites, or among routers all."""
    names = node_host_names(network)
    nodes = range(network.nodes if network.scenario.control.has_routers else network.satellites)
    return {name: node for node in nodes for name in (network.names[node], names[node])}


def _plain(name: str, otherwise: str) -> str:
    ascii_name = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return "-".join(re.findall("[a-z0-9]+", ascii_name.lower()[:26])) or otherwise
