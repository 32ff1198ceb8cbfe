"""The units that people put in a column's name, or after a number."""

import math
import re
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple


class Quantity(StrEnum):
    RATE = "rate"
    SIZE = "size"
    TIME = "time"
    LENGTH = "length"
    ANGLE = "angle"
    RAIN = "rain rate"


class Unit(NamedTuple):
    quantity: Quantity
    #: In bit/s, bytes, seconds, metres, degrees or mm/h.
    size: float


_SIZES = {
    Quantity.TIME: {
        "ns nsec nanosecond": 1e-9,
        "us μs usec microsecond": 1e-6,
        "ms msec millis millisecond": 1e-3,
        "s sec second": 1,
        "min minute": 60,
        "h hr hour": 3600,
        "d day": 86_400,
    },
    Quantity.LENGTH: {
        "m metre meter masl": 1,
        "km kilometre kilometer": 1000,
        "ft foot feet": 0.3048,
    },
    Quantity.ANGLE: {"° deg degree dd decimaldegree": 1, "rad radian": 180 / math.pi},
    Quantity.RAIN: {"mm/h mm/hr mm/hour mmh mmph": 1, "in/h in/hr inch/h": 25.4},
}
_WORDS = {
    word + plural: Unit(quantity, size)
    for quantity, sizes in _SIZES.items()
    for words, size in sizes.items()
    for word in words.split()
    for plural in ("", "s" if len(word) > 1 else "")
}
_PREFIXES = {"": 0, "k": 1, "kilo": 1, "m": 2, "mega": 2, "g": 3, "giga": 3, "t": 4, "tera": 4}
_DATA = re.compile(
    rf"(?P<prefix>{'|'.join(_PREFIXES)})(?P<binary>(?<=[kmgt])i)?(?P<base>b|bits?|bytes?|octets?)"
    r"(?P<per_second>ps|/?s(?:ec|econd)?)?",
    re.IGNORECASE,
)


@lru_cache(4096)
def parse_unit(text: str) -> Unit | None:
    """None if it is not one, or could be bits as well as bytes."""
    text = re.sub(r"^in[\s_]+", "", text.strip(" \t\n\xa0_-,()[]"), flags=re.IGNORECASE)
    text = re.sub(r"[\s_]+per[\s_]+|\s*[/_]\s*", "/", text, flags=re.IGNORECASE).replace(" ", "")
    if found := _DATA.fullmatch(text):
        return _data_unit(found)
    return _WORDS.get(text.casefold().removesuffix("."))


def _data_unit(found: re.Match[str]) -> Unit | None:
    prefix, base, per_second = found["prefix"], found["base"], found["per_second"]
    count = (1024 if found["binary"] else 1000) ** _PREFIXES[prefix.lower()]
    if len(base) > 1:
        is_bytes = not base.lower().startswith("bit")
    elif not per_second:
        if base == "b" and prefix.isupper():
            return None
        is_bytes = True  # As in size_kb.
    elif per_second.lower() == "ps":
        is_bytes = base == "B" and per_second == "ps"  # MBPS is only a header in capitals.
    elif found[0] in ("mb/s", "gb/s") or "/" not in per_second:
        return None
    else:
        is_bytes = base == "B"
    if per_second:
        return Unit(Quantity.RATE, count * (8 if is_bytes else 1))
    return Unit(Quantity.SIZE, count / (1 if is_bytes else 8))


@lru_cache(4096)
def unit_endings(name: str) -> list[tuple[str, Unit]]:
    """Each way to read a name as something and then a unit, the longest unit first."""
    starts = range(max(0, len(name) - 30), len(name))
    return [(name[:at], unit) for at in starts if (unit := parse_unit(name[at:]))]


def unit_in(name: str) -> Unit | None:
    """The unit that a name ends in, as a word of its own."""
    for before, unit in unit_endings(name):
        if not before or not name[len(before) - 1 : len(before) + 1].isalpha():
            return unit
    return None
