"""What the relay adds to a control channel, and leaves out, so that apps meet the usual switch."""

import struct

from emulation.live.openflow import HEADER, VERSION_1_0, VERSION_1_3, Kind

#: OpenFlow 1.0's flow-mod without actions: wildcards, in_port, command and priority are given.
_FLOW_MOD_1_0 = struct.Struct("!IH34x8xH4xHIHH")
_ALL_BUT_IN_PORT, _UNUSED_PORT, _ADD, _DELETE_STRICT = (1 << 22) - 2, 0xFEFF, 0, 4
_NO_BUFFER, _NO_PORT = 0xFFFF_FFFF, 0xFFFF
#: Of OpenFlow 1.3's flow statistics: the length, the table, the priority and the match's length.
_FLOW_STATISTICS = struct.Struct("!HB9xH36xH")
_FLOWS, _MULTIPART_HEADER_SIZE, _EMPTY_MATCH_SIZE = b"\0\1", 16, 4


def introduction(version: int) -> bytes:
    """What to tell a switch once a controller has asked for its features."""
    # On a management socket it sends no packet-in or port status until told to.
    messages = [(Kind.SET_CONFIG, struct.pack("!HH", 0, 128))]
    if version == VERSION_1_0:
        # A miss goes to a controller of this version without any rule. But the switch has cached
        # that it drops the flows that it has seen, until a change to its rules.
        for command in (_ADD, _DELETE_STRICT):
            fields = _ALL_BUT_IN_PORT, _UNUSED_PORT, command, 0, _NO_BUFFER, _NO_PORT, 0
            messages.append((Kind.FLOW_MOD, _FLOW_MOD_1_0.pack(*fields)))
    return b"".join(
        HEADER.pack(version, kind, HEADER.size + len(body), 0) + body for kind, body in messages
    )


def without_our_pass_rule(message: bytes) -> bytes:
    """Leave our rule in table 0 out of flow statistics. Apps take priority 1 for their own."""
    version, kind, _, xid = HEADER.unpack_from(message)
    if (version, kind) != (VERSION_1_3, Kind.MULTIPART_REPLY) or message[8:10] != _FLOWS:
        return message
    offset = _MULTIPART_HEADER_SIZE
    while offset < len(message):
        size, table, priority, match_size = _FLOW_STATISTICS.unpack_from(message, offset)
        if (table, priority, match_size) == (0, 1, _EMPTY_MATCH_SIZE):
            header = HEADER.pack(version, kind, len(message) - size, xid)
            return header + message[HEADER.size : offset] + message[offset + size :]
        offset += size
    return message
