"""Tells which of a file's columns are the ones that a reader wants, and in what units."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from skyslice.files.units import Quantity, Unit, parse_unit, unit_endings, unit_in


@dataclass(frozen=True)
class Column:
    """A wanted column. In its names, which commas separate, only letters and digits count."""

    #: Without a unit after them, these are taken to be in `unit`.
    names: str = ""
    #: The unit in which the reader is given its numbers.
    unit: str = ""
    #: Names that are read only with a unit. A `*` stands for the unit alone.
    with_unit: str = ""
    is_optional: bool = False
    #: If it is absent, a column with a word that starts like one of these may be meant for it.
    hints: str = ""


Columns = Mapping[str, Column]


class Match(NamedTuple):
    """Matches sort by how well they fit."""

    rank: int
    place: int
    #: If the name has one.
    unit: Unit | None


def plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def matches(header: Sequence[str], key: str, column: Column) -> list[Match]:
    """The columns that may be this one, best first."""
    found = (
        Match(fit[0], place, fit[1])
        for place, name in enumerate(header)
        if (fit := _fit(name, key, column))
    )
    return sorted(found, key=lambda match: match[:2])


def may_mean(name: str, column: Column) -> bool:
    """Whether a column that was not understood looks like this one."""
    own, unit = parse_unit(column.unit), unit_in(name)
    if own and unit and unit.quantity in (Quantity.RATE, Quantity.SIZE, Quantity.TIME):
        if unit.quantity == own.quantity and column.hints:
            return True
    elif own and unit and unit.quantity == Quantity.ANGLE != own.quantity:
        return False
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)]
    return any(word.startswith(tuple(column.hints.split())) for word in words)


@lru_cache(1 << 16)
def _fit(name: str, key: str, column: Column) -> tuple[int, Unit | None] | None:
    if len(name) > 100 or not any(map(str.isalpha, name)):
        return None
    bare = [plain(each) for each in (key, *column.names.split(",")) if each]
    if own := parse_unit(column.unit):
        stems = bare + [plain(each) for each in column.with_unit.split(",") if each]
        for before, unit in unit_endings(name):
            if unit.quantity == own.quantity and plain(before) in stems:
                # A name that is the key's own, such as `rate_mbps`, goes first.
                return 0 if plain(name) == bare[0] else stems.index(plain(before)), unit
    return (bare.index(plain(name)), None) if plain(name) in bare else None
