"""Reads tables as people and spreadsheets save them, and writes CSV whose text stays text."""

import csv
import io
import json
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from skyslice.arrays import Floats, Ints
from skyslice.errors import InputError

MAX_BYTES = 100_000_000
MAX_ROWS = 2_000_000
#: How far down the header may be, below titles and comments.
HEADER_LINES = 50

#: Each wanted column, and its other names. Case, spaces and punctuation do not count.
Columns = Mapping[str, Sequence[str]]

_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL = re.compile(r"[+-]?\d*([.,])\d+([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,'’\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")


@dataclass(frozen=True, eq=False)
class Table:
    """The wanted columns of a file, as text. An optional column that is absent is not in it."""

    path: Path
    cells: dict[str, list[str]]
    #: Each row's line in the file, or its number among the file's records.
    lines: list[int]
    unit: str = "line"
    delimiter: str = ","

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def error(self, row: int, cause: str) -> InputError:
        """An error that names the file and the place of a row, counted from 0."""
        return InputError(f"{self.path}: {self.unit} {self.lines[row]}: {cause}")

    def texts(self, column: str, default: str | None = None) -> list[str]:
        """A column's cells. An empty one is an error, unless there is a default."""
        cells = self.cells.get(column, [""] * len(self))
        if default is None and "" in cells:
            raise self.error(cells.index(""), f"{column} is empty; fill it in or remove the row")
        return [cell or default or "" for cell in cells]

    def numbers(
        self,
        column: str,
        default: float | None = None,
        low: float = -math.inf,
        high: float = math.inf,
    ) -> Floats:
        """A column of finite numbers from `low` to `high`. Empty cells take the default."""
        values = []
        for row, cell in enumerate(self.texts(column, None if default is None else "")):
            value = self._number(row, column, cell) if cell else default
            if cell and value is not None and not low <= value <= high:
                raise self.error(row, f"{column} is {cell}; it must be from {low:g} to {high:g}")
            values.append(value)
        return np.array(values, dtype=float)

    def integers(self, column: str, low: int = -(2**53), high: int = 2**53) -> Ints:
        values = self.numbers(column, None, low, high)
        for row in np.flatnonzero(values % 1)[:1]:
            raise self.error(row, f"{column} is {self.cells[column][row]}; it must be whole")
        return values.astype(np.int64)

    def _number(self, row: int, column: str, cell: str) -> float:
        text = cell.replace("−", "-")
        if _EITHER_MARK.fullmatch(text):
            mark, marks = text[-4], self._decimal_marks
            if mark not in marks and (marks or (mark == "," and self.delimiter != ";")):
                whole, decimal = text.replace(mark, ""), text.replace(mark, ".") + "0"
                fix = f"write {whole} if it has thousands, or {decimal} if it has decimals"
                raise self.error(row, f"{column} {cell!r} is ambiguous; {fix}")
        elif grouped := _GROUPED.fullmatch(text):
            text = text.replace(grouped[1], "")
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(row, f"{column} is {cell[:40]!r}; write a plain number, such as 12.5")
        return value

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The marks in those numbers where they cannot be separating thousands."""
        cells = (cell for column in self.cells.values() for cell in column)
        decimals = filter(None, map(_DECIMAL.fullmatch, cells))
        return {each[1] for each in decimals if not _EITHER_MARK.fullmatch(each[0])}


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    """A UTF-8 file, with or without a byte-order mark, its line ends made `\\n`."""
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path}: larger than the limit of {max_bytes / 1e6:g} MB; trim it")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path}: byte {error.start} is not UTF-8; save it as UTF-8 text, not compressed"
        ) from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


def read_table(
    path: Path,
    columns: Columns,
    optional: Collection[str] = (),
    max_rows: int = MAX_ROWS,
    max_bytes: int = MAX_BYTES,
) -> Table:
    """Read a CSV file, or a JSON list of objects. It must hold at least one row."""
    return parse_table(path, read_text(path, max_bytes), columns, optional, max_rows)


def parse_table(
    path: Path, text: str, columns: Columns, optional: Collection[str], max_rows: int
) -> Table:
    """As `read_table`, for text that is already read."""
    if re.match(r'\s*(\{|\[\s*[\[\]{"/])', text) or path.suffix.lower() == ".json":
        return table_of_records(path, _json_records(path, text), columns, optional, max_rows)
    line, delimiter, header = _find_header(path, text, columns, optional)
    places = _match(path, header, columns)
    rows = list(islice(_rows(path, text, line, delimiter, header), max_rows + 1))
    _check_count(path, len(rows), max_rows)
    cells = {name: [row[place] for _, row in rows] for name, place in places.items()}
    return Table(path, cells, [line for line, _ in rows], "line", delimiter)


def table_of_records(
    path: Path,
    records: Sequence[Mapping[str, Any]],
    columns: Columns,
    optional: Collection[str],
    max_rows: int,
) -> Table:
    """A table of the objects in a JSON or XML file."""
    _check_count(path, len(records), max_rows)
    cells: dict[str, list[str]] = {}
    layouts: dict[tuple[str, ...], dict[str, int]] = {}
    for row, record in enumerate(records):
        keys, values = tuple(record), list(record.values())
        if keys not in layouts:
            layouts[keys] = _match(path, keys, columns)
            if missing := _missing(layouts[keys], keys, columns, optional):
                raise InputError(f"{path}: record {row + 1}: {missing}")
            cells |= {name: [""] * len(records) for name in layouts[keys] if name not in cells}
        for name, place in layouts[keys].items():
            cells[name][row] = "" if values[place] is None else str(values[place]).strip()
    return Table(path, cells, list(range(1, len(records) + 1)), "record")


def write_csv(stream: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe. Numbers are left alone."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_inert, header))
    writer.writerows(map(_inert, row) for row in rows)


def _inert(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    runs = cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
    # The writer quotes only the line end that it uses, and a bare return would start a new row.
    return ("'" if runs else "") + cell.replace("\r", "\n")


def _check_count(path: Path, count: int, max_rows: int) -> None:
    if not count:
        raise InputError(f"{path}: holds no rows; add at least one")
    if count > max_rows:
        raise InputError(f"{path}: more than the limit of {max_rows:,} rows; trim it")


def _json_records(path: Path, text: str) -> list[dict[str, Any]]:
    """A list of objects, alone or as the only such list in an object; or else one object."""
    try:
        found = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: cannot be read as JSON: {error}") from None
    if isinstance(found, dict):
        lists = {k: v for k, v in found.items() if v and isinstance(v, list)}
        lists = {k: v for k, v in lists.items() if isinstance(v[0], dict)}
        if len(lists) > 1:
            raise InputError(f"{path}: holds several lists ({', '.join(lists)}); keep only one")
        found = next(iter(lists.values()), [found])
    if not isinstance(found, list) or not all(isinstance(each, dict) for each in found):
        raise InputError(f'{path}: write a list of objects, such as [{{"name": ...}}, ...]')
    return [_flattened(each) for each in found]


def _flattened(record: dict[str, Any]) -> dict[str, Any]:
    """A GeoJSON point as its properties, `lon` and `lat`; any other object as it is."""
    match record:
        case {"properties": dict(properties), "geometry": {"coordinates": [lon, lat, *_]}}:
            return properties | {"lon": lon, "lat": lat}
    return record


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def _match(path: Path, header: Sequence[str], columns: Columns) -> dict[str, int]:
    """Where each column is. Of several of its names, the earliest in `columns` wins."""
    plain = [_plain(cell) for cell in header]
    places = {}
    for name, aliases in columns.items():
        for alias in [each for each in map(_plain, (name, *aliases)) if each in plain][:1]:
            if plain.count(alias) > 1:
                raise InputError(f"{path}: {name} has {plain.count(alias)} columns; keep one")
            places[name] = plain.index(alias)
    return places


def _missing(
    places: Collection[str], header: Sequence[str], columns: Columns, optional: Collection[str]
) -> str:
    """What is wrong with a header, or nothing."""
    absent = [name for name in columns if name not in places and name not in optional]
    if places and not absent:
        return ""
    needed = ", ".join(name for name in columns if name not in optional)
    return (
        f"no column {', '.join(absent or columns)} in {', '.join(header)!r:.100}; "
        f"name the columns {needed}"
    )


def _find_header(
    path: Path, text: str, columns: Columns, optional: Collection[str]
) -> tuple[int, str, list[str]]:
    """The line, delimiter and cells that name the most columns."""
    best: tuple[dict[str, int], int, str, list[str]] = ({}, 0, ",", [])
    for line, content in enumerate(text.split("\n", HEADER_LINES)[:HEADER_LINES], 1):
        for delimiter in ",;\t|" if content.strip() else "":
            cells = next(csv.reader([content[:65_536]], delimiter=delimiter, skipinitialspace=True))
            places = _match(path, cells, columns)
            if not best[1] or len(places) > len(best[0]):
                best = (places, line, delimiter, [cell.strip() for cell in cells])
        if len(best[0]) == len(columns):
            break
    places, line, delimiter, header = best
    if not line:
        raise InputError(f"{path}: is empty; it needs the columns {', '.join(columns)}")
    if missing := _missing(places, header, columns, optional):
        raise InputError(f"{path}: line {line}: {missing}")
    return line, delimiter, header


def _rows(
    path: Path, text: str, header_line: int, delimiter: str, header: list[str]
) -> Iterator[tuple[int, list[str]]]:
    """The rows below the header, without blanks, comments and repeats of the header."""
    lines = islice(io.StringIO(text), header_line, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    width = len(header)
    try:
        for raw in reader:
            row, line = [cell.strip() for cell in raw], header_line + reader.line_num
            if not any(row) or row == header or (row[0][:1] == "#" and not any(row[1:])):
                continue
            if any(row[width:]):
                raise InputError(
                    f"{path}: line {line}: {len(row)} cells under {width} columns; "
                    f"put quotes around any cell that holds {delimiter!r}"
                )
            yield line, row + [""] * (width - len(row))
    except csv.Error as error:
        line = header_line + reader.line_num
        raise InputError(f"{path}: line {line}: {error}; look for an unclosed quote") from None
