"""Reads a frame's fields and edits its labels, as Open vSwitch does."""

from numba import njit

from emulation.live.links import packets
from emulation.live.links.packets import (
    ETH_TYPE,
    ETHERNET_BYTES,
    IPV4,
    IPV4_BYTES,
    IPV6,
    IPV6_BYTES,
    LABEL_BYTES,
    MPLS,
    TCP,
    UDP,
    read,
    write,
)
from emulation.live.offload.entries import FIELDS, Field
from skyslice.addresses import IPV6_PREFIX
from skyslice.arrays import Ints

_MOST_LABELS = 3
_LEAST_TYPE, _VLANS = 0x0600, (0x8100, 0x88A8)
_SCTP = 132
#: The IPv6 headers that Open vSwitch looks behind.
_FRAGMENT, _AUTHENTICATION = 44, 51
_EXTENSIONS = 0, 43, _FRAGMENT, _AUTHENTICATION, 60
_IPV6_SOURCE, _IPV6_DESTINATION = ETHERNET_BYTES + 8, ETHERNET_BYTES + 24
_PREFIX_WORD = IPV6_PREFIX >> 96
_IPV6_NULL_LABEL = 2
_WORD = 0xFFFF_FFFF


@njit(cache=True, _nrt=False)
def read_fields(data: Ints, size: int, fields: Ints) -> bool:
    """Returns False for a frame that is malformed, has a VLAN tag, or has the most labels."""
    for field in range(FIELDS):
        fields[field] = 0
    fields[Field.ETH_TYPE.value] = kind = read(data, ETH_TYPE, 2)
    if size < ETHERNET_BYTES + IPV4_BYTES or kind < _LEAST_TYPE or kind in _VLANS:
        return False
    fields[Field.MAC_HEAD.value], fields[Field.MAC_TAIL.value] = read(data, 0, 2), read(data, 2, 4)
    if kind == IPV6:
        return _read_ipv6(data, size, fields)
    if kind != MPLS:
        return kind != IPV4 or _read_ipv4(data, size, fields)
    label_word = read(data, ETHERNET_BYTES, LABEL_BYTES)
    fields[Field.LABEL.value] = label_word >> 12
    fields[Field.IS_LAST_LABEL.value] = label_word >> 8 & 1
    return packets.network_offset(data, size) < ETHERNET_BYTES + _MOST_LABELS * LABEL_BYTES


@njit(cache=True, _nrt=False)
def _read_ipv4(data: Ints, size: int, fields: Ints) -> bool:
    start = ETHERNET_BYTES
    header_bytes, packet_bytes = 4 * (data[start] & 15), read(data, start + 2, 2)
    if data[start] >> 4 != 4 or not IPV4_BYTES <= header_bytes <= packet_bytes <= size - start:
        return False
    fields[Field.IP_PROTOCOL.value] = data[start + 9]
    fields[Field.IP_SOURCE.value] = read(data, start + 12, 4)
    fields[Field.IP_DESTINATION.value] = read(data, start + 16, 4)
    payload_bytes = packet_bytes - header_bytes
    return _is_fragment(data) or _read_ports(data, start + header_bytes, payload_bytes, fields)


@njit(cache=True, _nrt=False)
def _read_ipv6(data: Ints, size: int, fields: Ints) -> bool:
    end = ETHERNET_BYTES + IPV6_BYTES + read(data, ETHERNET_BYTES + 4, 2)
    if not packets.is_ipv6(data, ETHERNET_BYTES) or end > size:
        return False
    protocol, start, is_fragment = _behind_extensions(data)
    fields[Field.IP_PROTOCOL.value] = protocol
    _read_ipv6_address(data, _IPV6_SOURCE, fields, Field.IP_SOURCE.value)
    _read_ipv6_address(data, _IPV6_DESTINATION, fields, Field.IP_DESTINATION.value)
    return start <= end and (is_fragment or _read_ports(data, start, end - start, fields))


@njit(cache=True, _nrt=False)
def _read_ipv6_address(data: Ints, start: int, fields: Ints, field: int) -> None:
    is_foreign = read(data, start, 4) != _PREFIX_WORD or read(data, start + 4, 8) != 0
    fields[Field.FOREIGN_PREFIXES.value] |= is_foreign << field
    fields[field] = read(data, start + 12, 4)


@njit(cache=True, _nrt=False)
def _behind_extensions(data: Ints) -> tuple[int, int, bool]:
    """An IPv6 packet's protocol, where that starts, and whether it is a fragment.

    If the extension headers are cut short, it starts beyond the packet's end.
    """
    start, protocol, is_fragment = ETHERNET_BYTES + IPV6_BYTES, int(data[ETHERNET_BYTES + 6]), False
    end = start + read(data, ETHERNET_BYTES + 4, 2)
    while protocol in _EXTENSIONS:
        if start + 8 > end:
            return protocol, end + 1, is_fragment
        if protocol == _FRAGMENT:
            place, size = read(data, start + 2, 2), 8
            is_fragment |= place != 0
            if place >> 3:
                return protocol, start, True
        else:
            length = int(data[start + 1])
            size = 4 * (length + 2) if protocol == _AUTHENTICATION else 8 * (length + 1)
        protocol, start = int(data[start]), start + size
    return protocol, start, is_fragment


@njit(cache=True, _nrt=False)
def _read_ports(data: Ints, start: int, payload_bytes: int, fields: Ints) -> bool:
    protocol = fields[Field.IP_PROTOCOL.value]
    if protocol not in (TCP, UDP, _SCTP):
        return True
    fields[Field.SOURCE_PORT.value] = read(data, start, 2)
    fields[Field.DESTINATION_PORT.value] = read(data, start + 2, 2)
    return payload_bytes >= (8 if protocol == UDP else 20)


@njit(cache=True, inline="always")
def _is_fragment(data: Ints) -> bool:
    return read(data, ETHERNET_BYTES + 6, 2) & 0x3FFF != 0


@njit(cache=True, _nrt=False)
def flow_hash(data: Ints, fields: Ints) -> int:
    """Open vSwitch's `symmetric_l3l4+udp` of an IP frame: MurmurHash3, on little-endian words."""
    addresses = fields[Field.IP_SOURCE.value] ^ fields[Field.IP_DESTINATION.value]
    ports = fields[Field.SOURCE_PORT.value] ^ fields[Field.DESTINATION_PORT.value]
    protocol = fields[Field.IP_PROTOCOL.value]
    state, is_ipv6 = 0, fields[Field.ETH_TYPE.value] == IPV6
    for at in range(0, 12 * is_ipv6, 4):
        prefixes = read(data, _IPV6_SOURCE + at, 4) ^ read(data, _IPV6_DESTINATION + at, 4)
        state = _murmur_add(state, _swap_bytes(prefixes, 4))
    state = _murmur_add(_murmur_add(state, _swap_bytes(addresses, 4)), protocol)
    is_fragment = _behind_extensions(data)[2] if is_ipv6 else _is_fragment(data)
    if protocol in (TCP, UDP, _SCTP) and not is_fragment:
        state = _murmur_add(state, _swap_bytes(ports, 2))
    state = (state ^ state >> 16) * 0x85EB_CA6B & _WORD
    state = (state ^ state >> 13) * 0xC2B2_AE35 & _WORD
    return state ^ state >> 16


@njit(cache=True, inline="always")
def _swap_bytes(number: int, size: int) -> int:
    swapped = 0
    for index in range(size):
        swapped = swapped << 8 | number >> 8 * index & 255
    return swapped


@njit(cache=True, inline="always")
def _rotate(word: int, bits: int) -> int:
    return (word << bits | word >> 32 - bits) & _WORD


@njit(cache=True, _nrt=False)
def _murmur_add(state: int, word: int) -> int:
    word = _rotate(word * 0xCC9E_2D51 & _WORD, 15) * 0x1B87_3593 & _WORD
    return _rotate(state ^ word, 13) * 5 + 0xE654_6B64 & _WORD


@njit(cache=True, _nrt=False)
def push_label(data: Ints, size: int) -> None:
    """The new label copies the one under it, or else takes its class and TTL from the packet."""
    if read(data, ETH_TYPE, 2) == MPLS:
        label_word = read(data, ETHERNET_BYTES, LABEL_BYTES) & ~(1 << 8)
    else:
        is_ipv6 = packets.is_ipv6(data, ETHERNET_BYTES)
        traffic_class = read(data, ETHERNET_BYTES, 2) >> (6 if is_ipv6 else 2) & 7
        ttl = data[packets.ttl_at(data, ETHERNET_BYTES)]
        label_word = _IPV6_NULL_LABEL * is_ipv6 << 12 | traffic_class << 9 | 1 << 8
        label_word |= ttl if ttl else 64
    packet = data[ETHERNET_BYTES:]
    for index in range(size - ETHERNET_BYTES - 1, -1, -1):
        packet[index + LABEL_BYTES] = packet[index]
    write(data, ETH_TYPE, 2, MPLS)
    write(data, ETHERNET_BYTES, LABEL_BYTES, label_word)


@njit(cache=True, _nrt=False)
def pop_label(data: Ints, size: int, inner_type: int) -> None:
    packet = data[ETHERNET_BYTES:]
    for index in range(size - ETHERNET_BYTES - LABEL_BYTES):
        packet[index] = packet[index + LABEL_BYTES]
    write(data, ETH_TYPE, 2, inner_type)


@njit(cache=True, _nrt=False)
def set_label(data: Ints, label: int) -> None:
    rest = read(data, ETHERNET_BYTES, LABEL_BYTES) & 0xFFF
    write(data, ETHERNET_BYTES, LABEL_BYTES, label << 12 | rest)
