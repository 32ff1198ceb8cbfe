"""How switches, ports and hosts are addressed. Slices and stations count from 0.

A host's IPv4 address is 10, its slice in one byte, and its station in two, each counted from 1.
A station's further terminals count up in the bits of those two that no station needs: with up to
255 stations, an address is 10.slice.terminal.station. Routers need prefixes, so among them it is
10.slice.station.terminal. A node has 10.0 and its datapath id. Each IPv4 address has a twin in
IPv6: `IPV6_PREFIX`, and then its own four bytes.
"""

from collections.abc import Sequence
from functools import cache
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

from skyslice.errors import InputError
from skyslice.geometry.nodes import Node, StationIndex
from skyslice.slices import SliceIndex

#: A station's host for slice k is on switch port `HOST_PORTS + k`.
HOST_PORTS = 100
#: The switch port behind which a satellite's chain functions run.
FUNCTION_PORT = 1000
#: The switch port of a satellite's own computer, once it has run a program.
ONBOARD_PORT = 1001
#: A chain's route takes this many labels in a row: one for each stretch between functions.
LABELS_PER_CHAIN = 16

#: UDP ports of the emulator's probes. Path probes skip the meters; slice probes do not.
PATH_PROBE_PORT = 28790
SLICE_PROBE_PORT = 28791
#: The UDP and TCP port on which every host takes the scenario's own traffic.
SINK_PORT = 28792

SLICE_PREFIX_BITS = 16
#: The bits of an address that name its slice, and its station if none has terminals.
SLICE_MASK, STATION_MASK = 0xFFFF_0000, 0x0000_FFFF
#: Those that name its station among few stations with terminals, and among many.
FEW_STATIONS_MASK, _MANY_STATIONS_MASK = 0xFF, 0x3FF
#: Those that name it among routers. Its terminals count from 1, up to its router's own address.
ROUTED_STATION_MASK, ROUTER_END = 0xFF00, 254
#: Under `STATION_MASK`, a made-up neighbour that stands for many. The link layer finds the one.
ANY_NEIGHBOUR = 0xFFFE
#: What all nodes' addresses have under `SLICE_MASK`.
NODE_BITS = 10 << 24
IPV6_PREFIX, IPV6_PREFIX_BITS = int(IPv6Address("fd5c::")), 96
#: The first two bytes of a frame's destination. A label hides which family its packet is of.
IPV4_MAC, IPV6_MAC = "02:00", "02:06"


class HostPlace(NamedTuple):
    station: StationIndex
    slice: SliceIndex


def datapath_id(node: Node) -> int:
    return node + 1


def node_of(datapath: int) -> Node:
    return datapath - 1


def switch_name(node: Node) -> str:
    return f"s{datapath_id(node)}"


def host_port(slice_index: SliceIndex) -> int:
    return HOST_PORTS + slice_index


def slice_byte(slice_index: SliceIndex) -> int:
    return slice_index + 1


def slice_of_byte(byte: int) -> SliceIndex:
    return byte - 1


def slice_bits(slice_index: SliceIndex) -> int:
    """What all of a slice's addresses have under `SLICE_MASK`."""
    return NODE_BITS | slice_byte(slice_index) << 16


def node_ip(node: Node) -> int:
    return NODE_BITS | datapath_id(node)


def node_address(node: Node) -> str:
    return dotted(node_ip(node))


def dotted(number: int) -> str:
    return str(IPv4Address(int(number)))


def in_ipv6(address: str) -> str:
    """The twin of an IPv4 address, or of a prefix such as 10.1.0.0/16."""
    address, _, bits = address.partition("/")
    twin = str(IPv6Address(IPV6_PREFIX | int(IPv4Address(address))))
    return f"{twin}/{IPV6_PREFIX_BITS + int(bits)}" if bits else twin


def station_mask(terminals: Sequence[int], has_routers: bool = False) -> int:
    """The bits of an address that name its station, given how many terminals each station has."""
    if has_routers:
        if max(len(terminals), *terminals) >= ROUTER_END:
            raise InputError(
                f"control.protocol: routers have addresses for {ROUTER_END - 1} stations, with as "
                "many terminals each; use fewer"
            )
        return ROUTED_STATION_MASK
    if max(terminals) == 1:
        return STATION_MASK
    mask = FEW_STATIONS_MASK if len(terminals) <= FEW_STATIONS_MASK else _MANY_STATIONS_MASK
    if max(terminals) > (most := STATION_MASK // (mask + 1)):
        raise InputError(
            f"ground: with over {FEW_STATIONS_MASK} stations, each has addresses for {most} "
            "terminals; lower terminals"
        )
    return mask


def station_bits(station: StationIndex) -> int:
    """What all of a station's addresses have under `STATION_MASK`."""
    return station + 1


def host_ip(station: StationIndex, slice_index: SliceIndex) -> int:
    """A host's address as a number."""
    return slice_bits(slice_index) | station_bits(station)


@cache
def host_address(station: StationIndex, slice_index: SliceIndex) -> str:
    return dotted(host_ip(station, slice_index))


def terminal_address(
    station: StationIndex, slice_index: SliceIndex, terminal: int, station_mask: int
) -> str:
    """Terminal 0 is the station's host."""
    if station_mask == ROUTED_STATION_MASK:
        return routed_address(station, slice_index, terminal + 1)
    return dotted(host_ip(station, slice_index) + terminal * (station_mask + 1))


def routed_address(station: StationIndex, slice_index: SliceIndex, end: int) -> str:
    """Among routers, the address with this last byte in a host's subnet."""
    return dotted(slice_bits(slice_index) | station_bits(station) << 8 | end)


def host_at(address: str | int) -> HostPlace:
    """The inverse of `host_address`, and of `host_ip`."""
    number = int(IPv4Address(address))
    return HostPlace(station=(number & STATION_MASK) - 1, slice=slice_of_byte(number >> 16 & 0xFF))


def slice_subnet(slice_index: SliceIndex, prefix_bits: int = SLICE_PREFIX_BITS) -> str:
    return f"{dotted(slice_bits(slice_index))}/{prefix_bits}"


def mac_of(address: str | int, family: str = IPV4_MAC) -> str:
    """02:00, then the address."""
    return f"{family}:{IPv4Address(address).packed.hex(':')}"


def ip_of_mac(mac: str) -> int:
    """The inverse of `mac_of`."""
    return int(mac.replace(":", "")[4:], 16)


def host_mac(station: StationIndex, slice_index: SliceIndex) -> str:
    """Its terminals have the same."""
    return mac_of(host_address(station, slice_index))


def function_label(first_label: int, position: int) -> int:
    """The label of a packet that is sent into a chain's function, which is counted from 0."""
    return first_label + position + 1


def function_position(label: int) -> int:
    """The inverse of `function_label`."""
    return label % LABELS_PER_CHAIN - 1
