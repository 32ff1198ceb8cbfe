"""The framing of OpenFlow, for those that stand between a switch and its controller."""

import struct
from enum import IntEnum

VERSION_1_0, VERSION_1_3 = 1, 4
#: Version, type, length and transaction id.
HEADER = struct.Struct("!BBHI")
#: The types and codes of the errors with which a switch refuses a master that has been replaced.
IS_SLAVE, STALE_GENERATION = (1, 10), (11, 0)


class Kind(IntEnum):
    """Types of message in OpenFlow 1.3. Up to `FLOW_MOD` they are the same in 1.0."""

    HELLO = 0
    ERROR = 1
    ECHO_REQUEST = 2
    ECHO_REPLY = 3
    EXPERIMENTER = 4
    FEATURES_REQUEST = 5
    FEATURES_REPLY = 6
    SET_CONFIG = 9
    FLOW_REMOVED = 11
    PORT_STATUS = 12
    PACKET_OUT = 13
    FLOW_MOD = 14
    GROUP_MOD = 15
    PORT_MOD = 16
    TABLE_MOD = 17
    MULTIPART_REQUEST = 18
    MULTIPART_REPLY = 19
    ROLE_REQUEST = 24
    ROLE_REPLY = 25
    METER_MOD = 29


def split_messages(data: bytes) -> tuple[list[bytes], bytes]:
    """The whole messages at the start of a stream, and what has come of the next."""
    messages, offset = [], 0
    while offset + HEADER.size <= len(data):
        _, _, size, _ = HEADER.unpack_from(data, offset)
        if (end := offset + max(size, HEADER.size)) > len(data):
            break
        messages.append(data[offset:end])
        offset = end
    return messages, data[offset:]


def is_change(message: bytes) -> bool:
    """Whether it changes a switch's rules, groups or meters."""
    return message[1] in (Kind.FLOW_MOD, Kind.GROUP_MOD, Kind.METER_MOD)
