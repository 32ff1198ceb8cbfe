"""Follows which of a switch's connections are slaves, so that no refused change is mirrored."""

import struct
from enum import IntEnum
from weakref import WeakKeyDictionary

from emulation.live.openflow import HEADER, IS_SLAVE, VERSION_1_3, Kind, is_change

#: The role and the generation id, after the header.
_REQUEST = struct.Struct("!8xI4xQ")
#: An error quotes this much of the message that caused it.
_QUOTED_BYTES = 64


class _Role(IntEnum):
    EQUAL = 1
    MASTER = 2
    SLAVE = 3


class Roles:
    """By the rules of OpenFlow 1.3, section 6.3.4. Open vSwitch answers the requests itself."""

    def __init__(self) -> None:
        self._generation: int | None = None
        self._roles: WeakKeyDictionary[object, _Role] = WeakKeyDictionary()

    def refusal(self, message: bytes, connection: object) -> bytes | None:
        """Follow a message to the switch. Returns the error for it, if it is a slave's change."""
        version, kind, size, xid = HEADER.unpack_from(message)
        if version != VERSION_1_3:
            return None
        if kind == Kind.ROLE_REQUEST and size == _REQUEST.size:
            self._request(connection, *_REQUEST.unpack(message))
        elif is_change(message) and self._roles.get(connection) == _Role.SLAVE:
            body = struct.pack("!HH", *IS_SLAVE) + message[:_QUOTED_BYTES]
            return HEADER.pack(version, Kind.ERROR, HEADER.size + len(body), xid) + body
        return None

    def _request(self, connection: object, role: int, generation: int) -> None:
        if role in (_Role.MASTER, _Role.SLAVE):
            # Generation ids wrap around, so the sign of their difference says which is later.
            if self._generation is not None and (generation - self._generation) & (1 << 63):
                return
            self._generation = generation
        if role == _Role.MASTER:
            for other, held in list(self._roles.items()):
                if held == _Role.MASTER:
                    self._roles[other] = _Role.SLAVE
        if role in tuple(_Role):
            self._roles[connection] = _Role(role)
