"""Fast OpenFlow messages: the library serialises each shape once, and values are packed into it.

Building the library's message objects for every rule would be the controller's bottleneck.
"""

import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from controller.openflow.framework import PROTOCOL, ofp, parser

#: Our rules have this top byte in their cookies. The rest is a hash of the rule and its deadline.
COOKIE_TAG, COOKIE_TAG_MASK = 0x5C << 56, 0xFF << 56
_HASH_MASK = (1 << 56) - 1


def serialise(message: Any, xid: int = 0) -> bytes:
    message.set_xid(xid)
    message.serialize()
    return bytes(message.buf)


class Template:
    """Packs the message that `build(*values)` would make. `codes` has each value's struct code.

    Each value must appear in the message once, as a whole number.
    """

    def __init__(self, codes: str, build: Callable[..., Any]) -> None:
        plain = serialise(build(*[1] * len(codes)))
        places = []
        for index, code in enumerate(codes):
            other = serialise(build(*(1 + 2 * (at == index) for at in range(len(codes)))))
            (last,) = (
                at for at, pair in enumerate(zip(plain, other, strict=True)) if len({*pair}) > 1
            )
            places.append((last + 1 - struct.calcsize(f"!{code}"), last + 1, index))
        layout, arguments, done = "!", [], 0
        for start, end, index in sorted(places):
            layout += f"{start - done}s{codes[index]}"
            arguments += [repr(plain[done:start]), f"v{index}"]
            done = end
        names = ", ".join(f"v{index}" for index in range(len(codes)))
        packer = struct.Struct(f"{layout}{len(plain) - done}s").pack
        # Compiled, as namedtuple does, so that packing is a single call with constant arguments.
        source = f"lambda {names}: pack({', '.join(arguments)}, {plain[done:]!r})"
        self.pack: Callable[..., bytes] = eval(source, {"pack": packer})


class Rule(NamedTuple):
    cookie: int
    shape: "Shape"
    priority: int
    values: tuple[int, ...]
    #: When it ends on the run's clock, or 0 for never.
    until_s: int

    def add(self, timeout_s: int = 0) -> bytes:
        return self.shape.template.pack(self.cookie, timeout_s, self.priority, *self.values)


class Shape:
    """Rules that differ only in numbers. `build(*values)` gives the match and the instructions."""

    def __init__(
        self, table: int, codes: str, build: Callable[..., tuple[dict[str, Any], list[Any]]]
    ) -> None:
        def message(cookie: int, timeout_s: int, priority: int, *values: int) -> Any:
            match, instructions = build(*values)
            return parser.OFPFlowMod(
                PROTOCOL,
                cookie=cookie,
                table_id=table,
                hard_timeout=timeout_s,
                priority=priority,
                match=parser.OFPMatch(**match),
                instructions=instructions,
            )

        self.table = table
        self.message = message
        self.template = Template(f"QHH{codes}", message)
        self._identity = hash(tuple(self.template.pack(*[0] * (3 + len(codes)))))

    def __call__(self, priority: int, *values: int, until_s: int = 0) -> Rule:
        # Unlike strings, tuples of whole numbers hash alike in every process.
        cookie = COOKIE_TAG | hash((self._identity, priority, values, until_s)) & _HASH_MASK
        return Rule(cookie, self, priority, values, until_s)


delete_rule = Template(
    "Q",
    lambda cookie: parser.OFPFlowMod(
        PROTOCOL,
        cookie=cookie,
        cookie_mask=2**64 - 1,
        table_id=ofp.OFPTT_ALL,
        command=ofp.OFPFC_DELETE,
        out_port=ofp.OFPP_ANY,
        out_group=ofp.OFPG_ANY,
    ),
).pack


def instructions_of(entry: bytes) -> bytes:
    """The instructions of a flow-mod or of a flow's statistics, which have the same layout."""
    start = ofp.OFP_FLOW_STATS_0_SIZE
    match_length = int.from_bytes(entry[start + 2 : start + 4], "big")
    return entry[start + -(-match_length // 8) * 8 :]
