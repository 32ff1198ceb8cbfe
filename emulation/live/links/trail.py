"""A probe's layout: its id, a count, then the nodes that it has reached, 16 bits each.

The link layer writes the trail, so a probe's delay can be set against the path that it really took.
"""

import struct

PROBE_ID_BYTES = 6
#: Set in the id of a probe that is on its way back.
ECHO_BIT = 1 << (8 * PROBE_ID_BYTES - 1)
TRAIL_NODES = 64
PROBE_BYTES = PROBE_ID_BYTES + 2 + 2 * TRAIL_NODES


def read_trail(probe: bytes) -> list[int]:
    """The nodes reached. Empty if they were too many, or it got to one other than by a link."""
    count = probe[PROBE_ID_BYTES]
    return (
        list(struct.unpack_from(f"!{count}H", probe, PROBE_ID_BYTES + 2))
        if count < TRAIL_NODES
        else []
    )
