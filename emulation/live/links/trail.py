"""A probe's layout: its id, a count, then the nodes that it left, as little-endian 16-bit numbers.

The link layer writes the trail, so a probe's delay can be set against the path that it really took.
"""

import struct

PROBE_ID_BYTES = 6
#: Set in the id of a probe that is on its way back.
ECHO_BIT = 1 << (8 * PROBE_ID_BYTES - 1)
TRAIL_NODES = 64
PROBE_BYTES = PROBE_ID_BYTES + 2 + 2 * TRAIL_NODES


def read_trail(probe: bytes) -> list[int]:
    """The nodes passed, or none if there were too many to write down."""
    count = probe[PROBE_ID_BYTES]
    return (
        list(struct.unpack_from(f"<{count}H", probe, PROBE_ID_BYTES + 2))
        if count < TRAIL_NODES
        else []
    )
