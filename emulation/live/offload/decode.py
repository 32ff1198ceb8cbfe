"""Reads the OpenFlow 1.3 messages that change a switch's tables, as far as the fast path must.

Whatever the fast path cannot carry out exactly is read as None. os-ken's parser is not used: it
builds objects for every field, which a whole shell's rule changes cannot wait for.
"""

import struct
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from emulation.live.links.packets import MPLS
from emulation.live.offload.matches import BASIC, NICIRA_FIELDS, Condition, Match
from skyslice.control.metering import Band

ANY_TABLE, ANY = 0xFF, 0xFFFF_FFFF

_GOTO_TABLE, _APPLY_ACTIONS, _METER = 1, 4, 6
_OUTPUT, _POP_MPLS, _GROUP = 0, 20, 22
_PUSH_LABEL = struct.pack("!HHH2x", 19, 8, MPLS)
_SET_LABEL = struct.pack("!HHHBB", 25, 16, BASIC, 34 << 1, 4)
_SET_DESTINATION = struct.pack("!HHHBB", 25, 16, BASIC, 3 << 1, 6)
_LOWER_TTL = struct.pack("!HH4x", 16, 8)
_NICIRA = struct.pack("!I", 0x2320)
#: `load:0->in_port`.
_FORGET_IN_PORT = struct.pack("!HH4sHHIQ", 0xFFFF, 24, _NICIRA, 7, 15, 2, 0)
#: `multipath(symmetric_l3l4+udp,0,modulo_n,N,0,reg0[0..15])`, before and after N − 1.
_HASH_HEAD = struct.pack("!HH4sHHH2xH", 0xFFFF, 32, _NICIRA, 10, 3, 0, 0)
_HASH_TAIL = struct.pack("!I2xHI", 0, 15, 0x0001_0004)
_LEARN = _NICIRA + struct.pack("!H", 16)
_FAST_FAILOVER, _DROP_BAND = 3, 1
_KBPS, _BURST, _STATISTICS = 1, 4, 8
_RESET_COUNTS = 4


class NotFollowed(Exception):
    """After this message, the switch's tables may hold what the copy does not."""


class Command(IntEnum):
    ADD = 0
    MODIFY = 1
    MODIFY_STRICT = 2
    DELETE = 3
    DELETE_STRICT = 4


class Actions(NamedTuple):
    """At most one of each, in this order. Ports and groups have their OpenFlow numbers."""

    hash_values: int = 0
    forgets_in_port: bool = False
    lowers_ttl: bool = False
    pops_to: int = 0
    pushes: bool = False
    label: int | None = None
    destination_mac: int | None = None
    port: int | None = None
    group: int | None = None


class Instructions(NamedTuple):
    meter: int | None = None
    actions: Actions = Actions()
    next_table: int | None = None


class Selection(NamedTuple):
    """Which rules a message is about."""

    table: int
    match: Match
    cookie: int
    cookie_mask: int
    out_port: int = ANY
    out_group: int = ANY


class FlowMod(NamedTuple):
    command: Command
    rules: Selection
    priority: int
    idle_timeout_s: int
    hard_timeout_s: int
    resets_counts: bool
    instructions: Instructions | None


class Bucket(NamedTuple):
    watched_port: int
    actions: Actions


class GroupMod(NamedTuple):
    group: int
    deletes: bool
    buckets: list[Bucket] | None


class MeterMod(NamedTuple):
    meter: int
    deletes: bool
    band: Band | None
    #: The rate above which it drops, whether or not the fast path can carry it out.
    rate_kbps: int | None


def read_match(data: bytes, offset: int) -> tuple[Match, int]:
    """Also returns where it ends."""
    kind, size = struct.unpack_from("!HH", data, offset)
    if kind != 1:
        raise NotFollowed("a match that is not in OXM")
    return _conditions(data[offset + 4 : offset + size]), offset + (size + 7) // 8 * 8


@lru_cache(4096)  # A label has the same match at every satellite of its tree.
def _conditions(data: bytes) -> Match:
    conditions, offset = [], 0
    while offset < len(data):
        family, number, size = struct.unpack_from("!HBB", data, offset)
        width = size // 2 if number & 1 else size
        body, offset = data[offset + 4 : offset + 4 + size], offset + 4 + size
        if mask := int.from_bytes(body[width:] or b"\xff" * width):
            value = int.from_bytes(body[:width]) & mask
            conditions.append(Condition((family, number >> 1), value, mask))
    return frozenset(conditions)


def _items(data: bytes, length_at: int = 2) -> Iterator[bytes]:
    """The items of a list in which each holds its own length."""
    offset = 0
    while offset < len(data):
        (size,) = struct.unpack_from("!H", data, offset + length_at)
        if size < 8:
            raise NotFollowed("a malformed message")
        yield data[offset : offset + size]
        offset += size


def _action(data: bytes) -> tuple[str, int] | None:
    """Its name in `Actions`, and its value."""
    kind, _, argument = struct.unpack_from("!HHI", data)
    if kind in (_OUTPUT, _GROUP):
        return "port" if kind == _OUTPUT else "group", argument
    if kind == _POP_MPLS:
        return "pops_to", argument >> 16
    if data.startswith(_SET_LABEL):
        return "label", struct.unpack_from("!I", data, len(_SET_LABEL))[0]
    if data.startswith(_SET_DESTINATION):
        return "destination_mac", int.from_bytes(data[len(_SET_DESTINATION) :][:6])
    if data.startswith(_HASH_HEAD) and data.endswith(_HASH_TAIL):
        return "hash_values", struct.unpack_from("!H", data, len(_HASH_HEAD))[0] + 1
    flags = {_PUSH_LABEL: "pushes", _FORGET_IN_PORT: "forgets_in_port", _LOWER_TTL: "lowers_ttl"}
    return (flags[data], True) if data in flags else None


@lru_cache(4096)
def _actions(data: bytes) -> Actions | None:
    if _LEARN in data:
        raise NotFollowed("a `learn` action")
    found = [_action(each) for each in _items(data)]
    values = dict(filter(None, found))
    if len(values) < len(found) or list(values) != sorted(values, key=Actions._fields.index):
        return None
    edits = values.keys() & {"pops_to", "pushes", "label"}
    is_too_much = ("pops_to" in values and len(edits) > 1) or (
        "group" in values and (edits or values.keys() & {"destination_mac", "port"})
    )
    return None if is_too_much else Actions(**values)  # type: ignore[arg-type]


@lru_cache(4096)
def _instructions(data: bytes) -> Instructions | None:
    if _LEARN in data:
        raise NotFollowed("a `learn` action")
    found = Instructions()
    for item in _items(data):
        kind, _, argument = struct.unpack_from("!HHI", item)
        if kind == _METER:
            found = found._replace(meter=argument)
        elif kind == _GOTO_TABLE:
            found = found._replace(next_table=argument >> 24)
        elif kind == _APPLY_ACTIONS and (actions := _actions(item[8:])):
            found = found._replace(actions=actions)
        else:
            return None
    # Only the last table may act on the frame itself.
    only_hashes = found.actions == Actions(found.actions.hash_values)
    return found if found.next_table is None or only_hashes else None


def read_flow_mod(message: bytes) -> FlowMod:
    cookie, cookie_mask, table, command, idle_s, hard_s, priority, _, port, group, flags = (
        struct.unpack_from("!QQBBHHHIIIH", message, 8)
    )
    match, end = read_match(message, 48)
    if any(each.field[0] not in (BASIC, NICIRA_FIELDS) for each in match):
        raise NotFollowed("a match field that may be another's second name")
    if command < Command.DELETE:
        port = group = ANY
    return FlowMod(
        Command(command),
        Selection(table, match, cookie, cookie_mask, port, group),
        priority,
        idle_s,
        hard_s,
        bool(flags & _RESET_COUNTS),
        _instructions(message[end:]),
    )


def read_flows_request(message: bytes) -> Selection:
    table, port, group, cookie, cookie_mask = struct.unpack_from("!B3xII4xQQ", message, 16)
    return Selection(table, read_match(message, 48)[0], cookie, cookie_mask, port, group)


def read_group_mod(message: bytes) -> GroupMod:
    command, kind, group = struct.unpack_from("!HBxI", message, 8)
    if command > 2:
        raise NotFollowed("an unknown change to a group")
    buckets, is_exact = [], kind == _FAST_FAILOVER
    for item in _items(message[16:], length_at=0):
        watched_port, watched_group = struct.unpack_from("!II", item, 4)
        actions = _actions(item[16:])
        is_simple = actions and actions.group is None and not actions.hash_values
        if actions and is_simple and not actions.lowers_ttl and watched_group == ANY:
            buckets.append(Bucket(watched_port, actions))
        else:
            is_exact = False
    return GroupMod(group, deletes=command == 2, buckets=buckets if is_exact else None)


def read_meter_mod(message: bytes) -> MeterMod:
    command, flags, meter = struct.unpack_from("!HHI", message, 8)
    band = limit_kbps = None
    if len(message) == 32 and flags & _KBPS:
        kind, rate_kbps, burst_kbits = struct.unpack_from("!H2xII", message, 16)
        if kind == _DROP_BAND and rate_kbps:
            limit_kbps = rate_kbps
            if flags | _STATISTICS == _KBPS | _BURST | _STATISTICS:
                band = Band(rate_kbps, burst_kbits or rate_kbps)
    return MeterMod(meter, deletes=command == 2, band=band, rate_kbps=limit_kbps)
