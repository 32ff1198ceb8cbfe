"""Reads numbers whichever way their decimals and thousands are marked."""

import math
import re
import unicodedata
from collections.abc import Iterable

OTHER_MARK = {".": ",", ",": "."}

_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_DECIMAL = re.compile(r"[+-]?\d*([.,])?\d*([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,'’\s])\d{3}(?:\1\d{3})*(?:(?!\1)([.,])\d+)?")
_ACCOUNTANTS_MINUS = re.compile(r"\(([\d.,]+)\)|([\d.,]+)-")
_WITH_ENDING = re.compile(r"([+-]?[\d.,'’\s]*\d\.?(?:[eE][+-]?\d+)?)\s*(\D*)")


def split_ending(cell: str) -> tuple[str, str]:
    """The number, and any unit after it."""
    text = unicodedata.normalize("NFKC", cell).replace("−", "-").removeprefix("'")
    if found := _ACCOUNTANTS_MINUS.fullmatch(text):
        text = f"-{found[1] or found[2]}"
    found = _WITH_ENDING.fullmatch(text) if len(text) <= 100 else None
    return (found[1], found[2]) if found else (text, "")


def doubtful_mark(number: str) -> str | None:
    """Its mark, if that could be for decimals or for thousands, as in 1,234."""
    return found[1] if (found := _EITHER.fullmatch(number)) else None


def decimal_marks(numbers: Iterable[str]) -> set[str]:
    """The decimal marks of those numbers that can be read only one way."""
    marks = set()
    for number in numbers:
        if doubtful_mark(number):
            continue
        if found := _DECIMAL.fullmatch(number):
            marks.add(found[1])
        elif found := _GROUPED.fullmatch(number):
            marks.add(found[2] or OTHER_MARK.get(found[1]))
    return marks & set(OTHER_MARK)


def value_of(number: str, decimal_mark: str = ".") -> float:
    """NaN if it is not a number. `decimal_mark` counts only if its mark is doubtful."""
    if mark := doubtful_mark(number):
        number = number if mark == decimal_mark else number.replace(mark, "")
    elif found := _GROUPED.fullmatch(number):
        number = number.replace(found[1], "")
    try:
        return float(number.replace(",", "."))
    except ValueError:
        return math.nan
