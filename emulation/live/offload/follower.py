"""Follows all that one switch is told and answers, and decides how much of it is offloaded."""

import struct
from collections.abc import Callable

from emulation.live.links.tables import Offload
from emulation.live.offload import decode
from emulation.live.offload.grants import StationRadio
from emulation.live.offload.mirror import Mirror
from emulation.live.offload.ports import disguise_ports
from emulation.live.offload.roles import Roles
from emulation.live.offload.statistics import Questions, amend_removal
from emulation.live.openflow import HEADER, VERSION_1_3, Kind, is_change

_SAME_IN_EVERY_VERSION = Kind.HELLO, Kind.ERROR, Kind.ECHO_REQUEST, Kind.ECHO_REPLY


class Follower:
    """`on_fallback` is told why, if the switch is left to Open vSwitch until it is restarted."""

    def __init__(
        self, mirror: Mirror, radio: StationRadio | None, on_fallback: Callable[[str], None]
    ) -> None:
        self.mirror, self.radio = mirror, radio
        self.roles = Roles()
        self._on_fallback = on_fallback
        self._is_followed = True
        self._has_sent_frames = False

    @property
    def needs_interfaces(self) -> bool:
        """Whether Open vSwitch itself may have to pass a frame."""
        return self._has_sent_frames or self.offload is not Offload.ALL

    @property
    def offload(self) -> Offload:
        if not self._is_followed:
            return Offload.NOTHING
        return Offload.ALL if self.mirror.is_exact else Offload.SOME

    def update_grants(self) -> None:
        if self.radio and self.mirror.has_metering_changed:
            self.mirror.has_metering_changed = False
            self.radio.follow(self.mirror)

    def restart(self) -> None:
        """The switch has lost its tables."""
        self.mirror.clear()
        self._is_followed = True

    def to_switch(self, message: bytes, asked: Questions) -> None:
        try:
            self._follow(message, asked)
        except decode.NotFollowed as reason:
            self._fall_back(str(reason))
        except (struct.error, ValueError):
            self._fall_back("a malformed message")

    def from_switch(self, message: bytes, asked: Questions) -> bytes:
        """Returns the message, with whole counters."""
        version, kind, _, _ = HEADER.unpack_from(message)
        if version != VERSION_1_3:
            return message
        amended = bytearray(message)
        if kind == Kind.MULTIPART_REPLY:
            asked.answer(amended)
        elif kind == Kind.FLOW_REMOVED:
            amend_removal(self.mirror, amended)
        elif kind == Kind.ERROR and len(refused := message[HEADER.size + 4 :]) >= HEADER.size:
            _, refused_kind, _, _ = HEADER.unpack_from(refused)
            if refused_kind == Kind.MULTIPART_REQUEST:
                asked.refuse(refused)
            elif is_change(refused):
                self._fall_back("a change that the switch refused")
        disguise_ports(amended, self.mirror.ports, may_be_off=not self._is_followed)
        return bytes(amended)

    def _follow(self, message: bytes, asked: Questions) -> None:
        version, kind, _, _ = HEADER.unpack_from(message)
        if version != VERSION_1_3 and kind not in _SAME_IN_EVERY_VERSION:
            raise decode.NotFollowed("a connection that is not OpenFlow 1.3")
        match kind:
            case Kind.FLOW_MOD:
                self.mirror.change_rules(decode.read_flow_mod(message))
            case Kind.GROUP_MOD:
                self.mirror.change_group(decode.read_group_mod(message))
            case Kind.METER_MOD:
                self.mirror.change_meter(decode.read_meter_mod(message))
            case Kind.PACKET_OUT:
                self._has_sent_frames = True
            case Kind.MULTIPART_REQUEST:
                self.update_grants()
                asked.ask(message)
            case Kind.SET_CONFIG if struct.unpack_from("!H", message, HEADER.size)[0]:
                raise decode.NotFollowed("a change to the handling of fragments")
            case Kind.PORT_MOD | Kind.TABLE_MOD:
                raise decode.NotFollowed("a change to a port's or a table's settings")
            case Kind.EXPERIMENTER:
                raise decode.NotFollowed("an extension's message, such as a bundle")

    def _fall_back(self, reason: str) -> None:
        if self._is_followed:
            self._is_followed = False
            self._on_fallback(reason)
