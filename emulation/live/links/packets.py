"""The little that the link loop reads and writes inside a frame.

An IPv6 address is read by its last four bytes, which are its IPv4 twin.
"""

from numba import njit

from emulation.live.links.trail import ECHO_BIT, PROBE_BYTES, PROBE_ID_BYTES, TRAIL_NODES
from skyslice.addresses import PATH_PROBE_PORT, SINK_PORT, SLICE_PROBE_PORT
from skyslice.arrays import Ints

IPV4, IPV6, MPLS = 0x0800, 0x86DD, 0x8847
#: In a frame: where its type is, and where its packet starts unless it has labels.
ETH_TYPE, ETHERNET_BYTES = 12, 14
IPV4_BYTES, IPV6_BYTES, LABEL_BYTES = 20, 40, 4
LABEL_TTL = ETHERNET_BYTES + 3
TCP, UDP = 6, 17
_IP_AND_UDP = IPV4_BYTES + 8
_IPV4_CHECKSUM = 10
_LONGEST_TCP_HEADER = 60


@njit(cache=True, inline="always")
def read(data: Ints, offset: int, size: int) -> int:
    number = 0
    for index in range(offset, offset + size):
        number = number << 8 | data[index]
    return number


@njit(cache=True, inline="always")
def write(data: Ints, offset: int, size: int, number: int) -> None:
    for index in range(size):
        data[offset + index] = number >> 8 * (size - 1 - index) & 255


@njit(cache=True, inline="always")
def two_bytes(data: Ints, offset: int) -> int:
    return data[offset] * 256 + data[offset + 1]


@njit(cache=True, _nrt=False)
def network_offset(data: Ints, size: int) -> int:
    """Where the packet starts, after the Ethernet header and any MPLS labels."""
    offset = ETHERNET_BYTES
    labelled = two_bytes(data, ETH_TYPE) == MPLS
    while labelled and offset < min(size, 64):
        labelled = not data[offset + 2] & 1
        offset += LABEL_BYTES
    return offset


@njit(cache=True, _nrt=False)
def is_ipv6(data: Ints, offset: int) -> bool:
    return data[offset] >> 4 == 6


@njit(cache=True, _nrt=False)
def header_bytes(data: Ints, offset: int) -> int:
    """Of the IP header at `offset`, without options."""
    return IPV6_BYTES if is_ipv6(data, offset) else IPV4_BYTES


@njit(cache=True, _nrt=False)
def source_at(data: Ints, offset: int) -> int:
    return offset + (20 if is_ipv6(data, offset) else 12)


@njit(cache=True, _nrt=False)
def destination_at(data: Ints, offset: int) -> int:
    return offset + header_bytes(data, offset) - 4


@njit(cache=True, _nrt=False)
def protocol_at(data: Ints, offset: int) -> int:
    return offset + (6 if is_ipv6(data, offset) else 9)


@njit(cache=True, _nrt=False)
def ttl_at(data: Ints, offset: int) -> int:
    return offset + (7 if is_ipv6(data, offset) else 8)


@njit(cache=True, _nrt=False)
def is_ip(data: Ints, offset: int, size: int) -> bool:
    """With labels or without."""
    is_whole = size >= offset + header_bytes(data, offset)
    return is_whole and two_bytes(data, ETH_TYPE) in (IPV4, IPV6, MPLS)


@njit(cache=True, _nrt=False)
def is_plain_ip(data: Ints, size: int) -> bool:
    return two_bytes(data, ETH_TYPE) != MPLS and is_ip(data, ETHERNET_BYTES, size)


@njit(cache=True, _nrt=False)
def slice_byte(data: Ints, offset: int, size: int) -> int:
    """That of its destination, or for a node that of its source. 0 if it is of no slice."""
    if not is_ip(data, offset, size):
        return 0
    return data[destination_at(data, offset) + 1] or data[source_at(data, offset) + 1]


@njit(cache=True, _nrt=False)
def read_key(data: Ints, offset: int, size: int) -> int:
    """A hash by which a frame is known again after a node, of bytes that forwarding leaves."""
    key, ttl = 1, ttl_at(data, offset)
    checksum = -2 if is_ipv6(data, offset) else offset + _IPV4_CHECKSUM
    for index in range(offset, min(size, offset + header_bytes(data, offset) + 8 + PROBE_ID_BYTES)):
        if index != ttl and not checksum <= index <= checksum + 1:
            key = (key * 1_000_003 + data[index]) & 0x3FFF_FFFF_FFFF_FFFF
    return key


@njit(cache=True, _nrt=False)
def probe_port(data: Ints, offset: int, size: int) -> int:
    """The port that a probe is for, or 0 for any other frame."""
    if (
        size != offset + _IP_AND_UDP + PROBE_BYTES
        or data[offset] != 0x45
        or data[offset + 9] != UDP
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
    write(data, last, 2, node)
    write(data, last + 2, 2, next_node)
    data[header] = count + 1


@njit(cache=True, _nrt=False)
def is_tcp_data(data: Ints, size: int) -> bool:
    """Of a plain IP frame."""
    longest_ack = ETHERNET_BYTES + header_bytes(data, ETHERNET_BYTES) + _LONGEST_TCP_HEADER
    return data[protocol_at(data, ETHERNET_BYTES)] == TCP and size > longest_ack


@njit(cache=True, _nrt=False)
def is_scenario_traffic(data: Ints) -> bool:
    """Whether a plain IP frame belongs to one of the scenario's own flows."""
    start = ETHERNET_BYTES + header_bytes(data, ETHERNET_BYTES)
    ports = two_bytes(data, start), two_bytes(data, start + 2)
    return data[protocol_at(data, ETHERNET_BYTES)] in (TCP, UDP) and SINK_PORT in ports
