"""The little that the link loop reads and writes inside a frame."""

from numba import njit

from emulation.live.links.trail import ECHO_BIT, PROBE_BYTES, PROBE_ID_BYTES, TRAIL_NODES
from skyslice.addresses import PATH_PROBE_PORT, SINK_PORT, SLICE_PROBE_PORT
from skyslice.arrays import Ints

ETHERNET_BYTES, _IP_AND_UDP = 14, 28
#: Where an unlabelled frame has the last two bytes of its IPv4 source and destination.
SOURCE_END, DESTINATION_END = ETHERNET_BYTES + 14, ETHERNET_BYTES + 18
_PROTOCOL, _TCP, _UDP = ETHERNET_BYTES + 9, 6, 17
#: No TCP segment without data is longer.
_LONGEST_ACK_BYTES = ETHERNET_BYTES + 20 + 60


@njit(cache=True, _nrt=False)
def network_offset(data: Ints, size: int) -> int:
    """Where the packet starts, after the Ethernet header and any MPLS labels."""
    offset = ETHERNET_BYTES
    labelled = data[12] == 0x88 and data[13] == 0x47
    while labelled and offset < min(size, 64):
        labelled = not data[offset + 2] & 1
        offset += 4
    return offset


@njit(cache=True, _nrt=False)
def read_key(data: Ints, offset: int, size: int) -> int:
    """A hash by which a frame is known again after a switch, whatever became of its labels.

    It covers the source address, which a chain's function changes: time spent there is real.
    """
    key = 0
    for index in range(6, 12):
        key = key * 256 + data[index]
    for index in range(offset, min(size, offset + _IP_AND_UDP + PROBE_ID_BYTES)):
        key = (key * 1_000_003 + data[index]) & 0x3FFF_FFFF_FFFF_FFFF
    return key


@njit(cache=True, _nrt=False)
def probe_port(data: Ints, offset: int, size: int) -> int:
    """The port that a probe is for, or 0 for any other frame."""
    if (
        size != offset + _IP_AND_UDP + PROBE_BYTES
        or data[offset] != 0x45
        or data[offset + 9] != _UDP
    ):
        return 0
    port = data[offset + 22] * 256 + data[offset + 23]
    return port if port in (PATH_PROBE_PORT, SLICE_PROBE_PORT) else 0


@njit(cache=True, _nrt=False)
def probe_number(data: Ints, offset: int) -> int:
    """The same for a probe and its echo."""
    number = 0
    for index in range(PROBE_ID_BYTES):
        number = number * 256 + data[offset + _IP_AND_UDP + index]
    return number % ECHO_BIT


@njit(cache=True, _nrt=False)
def sign_probe(data: Ints, offset: int, node: int, next_node: int) -> None:
    """Add a link to a probe's trail, so that its delay can be set against its path's geometry."""
    header = offset + _IP_AND_UDP + PROBE_ID_BYTES
    count = max(data[header], 1)
    if count >= TRAIL_NODES:
        return
    last = header + 2 * count
    if data[header] and two_bytes(data, last) != node:
        data[header] = TRAIL_NODES
        return
    data[last], data[last + 1] = node >> 8, node & 255
    data[last + 2], data[last + 3] = next_node >> 8, next_node & 255
    data[header] = count + 1


@njit(cache=True, inline="always")
def two_bytes(data: Ints, offset: int) -> int:
    return data[offset] * 256 + data[offset + 1]


@njit(cache=True, inline="always")
def is_plain_ipv4(data: Ints, size: int) -> bool:
    return size >= ETHERNET_BYTES + 20 and two_bytes(data, 12) == 0x0800


@njit(cache=True, inline="always")
def is_tcp_data(data: Ints, size: int) -> bool:
    return data[_PROTOCOL] == _TCP and size > _LONGEST_ACK_BYTES


@njit(cache=True, inline="always")
def is_scenario_traffic(data: Ints) -> bool:
    """Whether a plain IPv4 frame belongs to one of the scenario's own flows."""
    ports = two_bytes(data, ETHERNET_BYTES + 20), two_bytes(data, ETHERNET_BYTES + 22)
    return data[_PROTOCOL] in (_TCP, _UDP) and SINK_PORT in ports
