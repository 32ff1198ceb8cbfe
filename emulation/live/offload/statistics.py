"""Adds what the link loop forwarded and queued to a switch's OpenFlow 1.3 statistics."""

import struct
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from functools import partial

from emulation.live.offload.decode import ANY, read_flows_request, read_match
from emulation.live.offload.grants import GrantCounts, RadioReports, StationRadio
from emulation.live.offload.mirror import Counted, Mirror, RuleKey
from emulation.live.offload.store import Count

#: Changes a reply, or one part of it, in place.
Amendment = Callable[[bytearray], None]
_ID_AND_SUBJECT, _FLAGS, _BODY = slice(4, 10), 11, 16
_MORE_FOLLOWS = 1
_UNSUPPORTED = 2**64 - 1


class _Subject(IntEnum):
    FLOWS = 1
    AGGREGATE = 2
    TABLES = 3
    PORTS = 4
    QUEUES = 5
    GROUPS = 6
    METERS = 9


class Questions:
    """One connection's unanswered requests for statistics. Several may have the same id."""

    def __init__(self, mirror: Mirror, radio: StationRadio | None = None) -> None:
        self._mirror, self._radio = mirror, radio
        self._reports = RadioReports(radio) if radio else None
        self._waiting: list[tuple[bytes, Amendment]] = []

    def ask(self, request: bytes) -> None:
        if amendment := self._radio_amendment(request) or _amendment_for(self._mirror, request):
            self._waiting.append((request[_ID_AND_SUBJECT], amendment))

    def answer(self, reply: bytearray) -> None:
        """Amend a reply, or a part of one, in place."""
        for index, (key, amend) in enumerate(self._waiting):
            if key == reply[_ID_AND_SUBJECT]:
                amend(reply)
                if not reply[_FLAGS] & _MORE_FOLLOWS:
                    del self._waiting[index]
                return

    def refuse(self, request: bytes) -> None:
        keys = [key for key, _ in self._waiting]
        if request[_ID_AND_SUBJECT] in keys:
            del self._waiting[keys.index(request[_ID_AND_SUBJECT])]

    def _radio_amendment(self, request: bytes) -> Amendment | None:
        (subject,) = struct.unpack_from("!H", request, 8)
        if self._reports and subject == _Subject.QUEUES:
            port, queue = struct.unpack_from("!II", request, _BODY)
            asked = (
                r for r in self._reports.read() if port in (ANY, r.port) and queue in (ANY, r.queue)
            )
            return partial(_append, b"".join(each.pack() for each in asked))
        if self._radio and subject == _Subject.METERS:
            forwarded = _read(self._mirror, self._mirror.meters)
            return partial(_amend_grants, forwarded, self._radio.counts())
        return None


def _amendment_for(mirror: Mirror, request: bytes) -> Amendment | None:
    """Call it as the request passes: the next message may zero what it asks about."""
    match struct.unpack_from("!H", request, 8)[0]:
        case _Subject.FLOWS:
            return partial(_amend_flows, mirror)
        case _Subject.AGGREGATE:
            keys = mirror.select(read_flows_request(request))
            counts = [mirror.store.count(mirror.rules[key].slot) for key in keys]
            total = sum(each.packets for each in counts), sum(each.bytes for each in counts)
            return lambda reply: _add(reply, _BODY, total)
        case _Subject.TABLES:
            return partial(_amend_tables, mirror)
        case _Subject.PORTS:
            return partial(_amend_ports, mirror)
        case _Subject.GROUPS:
            return partial(_amend_counted, _read(mirror, mirror.groups), id_at=4, length_at=0)
        case _Subject.METERS:
            return partial(_amend_counted, _read(mirror, mirror.meters), id_at=0, length_at=4)
    return None


def amend_removal(mirror: Mirror, message: bytearray) -> None:
    priority, table = struct.unpack_from("!HxB", message, 16)
    key = RuleKey(table, priority, read_match(bytes(message), 48)[0])
    if (slot := mirror.slot_of(key, was_removed=True)) is not None:
        _add(message, 32, mirror.store.count(slot))


def _add(message: bytearray, offset: int, amounts: Sequence[int]) -> None:
    layout = f"!{len(amounts)}Q"
    counters = zip(struct.unpack_from(layout, message, offset), amounts, strict=True)
    struct.pack_into(layout, message, offset, *(min(a + b, _UNSUPPORTED) for a, b in counters))


def _records(reply: bytearray, length_at: int) -> Iterator[range]:
    start = _BODY
    while start < len(reply):
        end = start + struct.unpack_from("!H", reply, start + length_at)[0]
        yield range(start, end)
        start = end


def _amend_flows(mirror: Mirror, reply: bytearray) -> None:
    original = bytes(reply)
    for record in _records(reply, length_at=0):
        table, priority = struct.unpack_from("!2xB9xH", reply, record.start)
        key = RuleKey(table, priority, read_match(original, record.start + 48)[0])
        if (slot := mirror.slot_of(key, was_removed=False)) is not None:
            _add(reply, record.start + 32, mirror.store.count(slot))


def _amend_tables(mirror: Mirror, reply: bytearray) -> None:
    counts = mirror.store.datapath.table_counts[mirror.node].tolist()
    for start in range(_BODY, len(reply), 24):
        _add(reply, start + 8, counts[reply[start]])


def _amend_ports(mirror: Mirror, reply: bytearray) -> None:
    for start in range(_BODY, len(reply), 112):
        if (port := mirror.ports.get(struct.unpack_from("!I", reply, start)[0])) is not None:
            *carried, tx_dropped = mirror.store.datapath.port_counts[port].item()
            _add(reply, start + 8, carried)
            _add(reply, start + 48, [tx_dropped])


def _read(mirror: Mirror, known: dict[int, Counted]) -> dict[int, list[Count]]:
    return {
        number: [mirror.store.count(slot) for slot in (each.slot, *each.parts)]
        for number, each in known.items()
    }


def _amend_counted(
    counts: dict[int, list[Count]], reply: bytearray, id_at: int, length_at: int
) -> None:
    """A group's record and a meter's both have their own count, and then one for each part."""
    for record in _records(reply, length_at):
        (number,) = struct.unpack_from("!I", reply, record.start + id_at)
        offsets = record.start + 16, *range(record.start + 40, record.stop, 16)
        for offset, count in zip(offsets, counts.get(number, ()), strict=False):
            _add(reply, offset, count)


def _amend_grants(
    forwarded: dict[int, list[Count]], grants: dict[int, GrantCounts], reply: bytearray
) -> None:
    """A grant's meter counts what its queue was offered, and what either of them dropped."""
    _amend_counted(forwarded, reply, id_at=0, length_at=4)
    for record in _records(reply, length_at=4):
        if counts := grants.get(struct.unpack_from("!I", reply, record.start)[0]):
            struct.pack_into("!QQ", reply, record.start + 16, *counts.offered)
            _add(reply, record.start + 40, counts.dropped)


def _append(records: bytes, reply: bytearray) -> None:
    if not reply[_FLAGS] & _MORE_FOLLOWS:
        reply += records
        struct.pack_into("!H", reply, 2, len(reply))
