"""The built-in functions: `builtin.py firewall PORT...` and `builtin.py monitor`.

Like a user's own, each reads Ethernet frames on standard input, each after its length in two
big-endian bytes, and writes those that may go on in the same way. It imports little, to start fast.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from ipaddress import ip_address
from typing import NamedTuple

_PROTOCOLS = {1: "icmp", 6: "tcp", 17: "udp", 58: "icmpv6"}
_PACKET_AT = 14
_FRAGMENT, _AUTHENTICATION = 44, 51
_EXTENSIONS = 0, 43, _FRAGMENT, _AUTHENTICATION, 60


class Header(NamedTuple):
    source: bytes
    destination: bytes
    protocol: int
    #: Empty in a later fragment, which is useless alone.
    payload: bytes


def frames() -> Iterator[bytes]:
    while length := sys.stdin.buffer.read(2):
        yield sys.stdin.buffer.read(int.from_bytes(length, "big"))


def pass_on(frame: bytes) -> None:
    sys.stdout.buffer.write(len(frame).to_bytes(2, "big") + frame)
    sys.stdout.buffer.flush()


def read_header(frame: bytes) -> Header:
    packet = frame[_PACKET_AT:]
    if packet[0] >> 4 != 6:
        is_later = int.from_bytes(packet[6:8]) & 0x1FFF
        payload = b"" if is_later else packet[4 * (packet[0] & 15) :]
        return Header(packet[12:16], packet[16:20], packet[9], payload)
    protocol, payload = packet[6], packet[40:]
    while protocol in _EXTENSIONS and len(payload) >= 8:
        size = 4 * payload[1] + 8 if protocol == _AUTHENTICATION else 8 * payload[1] + 8
        if protocol == _FRAGMENT:
            size = len(payload) if int.from_bytes(payload[2:4]) >> 3 else 8
        protocol, payload = payload[0], payload[size:]
    return Header(packet[8:24], packet[24:40], protocol, payload)


def ports(frame: bytes) -> tuple[int, ...]:
    """Source and destination, for TCP and UDP."""
    header = read_header(frame)
    if header.protocol not in (6, 17) or len(header.payload) < 4:
        return ()
    return int.from_bytes(header.payload[:2]), int.from_bytes(header.payload[2:4])


def firewall(blocked: set[int]) -> None:
    for frame in frames():
        if blocked.isdisjoint(ports(frame)):
            pass_on(frame)


def monitor() -> None:
    """At its end, logs the packets and bytes of each protocol between each two addresses."""
    packets: Counter[tuple[bytes, bytes, int]] = Counter()
    sizes = packets.copy()
    for frame in frames():
        header = read_header(frame)
        packets[key := (header.source, header.destination, header.protocol)] += 1
        sizes[key] += len(frame)
        pass_on(frame)
    for key, count in packets.items():
        source, destination = map(ip_address, key[:2])
        protocol = _PROTOCOLS.get(key[2], key[2])
        print(source, destination, protocol, count, "packets", sizes[key], "bytes", file=sys.stderr)


if __name__ == "__main__":
    if sys.argv[1] == "firewall":
        firewall(set(map(int, sys.argv[2:])))
    else:
        monitor()
