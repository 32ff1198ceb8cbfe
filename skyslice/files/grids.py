"""Turns CSV, a workbook, Parquet, JSON or KML into a header and rows of text."""

import csv
import io
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, repeat
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from skyslice.arrays import Bools, Ints
from skyslice.errors import InputError, suggest
from skyslice.files.headers import plain
from skyslice.files.opening import MAX_BYTES, PARQUET, WORKBOOKS, check_size, decoded
from skyslice.files.records import json_records, kml_records
from skyslice.files.units import parse_unit
from skyslice.scenario.files import DescribedFile

if TYPE_CHECKING:
    import pandas as pd

MAX_ROWS, MAX_CELLS = 2_000_000, 30_000_000
#: How far down the header may be, below titles and comments.
HEADER_LINES = 50
_DELIMITERS, _SPACES = (",", ";", "\t", "|"), r"\s+"

Texts = NDArray[np.object_]
#: How much a row looks like the header. The highest is taken for it.
Score = Callable[[Sequence[str]], int]


@dataclass(frozen=True, eq=False)
class Grid:
    header: list[str]
    #: By row and column. It is wider than the header if a row is.
    cells: Texts
    #: Where each row is in the file, as a `unit`.
    lines: Ints
    unit: str = "line"
    #: Empty if the file keeps numbers as numbers.
    delimiter: str = ""

    def keeping(self, rows: Bools) -> Self:
        return self if rows.all() else replace(self, cells=self.cells[rows], lines=self.lines[rows])


def read_grid(source: DescribedFile, data: bytes, score: Score) -> Grid:
    if data.startswith(PARQUET):
        return _parquet(source, data)
    if data.startswith(WORKBOOKS):
        return _workbook(source, data, score)
    text = decoded(source, data)
    if re.match(r'\s*(\{|\[\s*[\[\]{"/])', text) or source.path.suffix.lower() == ".json":
        check_count(source, text.count("{") - 1)
        return grid_of_records(source, json_records(source.path, text))
    if re.match(r"\s*<[?!\w]", text):
        return grid_of_records(source, kml_records(source.path, text))
    return _delimited(source, text, score)


def grid_of_records(source: DescribedFile, records: Sequence[Mapping[str, Any]]) -> Grid:
    import pandas as pd

    check_count(source, len(records), len({key for each in records for key in each}))
    return _of_frame(pd.DataFrame(records, dtype=object))


def check_count(source: DescribedFile, rows: int, width: int = 1, max_rows: int = MAX_ROWS) -> None:
    if rows > max_rows:
        raise InputError(f"{source.path}: more than the limit of {max_rows:,} rows; trim it")
    if rows * width > MAX_CELLS:
        raise InputError(f"{source.path}: more than the limit of {MAX_CELLS:,} cells; trim it")


def _of_frame(frame: "pd.DataFrame") -> Grid:
    return Grid(list(map(str, frame.columns)), _texts(frame), 1 + np.arange(len(frame)), "record")


def _texts(frame: "pd.DataFrame") -> Texts:
    values = frame.astype(object).where(frame.notna(), "").to_numpy()
    return np.frompyfunc(lambda value: str(value).strip(), 1, 1)(values)


def _parquet(source: DescribedFile, data: bytes) -> Grid:
    from pyarrow import ArrowException, parquet

    try:
        file = parquet.ParquetFile(io.BytesIO(data))
        check_count(source, file.metadata.num_rows, file.metadata.num_columns)
        groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
        check_size(source, sum(each.total_byte_size for each in groups), MAX_BYTES)
        frame = file.read().to_pandas()
    except (ArrowException, OSError) as error:
        raise InputError(f"{source.path}: cannot be read as Parquet: {error}") from None
    return _of_frame(frame.reset_index(drop=not any(frame.index.names)))


def _workbook(source: DescribedFile, data: bytes, score: Score) -> Grid:
    import pandas as pd
    from python_calamine import CalamineError

    try:
        book = pd.ExcelFile(io.BytesIO(data), engine="calamine")
        if source.sheet and source.sheet not in book.sheet_names:
            hint = suggest(source.sheet, map(str, book.sheet_names))
            raise InputError(f"{source.path}: no sheet {source.sheet!r}; {hint}")
        wanted = [source.sheet] if source.sheet else None
        frames = pd.read_excel(book, wanted, header=None, dtype=object, na_filter=False)
    except CalamineError as error:
        raise InputError(f"{source.path}: cannot be read as a workbook: {error}") from None
    sheets = {name: _texts(frame) for name, frame in frames.items() if len(frame)}
    if not sheets:
        raise InputError(f"{source.path}: is empty")
    scores = {
        name: [0 if source.header else score(row.tolist()) for row in cells[:HEADER_LINES]]
        for name, cells in sheets.items()
    }
    best = max(map(max, scores.values()))
    name, *others = (name for name in sheets if best in scores[name])
    if others and (best or source.header):
        raise InputError(f"{source.path}: choose a sheet: {', '.join([name, *others])}")
    cells, below = sheets[name], 0 if source.header else scores[name].index(best) + 1
    header = list(source.header) or cells[below - 1].tolist()
    return _tidied(source, Grid(header, cells[below:], 1 + np.arange(below, len(cells)), "row"))


def _delimited(source: DescribedFile, text: str, score: Score) -> Grid:
    import pandas as pd

    check_count(source, text.count("\n") - text.count("\n\n") - HEADER_LINES)
    above, delimiter, header = _find_header(source, text, score)
    rest = text.split("\n", above)[above:]
    lines = rest[0].removesuffix("\n").split("\n") if rest else []
    if "#" in text or "```" in text:  # A comment may hold any delimiters and quotes.
        lines = ["" if line.startswith(("# ", "##", "```")) else line for line in lines]
    spaced = delimiter == _SPACES
    gaps = (
        (len(x.split()) - 1 for x in lines) if spaced else map(str.count, lines, repeat(delimiter))
    )
    width = max(len(header), 1 + max(gaps, default=0))
    check_count(source, len(lines) - lines.count(""), width)
    try:
        frame = pd.read_csv(
            # The first row sets the width.
            io.BytesIO("\n".join([("_" + delimiter[: not spaced] + " ") * width, *lines]).encode()),
            sep=delimiter,
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        row = re.search(r"(?:row|line) (\d+)", str(error))
        place = f"line {above + int(row[1])}: " if row else ""
        raise InputError(f"{source.path}: {place}look for an unclosed quote") from None
    cells = np.frompyfunc(str.strip, 1, 1)(frame.to_numpy()[1:, :width])
    places = above + 1 + np.arange(len(cells))
    if len(cells) < len(lines):  # Some cells hold line breaks.
        breaks = np.array(["".join(row).count("\n") for row in frame.to_numpy()[1:]], int)
        places += np.cumsum(breaks) - breaks
    return _tidied(source, Grid(header, cells, places, delimiter=delimiter))


def _find_header(source: DescribedFile, text: str, score: Score) -> tuple[int, str, list[str]]:
    """The number of lines above the first row, the delimiter, and the header."""
    lines = islice(enumerate(re.finditer(r".*\n?", text), 1), HEADER_LINES)
    splits = [
        (number, delimiter, _split(line[0][:1_000_000], delimiter))
        for number, line in lines
        if line[0].strip()
        for delimiter in [each for each in _DELIMITERS if each in line[0]] or [_SPACES]
    ]
    if not splits:
        raise InputError(f"{source.path}: is empty")
    if not source.header:
        # Of equals, a comment comes last, and a title that is split at its spaces next to last.
        return max(splits, key=lambda s: (score(s[2]), s[2][0][:1] != "#", s[1] != _SPACES))
    for _, delimiter, cells in splits:
        if len(cells) == len(source.header) and cells[0][:1] != "#":
            return 0, delimiter, list(source.header)
    raise InputError(f"{source.path}: header names {len(source.header)} columns, and no row has")


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == _SPACES:
        return line.lstrip("# ").split() or [""]
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return [""]
    return [cell.strip() for cell in cells]


def _tidied(source: DescribedFile, grid: Grid) -> Grid:
    """Without blank rows, comments and repeats of the header. A row of units joins the header."""
    if grid.cells.shape[1] < len(grid.header):
        raise InputError(f"{source.path}: header names more columns than the file has")
    filled, first = (grid.cells != "").sum(axis=1), grid.cells[:, 0]
    kept = filled > 0
    for row in np.flatnonzero(filled == 1):
        kept[row] = not first[row].startswith("#")
    names = list(map(plain, grid.header))
    for row in np.flatnonzero((first == grid.header[0]) | (first == names[0])):
        kept[row] &= list(map(plain, grid.cells[row, : len(names)])) != names
    grid = grid.keeping(kept)
    units = [cell for row in grid.cells[:1] for cell in row]
    if units and all(parse_unit(cell) or not plain(cell) for cell in units):
        header = [f"{name} {unit}".strip() for name, unit in zip(grid.header, units, strict=False)]
        return replace(grid, header=header, cells=grid.cells[1:], lines=grid.lines[1:])
    return grid
