"""Reads the columns that a reader wants from a file, as the scenario describes it."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from skyslice.errors import InputError, suggest
from skyslice.files.grids import MAX_ROWS, Grid, Texts, check_count, read_grid
from skyslice.files.headers import Columns, Match, matches, may_mean, plain
from skyslice.files.numbers import value_of
from skyslice.files.opening import MAX_BYTES, read_bytes
from skyslice.files.table import Cells, Table, folded
from skyslice.files.units import Unit, parse_unit, unit_in
from skyslice.scenario.files import Cell, DescribedFile, Source, described

_NAMED = 12
_TOTALS = "total", "totals", "grand total", "sum"


def read_table(
    source: Source, columns: Columns, max_rows: int = MAX_ROWS, max_bytes: int = MAX_BYTES
) -> Table:
    """It holds at least one row, and no more than `max_rows` once it is filtered."""
    source = described(source)
    return parse_table(source, read_bytes(source, max_bytes), columns, max_rows)


def parse_table(
    source: DescribedFile, data: bytes, columns: Columns, max_rows: int = MAX_ROWS
) -> Table:
    grid = read_grid(source, data, partial(header_score, source, columns))
    return table_of(source, grid, columns, max_rows)


def header_score(source: DescribedFile, columns: Columns, cells: Sequence[str]) -> int:
    """Columns that must be there count for more than any number of others."""
    own = {plain(each) for each in source.columns.values()} & set(map(plain, cells))
    found = [column for key, column in columns.items() if matches(cells, key, column)]
    return 1000 * len(own) + sum(1 if each.is_optional else 1000 for each in found)


def table_of(
    source: DescribedFile,
    grid: Grid,
    columns: Columns,
    max_rows: int = MAX_ROWS,
    measures: Mapping[str, tuple[int, Unit]] = {},
) -> Table:
    """`measures` are further columns, by place, whose numbers are given in base units."""
    notes = []
    if len(grid.lines) > 1 and folded(next(filter(None, grid.cells[-1]), "")) in _TOTALS:
        grid = grid.keeping(grid.lines != grid.lines[-1])
        notes.append(f"{source.path.name}: its last row is a total, and is left out.")
    grid = _filtered(source, grid)
    check_count(source, len(grid.lines), max_rows=max_rows // max(1, len(measures) // 2))
    used = {place_of(source, grid, name) for name in source.ignore}
    used |= {place for place, _ in measures.values()}
    renamed = _renamed(source, grid, columns)
    used |= {each.place for each in renamed.values()}
    found = {}
    for key, column in columns.items():
        fits = [each for each in matches(grid.header, key, column) if each.place not in used]
        if fits := [renamed[key]] if key in renamed else _usable(source, grid, key, fits):
            found[key] = _cells(grid, parse_unit(column.unit), fits)
            used |= {each.place for each in fits}
    _check_present(source, grid, columns, found)
    for key, (place, unit) in measures.items():
        found[key] = _cells(grid, Unit(unit.quantity, 1), [Match(0, place, unit)])
    used |= {place_of(source, grid, name) for name in source.where}
    unused = [
        name
        for place, name in enumerate(grid.header)
        if place not in used and name and any(grid.cells[:, place])
    ]
    _check_unused(source, unused, {k: v for k, v in columns.items() if k not in found})
    named = ", ".join(repr(name[:40]) for name in unused[:_NAMED])
    named += f" and {len(unused) - _NAMED} more" * (len(unused) > _NAMED)
    notes += [f"{source.path.name}: these columns are ignored: {named}."] * bool(unused)
    return Table(
        source, found, grid.lines, grid.unit, grid.delimiter, notes, unused, _too_wide(grid)
    )


def place_of(source: DescribedFile, grid: Grid, name: str) -> int:
    """Of a column that the scenario names."""
    for form in (str, folded, plain):
        places = [at for at, each in enumerate(grid.header) if form(each) == form(name)]
        if len(places) == 1:
            return places[0]
    hint = "keep one of them" if places else suggest(name, grid.header)
    raise InputError(f"{source.path}: {len(places) or 'no'} columns are named {name!r}; {hint}")


def _filtered(source: DescribedFile, grid: Grid) -> Grid:
    if not len(grid.lines):
        raise InputError(f"{source.path}: holds no rows; add at least one")
    for name, wanted in source.where.items():
        texts = grid.cells[:, place_of(source, grid, name)]
        values = wanted if isinstance(wanted, tuple) else (wanted,)
        is_wanted = {text: any(_is(text, each) for each in values) for text in set(texts)}
        grid = grid.keeping(np.array([is_wanted[text] for text in texts]))
        if not len(grid.lines):
            hint = suggest(str(wanted), is_wanted)
            raise InputError(f"{source.path}: where: no row has {name} = {wanted!r}; {hint}")
    return grid


def _is(text: str, value: Cell) -> bool:
    if isinstance(value, str | bool):
        return folded(text) == folded(str(value))
    return value_of(text) == value


def _renamed(source: DescribedFile, grid: Grid, columns: Columns) -> dict[str, Match]:
    """The scenario's name for a column gives its unit, or else the file's own name does."""
    renamed = {}
    for ours, theirs in source.columns.items():
        fits = {key: fit for key, each in columns.items() for fit in matches([ours], key, each)}
        if not fits:
            raise InputError(
                f"{source.path}: columns: no column {ours!r}; {suggest(ours, columns)}"
            )
        key = min(fits, key=lambda key: fits[key].rank)
        unit, wanted = fits[key].unit or unit_in(theirs), parse_unit(columns[key].unit)
        unit = unit if unit and wanted and unit.quantity == wanted.quantity else None
        renamed[key] = Match(0, place_of(source, grid, theirs), unit)
    return renamed


def _usable(source: DescribedFile, grid: Grid, key: str, fits: list[Match]) -> list[Match]:
    """The best of several columns, and any that is filled in just where those before it are not."""
    usable, filled = fits[:1], np.zeros(len(grid.lines), bool)
    for fit in fits[1:]:
        filled |= grid.cells[:, usable[-1].place] != ""
        own = grid.cells[:, fit.place] != ""
        if not (own & filled).any():
            usable.append(fit)
        elif fit.rank == fits[0].rank or (fit.unit and (own & ~filled).any()):
            names = " and ".join(repr(grid.header[each.place]) for each in (fits[0], fit))
            raise InputError(
                f"{source.path}: {key} has 2 columns, {names}; keep one, or ignore one"
            )
    return usable


def _cells(grid: Grid, unit: Unit | None, fits: list[Match]) -> Cells:
    texts: Texts = np.full(len(grid.lines), "", object)
    factors = np.ones(len(texts))
    for fit in reversed(fits):
        rows = (grid.cells[:, fit.place] != "") | (texts == "")
        texts[rows] = grid.cells[rows, fit.place]
        factors[rows] = fit.unit.size / unit.size if unit and fit.unit else 1
    return Cells(texts, unit, factors, has_unit=fits[0].unit is not None)


def _check_present(
    source: DescribedFile, grid: Grid, columns: Columns, found: Mapping[str, Cells]
) -> None:
    absent = [key for key, each in columns.items() if key not in found and not each.is_optional]
    if not absent:
        return
    fix = f'columns = {{ {absent[0]} = "ITS NAME" }}'
    if any(np.isfinite(value_of(name)) for name in grid.header):
        fix = 'header = ["NAME", ...]'
    raise InputError(
        f"{source.path}: no column {', '.join(absent)} in {', '.join(grid.header)!r:.100}; "
        f'rename the columns, or name the file as {{ path = "{source.path.name}", {fix} }}'
    )


def _check_unused(source: DescribedFile, unused: list[str], absent: Columns) -> None:
    for key, column in absent.items():
        for name in (name for name in unused if may_mean(name, column)):
            raise InputError(
                f"{source.path}: column {name!r} may be meant as {key}, but its name or its unit "
                f'is not understood; describe the file with columns = {{ {key} = "{name}" }}, '
                f'giving any other unit in that name, or with ignore = ["{name}"]'
            )


def _too_wide(grid: Grid) -> dict[int, str]:
    width = len(grid.header)
    is_beyond = grid.cells[:, width:] != ""
    return {
        int(grid.lines[row]): f"{width + 1 + np.flatnonzero(is_beyond[row])[-1]} cells under "
        f"{width} columns; put quotes around any cell that holds {grid.delimiter!r}"
        for row in np.flatnonzero(is_beyond.any(axis=1))
    }
