"""The little that the link loop reads and writes inside a frame."""

from numba import njit

from emulation.live.links.trail import ECHO_BIT, PROBE_BYTES, PROBE_ID_BYTES
from skyslice.addresses import PATH_PROBE_PORT, SLICE_PROBE_PORT
from skyslice.arrays import Ints

ETHERNET_BYTES, _IP_AND_UDP = 14, 28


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
    if size != offset + _IP_AND_UDP + PROBE_BYTES or data[offset] != 0x45 or data[offset + 9] != 17:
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
def sign_probe(data: Ints, offset: int, size: int, node: int) -> None:
    """Add a node to a probe's trail, so that its delay can be set against its path's geometry."""
    count = offset + _IP_AND_UDP + PROBE_ID_BYTES
    place = count + 2 + 2 * data[count]
    if place < size:
        data[place], data[place + 1] = node & 255, node >> 8
        data[count] += 1
