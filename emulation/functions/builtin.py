"""The built-in functions: `builtin.py firewall PORT...` and `builtin.py monitor`.

Like a user's own, each reads Ethernet frames on standard input, each after its length in two
big-endian bytes, and writes those that may go on in the same way. It imports little, to start fast.
"""

import sys
from collections import Counter
from collections.abc import Iterator

_PROTOCOLS = {1: "icmp", 6: "tcp", 17: "udp"}


def frames() -> Iterator[bytes]:
    while length := sys.stdin.buffer.read(2):
        yield sys.stdin.buffer.read(int.from_bytes(length, "big"))


def pass_on(frame: bytes) -> None:
    sys.stdout.buffer.write(len(frame).to_bytes(2, "big") + frame)
    sys.stdout.buffer.flush()


def ports(frame: bytes) -> tuple[int, ...]:
    """Source and destination, for TCP and UDP. A later fragment has none, and is useless alone."""
    if frame[23] not in (6, 17) or int.from_bytes(frame[20:22], "big") & 0x1FFF:
        return ()
    start = 14 + 4 * (frame[14] & 15)
    return tuple(int.from_bytes(frame[at : at + 2], "big") for at in (start, start + 2))


def firewall(blocked: set[int]) -> None:
    for frame in frames():
        if blocked.isdisjoint(ports(frame)):
            pass_on(frame)


def monitor() -> None:
    """At its end, logs the packets and bytes of each protocol between each two addresses."""
    packets: Counter[tuple[bytes, bytes, int]] = Counter()
    sizes = packets.copy()
    for frame in frames():
        packets[key := (frame[26:30], frame[30:34], frame[23])] += 1
        sizes[key] += len(frame)
        pass_on(frame)
    for key, count in packets.items():
        source, destination = (".".join(map(str, address)) for address in key[:2])
        protocol = _PROTOCOLS.get(key[2], key[2])
        print(source, destination, protocol, count, "packets", sizes[key], "bytes", file=sys.stderr)


if __name__ == "__main__":
    if sys.argv[1] == "firewall":
        firewall(set(map(int, sys.argv[2:])))
    else:
        monitor()
