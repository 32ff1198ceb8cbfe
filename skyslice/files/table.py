"""The wanted columns of a user's file, as names and as numbers in the reader's units."""

import math
import unicodedata
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self, TypeVar

import numpy as np

from skyslice.arrays import Bools, Floats, Ints
from skyslice.errors import InputError, suggest
from skyslice.files.bad_rows import LISTED, BadRows
from skyslice.files.grids import Texts
from skyslice.files.numbers import OTHER_MARK, decimal_marks, doubtful_mark, split_ending, value_of
from skyslice.files.units import Quantity, Unit, parse_unit
from skyslice.scenario.files import DescribedFile

Result = TypeVar("Result")

#: Where a number may be left out, these are as good as an empty cell.
_NOTHING = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none"}


@dataclass(frozen=True, eq=False)
class Cells:
    """One column."""

    texts: Texts
    #: The unit that the reader wants, if any.
    unit: Unit | None
    #: What turns each row's number into that.
    factors: Floats
    #: Whether its name in the file gives a unit.
    has_unit: bool = False


@dataclass(frozen=True, eq=False)
class Table:
    """An optional column that is absent is not in it. Rows count from 0."""

    source: DescribedFile
    columns: dict[str, Cells]
    #: Where each row is in the file, as a `unit`.
    lines: Ints
    unit: str
    #: Empty if the file keeps numbers as numbers.
    delimiter: str
    #: What a user should know about how it was read.
    notes: list[str] = field(default_factory=list)
    #: The names of the columns that were not read.
    ignored: list[str] = field(default_factory=list)
    #: The rows that are known to be bad already, by their places in the file.
    malformed: dict[int, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    @property
    def path(self) -> Path:
        return self.source.path

    def read(self, interpret: Callable[[Self], Result]) -> Result:
        """Interpret it again without each lot of rows that is rejected, so as to list them all."""
        causes = dict(self.malformed)
        while len(rest := self._without(causes)):
            try:
                result = interpret(rest)
            except BadRows as error:
                causes |= error.causes
                continue
            except InputError:
                if not causes or self.source.bad_rows == "skip":
                    raise
            break
        if causes:
            self.notes.append(BadRows(self.source, self.unit, causes).settle(len(rest)))
        return result

    def reject(self, rows: Bools, cause: str | Callable[[int], str]) -> None:
        """Raise for the rows that are wrong in themselves, if any is."""
        wrong = np.flatnonzero(rows).tolist()
        causes = dict.fromkeys(self.lines[wrong].tolist(), "")
        for row in wrong[:LISTED]:
            causes[int(self.lines[row])] = cause if isinstance(cause, str) else cause(row)
        if causes:
            raise BadRows(self.source, self.unit, causes)

    def error(self, row: int, cause: str) -> InputError:
        """For what leaving out a row would not mend."""
        return InputError(f"{self.path}: {self.unit} {self.lines[row]}: {cause}")

    def cell(self, column: str, row: int) -> str:
        """For a message."""
        return self.columns[column].texts[row][:40]

    def texts(self, column: str, default: str | None = None) -> Texts:
        """A column's cells. An empty one is an error, unless there is a default."""
        texts = self.columns[column].texts if column in self else np.full(len(self), "", object)
        if default is None:
            self.reject(texts == "", f"{column} is empty; fill it in")
        return np.where(texts == "", np.array(default, object), texts) if default else texts

    def choices(self, column: str, known: Mapping[str, int], default: str | None = None) -> Ints:
        """The number of each cell's name. Case counts only where it tells two names apart."""
        texts, numbers = self.texts(column, default), name_finder(known)
        found = {cell: numbers(cell) for cell in set(texts)}
        chosen = np.array([found[cell] for cell in texts])
        self.reject(
            chosen < 0,
            lambda row: (
                f"{column} {texts[row][:40]!r} is not known; " + suggest(texts[row][:100], known)
            ),
        )
        return chosen

    def numbers(
        self,
        column: str,
        default: float | None = None,
        low: float = -math.inf,
        high: float = math.inf,
        other_forms: Callable[[str], float] = lambda _: math.nan,
    ) -> Floats:
        """Finite numbers from `low` to `high`. Empty cells take the default.

        `other_forms` reads a cell that is not a number, with or without a unit.
        """
        texts = self.texts(column, None if default is None else "")
        if column not in self:
            return np.full(len(self), default, float)
        is_given = texts != ""
        if (values := self._plain_numbers(column, is_given)) is None:
            values = self._any_numbers(column, max(-low, high), other_forms)
            is_given &= [default is None or text.casefold() not in _NOTHING for text in texts]
        self.reject(
            is_given & ~np.isfinite(values),
            lambda row: (
                f"{column} is {self.cell(column, row)!r}; write a plain number, such as 12.5"
            ),
        )
        self.reject(
            is_given & ((values < low) | (values > high)),
            lambda row: f"{column} is {values[row]:.12g}; it must be from {low:g} to {high:g}",
        )
        return values if default is None else np.where(is_given, values, default)

    def integers(self, column: str, low: int, high: int) -> Ints:
        values = self.numbers(column, None, low, high)
        self.reject(values % 1 != 0, lambda row: f"{column} is {values[row]:g}; it must be whole")
        return values.astype(np.int64)

    def _without(self, lines: Mapping[int, str]) -> Self:
        kept = ~np.isin(self.lines, list(lines))
        columns = {
            key: replace(each, texts=each.texts[kept], factors=each.factors[kept])
            for key, each in self.columns.items()
        }
        return replace(self, columns=columns, lines=self.lines[kept])

    def _plain_numbers(self, column: str, is_given: Bools) -> Floats | None:
        """The usual case, which is many times quicker."""
        cells = self.columns[column]
        if self.source.decimal == "," or (not self._has_points and "." in "".join(cells.texts)):
            return None
        with suppress(ValueError):
            values = np.where(is_given, cells.texts, "0").astype(float)
            return values * cells.factors if np.isfinite(values).all() else None
        return None

    def _any_numbers(self, column: str, most: float, other_forms: Callable[[str], float]) -> Floats:
        cells = self.columns[column]
        parts = {text: split_ending(text) for text in dict.fromkeys(cells.texts)}
        marks = decimal_marks(number for number, _ in parts.values())
        values, has_own_unit = {}, {}
        for text, (number, ending) in parts.items():
            mark = doubtful_mark(number) and self._decimal_mark(column, text, marks, most)
            value, unit = value_of(number, mark or "."), parse_unit(ending)
            if unit and cells.unit and unit.quantity == cells.unit.quantity:
                value *= unit.size / cells.unit.size
            elif ending or math.isnan(value):
                value, ending = other_forms(text), "other"
            values[text], has_own_unit[text] = value, bool(ending)
        factors = np.where([has_own_unit[text] for text in cells.texts], 1, cells.factors)
        return np.array([values[text] for text in cells.texts]) * factors

    def _decimal_mark(self, column: str, text: str, own_marks: set[str], most: float) -> str:
        """For a number like 1,234: by its column, or else by the other columns and by habit."""
        cells, (number, ending) = self.columns[column], split_ending(text)
        mark = number[-4]
        if mark == "." and not self.delimiter:
            return mark
        if self.source.decimal:
            return self.source.decimal
        if len(own_marks) == 1:
            return min(own_marks)
        if not own_marks:
            is_too_large = abs(value_of(number, OTHER_MARK[mark])) * cells.factors[0] > most
            is_bytes = cells.unit == Unit(Quantity.SIZE, 1) and cells.factors[0] <= 1 and not ending
            if is_too_large or (mark == "." and self._has_points):
                return mark
            if len(self._decimal_marks) == 1:
                return min(self._decimal_marks)
            if is_bytes and (self._has_points or not number.endswith("000")):
                return OTHER_MARK[mark]
            if not is_bytes and (mark == "." or self.delimiter == ";"):
                return mark
        raise self.error(
            int((cells.texts == text).argmax()),
            f"{column} {text!r} is ambiguous; write {number.replace(mark, '')} if it has "
            f"thousands, or {number.replace(mark, '.')}0 if it has decimals, or give the file's "
            'decimal = "." or ","',
        )

    @property
    def _has_points(self) -> bool:
        """Whether a point is a decimal point, unless its own column shows otherwise."""
        return self.delimiter in ("", ",")

    @cached_property
    def _decimal_marks(self) -> set[str]:
        numeric = (each.texts for each in self.columns.values() if each.unit)
        return decimal_marks({text for texts in numeric for text in texts})


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def name_finder(known: Mapping[str, int]) -> Callable[[str], int]:
    """Gives a name's number, or −1."""
    alike: dict[str, set[int]] = {}
    for name, number in known.items():
        alike.setdefault(folded(name), set()).add(number)

    def find(name: str) -> int:
        numbers = {known[name]} if name in known else alike.get(folded(name), set())
        return min(numbers) if len(numbers) == 1 else -1

    return find
