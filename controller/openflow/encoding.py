"""Fast OpenFlow messages: the library serialises each shape once, and values are packed into it.

Building the library's message objects for every rule would be the controller's bottleneck.
"""

import inspect
import struct
from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

from controller.openflow.framework import PROTOCOL, ofp, parser

#: Our rules have this top byte in their cookies. The rest is a hash of the rule and its deadline.
COOKIE_TAG, COOKIE_TAG_MASK = 0x5C << 56, 0xFF << 56
_HASH_MASK = (1 << 56) - 1

#: A rule's match and its instructions.
Parts = tuple[dict[str, Any], list[Any]]


def serialise(message: Any, xid: int = 0) -> bytes:
    message.set_xid(xid)
    message.serialize()
    return bytes(message.buf)


class Template:
    """Packs the message that `build(**values)` would make. `fields` has each value's struct code.

    Each value must appear in the message once, as a whole number.
    """

    def __init__(self, build: Callable[..., Any], **fields: str) -> None:
        self.fields = tuple(fields)
        ones = dict.fromkeys(fields, 1)
        plain, places = serialise(build(**ones)), []
        for index, (name, code) in enumerate(fields.items()):
            # A field ends at the one byte that differs when its value is 3 and not 1.
            other = serialise(build(**ones | {name: 3}))
            (last,) = (at for at, byte in enumerate(plain) if byte != other[at])
            places.append((last + 1 - struct.calcsize(f"!{code}"), last + 1, index, code))
        # The message is constant bytes and values in turn. `order` picks them from the two joined.
        layout, constants, order, done = "!", list[bytes](), list[int](), 0
        for start, end, index, code in sorted(places):
            layout += f"{start - done}s{code}"
            order += [len(fields) + len(constants), index]
            constants.append(plain[done:start])
            done = end
        self._constants = (*constants, plain[done:])
        self._interleave = itemgetter(*order, -1)
        self._pack = struct.Struct(f"{layout}{len(plain) - done}s").pack

    def pack(self, **values: int) -> bytes:
        return self.pack_in_order(tuple(values[name] for name in self.fields))

    def pack_in_order(self, values: tuple[int, ...]) -> bytes:
        return self._pack(*self._interleave(values + self._constants))


class Rule(NamedTuple):
    cookie: int
    shape: "Shape"
    priority: int
    #: In the order of the shape's fields.
    values: tuple[int, ...]
    #: When it ends on the run's clock, or 0 for never.
    until_s: int

    def add(self, timeout_s: int = 0) -> bytes:
        cookie, shape, priority, values, _ = self
        return shape.template.pack_in_order((cookie, timeout_s, priority, *values))

    def message(self, timeout_s: int = 0) -> Any:
        """The library's own object for what `add` packs."""
        values = dict(zip(self.shape.fields, self.values, strict=True))
        return self.shape.message(self.cookie, timeout_s, self.priority, **values)


class Shape:
    """Rules that differ only in numbers, which are the arguments of `build`.

    `build` gives the match and the instructions. A number takes 32 bits, unless `codes` differs.
    """

    def __init__(self, table: int, build: Callable[..., Parts], **codes: str) -> None:
        self.table, self._build = table, build
        self.fields = tuple(inspect.signature(build).parameters)
        codes = {name: codes.get(name, "I") for name in self.fields}
        self.template = Template(self.message, cookie="Q", timeout_s="H", priority="H", **codes)
        self._identity = hash(tuple(self.template.pack(**dict.fromkeys(self.template.fields, 0))))

    def message(self, cookie: int, timeout_s: int, priority: int, **values: int) -> Any:
        match, instructions = self._build(**values)
        return parser.OFPFlowMod(
            PROTOCOL,
            cookie=cookie,
            table_id=self.table,
            hard_timeout=timeout_s,
            priority=priority,
            match=parser.OFPMatch(**match),
            instructions=instructions,
        )

    def rule(self, *, priority: int, until_s: int = 0, **named: int) -> Rule:
        """Name the values in the order of `build`'s arguments."""
        assert tuple(named) == self.fields
        values = tuple(named.values())
        # Unlike strings, tuples of whole numbers hash alike in every process.
        cookie = COOKIE_TAG | hash((self._identity, priority, values, until_s)) & _HASH_MASK
        return Rule(cookie, self, priority, values, until_s)


delete_rule = Template(
    lambda cookie: parser.OFPFlowMod(
        PROTOCOL,
        cookie=cookie,
        cookie_mask=2**64 - 1,
        table_id=ofp.OFPTT_ALL,
        command=ofp.OFPFC_DELETE,
        out_port=ofp.OFPP_ANY,
        out_group=ofp.OFPG_ANY,
    ),
    cookie="Q",
).pack


def instructions_of(entry: bytes) -> bytes:
    """The instructions of a flow-mod or of a flow's statistics, which have the same layout."""
    start = ofp.OFP_FLOW_STATS_0_SIZE
    match_length = int.from_bytes(entry[start + 2 : start + 4], "big")
    return entry[start + -(-match_length // 8) * 8 :]
