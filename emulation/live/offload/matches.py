"""A rule's match, and what it asks of the fields that the link loop reads."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from emulation.live.links.packets import IPV4, IPV6, MPLS
from emulation.live.offload.entries import FIELDS, Field
from skyslice.addresses import IPV6_PREFIX, IPV6_PREFIX_BITS

BASIC, NICIRA_FIELDS = 0x8000, 0x0001
#: By the class and number of the OXM field. Of a longer one, these are the last 32 bits.
_KNOWN_FIELDS = {
    (BASIC, 0): Field.IN_PORT,
    (BASIC, 3): Field.MAC_TAIL,
    (BASIC, 5): Field.ETH_TYPE,
    (BASIC, 10): Field.IP_PROTOCOL,
    (BASIC, 11): Field.IP_SOURCE,
    (BASIC, 12): Field.IP_DESTINATION,
    (BASIC, 13): Field.SOURCE_PORT,  # TCP
    (BASIC, 14): Field.DESTINATION_PORT,
    (BASIC, 15): Field.SOURCE_PORT,  # UDP
    (BASIC, 16): Field.DESTINATION_PORT,
    (BASIC, 26): Field.IP_SOURCE,  # IPv6
    (BASIC, 27): Field.IP_DESTINATION,
    (BASIC, 34): Field.LABEL,
    (BASIC, 36): Field.IS_LAST_LABEL,
    (NICIRA_FIELDS, 0): Field.REGISTER,
}
_IN_EVERY_FRAME = Field.IN_PORT, Field.ETH_TYPE, Field.MAC_HEAD, Field.MAC_TAIL
_WORD = 0xFFFF_FFFF


class Condition(NamedTuple):
    field: tuple[int, int]
    value: int
    mask: int


Match = frozenset[Condition]


class LoopMatch(NamedTuple):
    """By `Field`. Unless it is exact, it matches more frames than the rule does, never fewer."""

    values: tuple[int, ...]
    masks: tuple[int, ...]
    is_exact: bool

    @property
    def fields(self) -> set[Field]:
        return {field for field in Field if self.masks[field]}


@lru_cache(4096)
def for_the_loop(match: Match) -> LoopMatch:
    values, masks, is_exact = [0] * FIELDS, [0] * FIELDS, True
    for condition in match:
        parts = list(_parts(condition))
        is_exact &= bool(parts)
        for field, value, mask in parts:
            values[field] |= value
            masks[field] |= mask
    if masks[Field.ETH_TYPE] and values[Field.ETH_TYPE] not in (IPV4, IPV6, MPLS):
        is_exact = False
        for unread in set(Field).difference(_IN_EVERY_FRAME):
            values[unread] = masks[unread] = 0
    return LoopMatch(tuple(values), tuple(masks), is_exact)


def _parts(condition: Condition) -> Iterator[tuple[Field, int, int]]:
    """None if the loop cannot tell it."""
    field, value, mask = _KNOWN_FIELDS.get(condition.field), condition.value, condition.mask
    if field is None:
        return
    if field is Field.MAC_TAIL:
        yield Field.MAC_HEAD, value >> 32, mask >> 32
    elif mask > _WORD:
        # Of an IPv6 address's prefix, the loop knows only whether it is the hosts'.
        if (value >> 32, mask >> 32) != (IPV6_PREFIX >> 32, 2**IPV6_PREFIX_BITS - 1):
            return
        yield Field.FOREIGN_PREFIXES, 0, 1 << field
    yield field, value & _WORD, mask & _WORD
