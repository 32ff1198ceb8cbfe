"""Reads a frame's fields and edits its labels, as Open vSwitch does."""

from numba import njit

from emulation.live.links.packets import ETHERNET_BYTES, network_offset
from emulation.live.offload.entries import FIELDS, IPV4, MPLS, Field
from skyslice.arrays import Ints

LABEL_BYTES = 4
_MOST_LABELS = 3
_ETH_TYPE, _IP_BYTES = 12, 20
_LEAST_TYPE, _VLANS = 0x0600, (0x8100, 0x88A8)
_TCP, _UDP, _SCTP = 6, 17, 132
_WORD = 0xFFFF_FFFF


@njit(cache=True, inline="always")
def _read(data: Ints, offset: int, size: int) -> int:
    number = 0
    for index in range(offset, offset + size):
        number = number << 8 | data[index]
    return number


@njit(cache=True, inline="always")
def _write(data: Ints, offset: int, size: int, number: int) -> None:
    for index in range(size):
        data[offset + index] = number >> 8 * (size - 1 - index) & 255


@njit(cache=True, _nrt=False)
def read_fields(data: Ints, size: int, fields: Ints) -> bool:
    """Returns False for a frame that is malformed, has a VLAN tag, or has the most labels."""
    for field in range(FIELDS):
        fields[field] = 0
    fields[Field.ETH_TYPE.value] = kind = _read(data, _ETH_TYPE, 2)
    if size < ETHERNET_BYTES + _IP_BYTES or kind < _LEAST_TYPE or kind in _VLANS:
        return False
    if kind != MPLS:
        return kind != IPV4 or _read_ipv4(data, size, fields)
    label_word = _read(data, ETHERNET_BYTES, LABEL_BYTES)
    fields[Field.LABEL.value] = label_word >> 12
    fields[Field.IS_LAST_LABEL.value] = label_word >> 8 & 1
    return network_offset(data, size) < ETHERNET_BYTES + _MOST_LABELS * LABEL_BYTES


@njit(cache=True, _nrt=False)
def _read_ipv4(data: Ints, size: int, fields: Ints) -> bool:
    start = ETHERNET_BYTES
    header_bytes, packet_bytes = 4 * (data[start] & 15), _read(data, start + 2, 2)
    if data[start] >> 4 != 4 or not _IP_BYTES <= header_bytes <= packet_bytes <= size - start:
        return False
    fields[Field.IP_PROTOCOL.value] = protocol = data[start + 9]
    fields[Field.IP_SOURCE.value] = _read(data, start + 12, 4)
    fields[Field.IP_DESTINATION.value] = _read(data, start + 16, 4)
    if protocol not in (_TCP, _UDP, _SCTP) or _is_fragment(data):
        return True
    fields[Field.SOURCE_PORT.value] = _read(data, start + header_bytes, 2)
    fields[Field.DESTINATION_PORT.value] = _read(data, start + header_bytes + 2, 2)
    return packet_bytes - header_bytes >= (8 if protocol == _UDP else 20)


@njit(cache=True, inline="always")
def _is_fragment(data: Ints) -> bool:
    return _read(data, ETHERNET_BYTES + 6, 2) & 0x3FFF != 0


@njit(cache=True, _nrt=False)
def flow_hash(data: Ints, fields: Ints) -> int:
    """Open vSwitch's `symmetric_l3l4+udp` of an IPv4 frame: MurmurHash3, on little-endian words."""
    addresses = fields[Field.IP_SOURCE.value] ^ fields[Field.IP_DESTINATION.value]
    ports = fields[Field.SOURCE_PORT.value] ^ fields[Field.DESTINATION_PORT.value]
    protocol = fields[Field.IP_PROTOCOL.value]
    state = _murmur_add(_murmur_add(0, _swap_bytes(addresses, 4)), protocol)
    if protocol in (_TCP, _UDP, _SCTP) and not _is_fragment(data):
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
    if _read(data, _ETH_TYPE, 2) == MPLS:
        label_word = _read(data, ETHERNET_BYTES, LABEL_BYTES) & ~(1 << 8)
    else:
        traffic_class, ttl = data[ETHERNET_BYTES + 1] >> 2 & 7, data[ETHERNET_BYTES + 8]
        label_word = traffic_class << 9 | 1 << 8 | (ttl if ttl else 64)
    packet = data[ETHERNET_BYTES:]
    for index in range(size - ETHERNET_BYTES - 1, -1, -1):
        packet[index + LABEL_BYTES] = packet[index]
    _write(data, _ETH_TYPE, 2, MPLS)
    _write(data, ETHERNET_BYTES, LABEL_BYTES, label_word)


@njit(cache=True, _nrt=False)
def pop_label(data: Ints, size: int, inner_type: int) -> None:
    packet = data[ETHERNET_BYTES:]
    for index in range(size - ETHERNET_BYTES - LABEL_BYTES):
        packet[index] = packet[index + LABEL_BYTES]
    _write(data, _ETH_TYPE, 2, inner_type)


@njit(cache=True, _nrt=False)
def set_label(data: Ints, label: int) -> None:
    rest = _read(data, ETHERNET_BYTES, LABEL_BYTES) & 0xFFF
    _write(data, ETHERNET_BYTES, LABEL_BYTES, label << 12 | rest)
