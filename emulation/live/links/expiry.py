"""Answers a labelled packet whose TTL has run out, as `traceroute` needs. OpenFlow cannot.

A satellite has no route of its own to the sender, so its ICMP message retraces the packet's path.
It crosses each link as any frame does, and skips the switches until the sender's own.
"""

from numba import njit

from emulation.live.links import packets
from emulation.live.links.packets import ETH_TYPE, ETHERNET_BYTES, IPV4, IPV6, MPLS, read, write
from emulation.live.links.tables import Tables
from skyslice.addresses import IPV6_PREFIX, NODE_BITS, STATION_MASK
from skyslice.arrays import Ints

#: Only the way of a packet that was sent with this TTL or less is remembered. Hosts send 255.
MOST_TRACED_TTL = 64
_QUOTED_BYTES, _ICMP_BYTES = 128, 8
_ICMP, _ICMPV6 = 1, 58
_TIME_EXCEEDED, _TIME_EXCEEDED_V6 = 11, 3
_MAC_HEAD = 0x0200
_PREFIX_HEAD = IPV6_PREFIX >> 112


@njit(cache=True, _nrt=False, forceinline=True)
def turns_back(tables: Tables, slot: int) -> bool:
    """A frame has reached a switch. If it is, or becomes, such a message, it gets its next port."""
    frame, data = tables.frames[slot], tables.data[slot]
    node = tables.ports[frame.peer].node
    if not tables.ports[frame.peer].answers_expiry:
        return False
    step = tables.steps[(frame.key + node) % len(tables.steps)]
    if not frame.is_retracing:
        offset = packets.network_offset(data, frame.size)
        if data[packets.ttl_at(data, offset)] > MOST_TRACED_TTL:
            return False
        # A packet that comes here twice is answered by the way that it came first.
        if step.key != frame.key:
            step.key, step.port = frame.key, frame.peer
        own_ip = NODE_BITS | node + 1
        if not _has_expired(data, offset, frame.size, own_ip):
            return False
        mask = tables.radio_settings[0].station_mask
        frame.size = _make_time_exceeded(data, offset, frame.size, own_ip, mask)
        frame.is_retracing = True
    if step.key != frame.key:
        return False
    step.key, frame.early_port, frame.port = 0, -1, step.port
    return True


@njit(cache=True, _nrt=False)
def _has_expired(data: Ints, offset: int, size: int, own_ip: int) -> bool:
    return (
        packets.two_bytes(data, ETH_TYPE) == MPLS
        and data[packets.LABEL_TTL] <= 1
        and packets.is_ip(data, offset, size)
        and read(data, packets.destination_at(data, offset), 4) != own_ip
    )


@njit(cache=True, _nrt=False)
def _make_time_exceeded(data: Ints, offset: int, size: int, own_ip: int, station_mask: int) -> int:
    """In the frame's place. Returns its size."""
    is_ipv6, sender = packets.is_ipv6(data, offset), read(data, packets.source_at(data, offset), 4)
    icmp = ETHERNET_BYTES + packets.header_bytes(data, offset)
    quote, quoted = icmp + _ICMP_BYTES, min(size - offset, _QUOTED_BYTES)
    if quote > offset:
        for index in range(quoted - 1, -1, -1):
            data[quote + index] = data[offset + index]
    else:
        for index in range(quoted):
            data[quote + index] = data[offset + index]
    for index in range(quote):
        data[index] = 0
    end, start = quote + quoted, ETHERNET_BYTES

    is_terminal = sender >> 16 != NODE_BITS >> 16
    host = sender & ~(STATION_MASK ^ station_mask) if is_terminal else sender
    write(data, 0, 6, _MAC_HEAD << 32 | host)
    write(data, 6, 6, _MAC_HEAD << 32 | own_ip)
    write(data, ETH_TYPE, 2, IPV6 if is_ipv6 else IPV4)
    data[start] = 0x60 if is_ipv6 else 0x45
    source, destination = packets.source_at(data, start), packets.destination_at(data, start)
    write(data, source, 4, own_ip)
    write(data, destination, 4, sender)
    data[packets.ttl_at(data, start)] = 255
    data[packets.protocol_at(data, start)] = _ICMPV6 if is_ipv6 else _ICMP
    data[icmp] = _TIME_EXCEEDED_V6 if is_ipv6 else _TIME_EXCEEDED
    if is_ipv6:
        write(data, start + 4, 2, end - icmp)
        write(data, source - 12, 2, _PREFIX_HEAD)
        write(data, destination - 12, 2, _PREFIX_HEAD)
        # Its checksum also covers both addresses, the length and the protocol.
        write(data, icmp + 2, 2, _checksum(data, source - 12, end, end - icmp + _ICMPV6))
    else:
        write(data, start + 2, 2, end - start)
        write(data, start + 10, 2, _checksum(data, start, icmp, 0))
        write(data, icmp + 2, 2, _checksum(data, icmp, end, 0))
    return end


@njit(cache=True, _nrt=False)
def _checksum(data: Ints, start: int, end: int, total: int) -> int:
    """RFC 1071."""
    for index in range(start, end):
        total += data[index] * (1 if (index - start) % 2 else 256)
    while total >> 16:
        total = (total & 0xFFFF) + (total >> 16)
    return total ^ 0xFFFF
