"""Makes a dummy port look to a controller like the veth that may later take its place.

A dummy loses its carrier only by being switched off, and its replacement is a new port.
"""

import struct
from collections.abc import Container

from emulation.live.openflow import Kind

_ADDED, _DELETED, _MODIFIED = 0, 1, 2
_PORT_DESCRIPTIONS = 13
_FIRST_PORT, _PORT_BYTES = 16, 64
#: The byte of a port's description that holds the bit for "switched off".
_CONFIG, _PORT_DOWN = 35, 1


def disguise_ports(message: bytearray, ports: Container[int], may_be_off: bool) -> None:
    """Change an OpenFlow 1.3 message in place, or empty it if it should not be sent."""
    is_status = message[1] == Kind.PORT_STATUS
    is_list = message[1] == Kind.MULTIPART_REPLY and message[9] == _PORT_DESCRIPTIONS
    if not (is_status or is_list):
        return
    for start in range(_FIRST_PORT, len(message), _PORT_BYTES):
        if struct.unpack_from("!I", message, start)[0] not in ports:
            continue
        if not may_be_off:
            message[start + _CONFIG] &= ~_PORT_DOWN
        if is_status and message[8] == _ADDED:
            message[8] = _MODIFIED
        elif is_status and message[8] == _DELETED:
            message.clear()
