"""Reads a traffic matrix: a square, a column for each pair, or a row for each sample."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from skyslice.arrays import Floats, Ints
from skyslice.errors import InputError, suggest
from skyslice.files.grids import Grid, read_grid
from skyslice.files.headers import Column, matches
from skyslice.files.opening import read_bytes
from skyslice.files.reading import header_score, table_of
from skyslice.files.table import Table, name_finder
from skyslice.files.times import timeline
from skyslice.files.units import Quantity, Unit
from skyslice.network import Network
from skyslice.scenario.files import described
from skyslice.scenario.traffic import TrafficMatrix
from skyslice.workload import columns
from skyslice.workload.samples import (
    TIME_COLUMNS,
    VALUE_COLUMNS,
    Samples,
    by_column,
    has_times,
    row_values,
    traffic_unit,
)

_ROW_COLUMNS = (
    TIME_COLUMNS
    | VALUE_COLUMNS
    | {
        "source": columns.SOURCE,
        "destination": columns.DESTINATION,
        "slice": columns.SLICE,
    }
)
_BETWEEN = re.compile(r"\s*(?:->|=>|[→>_:,|–-]| to )\s*")


class MatrixReader:
    def __init__(self, network: Network, settings: TrafficMatrix, place: str) -> None:
        self._network, self._settings, self._place = network, settings, place
        self._source = described(settings.file)
        own = settings.stations
        own = own if isinstance(own, dict) else {str(at): name for at, name in enumerate(own)}
        self._known = columns.station_numbers(network) | {
            label: network.station_index(name, f"{place}.stations") for label, name in own.items()
        }
        self._station = name_finder(self._known)

    def read(self) -> Samples:
        source = self._source
        grid = read_grid(source, read_bytes(source), self._score)
        if "destination" in source.columns or matches(
            grid.header, "destination", columns.DESTINATION
        ):
            if self._settings.unit:
                raise InputError(f"{self._place}.unit: {source.path} names its own; remove it")
            samples = table_of(source, grid, _ROW_COLUMNS).read(self._in_rows)
        else:
            samples = self._in_columns(grid)
        return self._between_stations(samples)

    def _score(self, cells: Sequence[str]) -> int:
        named = sum(self._station(cell) >= 0 or bool(self._pair(cell)) for cell in set(cells))
        return 3 * header_score(self._source, _ROW_COLUMNS, cells) + named

    def _pair(self, name: str) -> tuple[int, int] | None:
        splits = ((name[: x.start()], name[x.end() :]) for x in _BETWEEN.finditer(name[:200]))
        pairs = {(self._station(a), self._station(b)) for a, b in splits}
        return next((pair for pair in pairs if min(pair) >= 0), None)

    def _in_rows(self, table: Table) -> Samples:
        keys = (
            columns.slices(self._network, table, self._settings.slice),
            *(table.choices(key, self._known) for key in ("source", "destination")),
        )
        ends, series = np.unique(np.column_stack(keys), axis=0, return_inverse=True)
        values, is_volume = row_values(table)
        t_s, rows = _times_s(table, series), np.arange(len(table))
        return Samples(table, rows, series, t_s, values, np.full(len(ends), is_volume), ends)

    def _in_columns(self, grid: Grid) -> Samples:
        """Each column is a pair's, or else in a square a destination's."""
        unit = traffic_unit(self._settings.unit, f"{self._place}.unit")
        index = columns.slice_index(self._network, self._settings.slice, f"{self._place}.slice")
        header = [name if name not in self._source.ignore else "" for name in grid.header]
        if pairs := {name: pair for name in header if (pair := self._pair(name))}:
            table = self._table(grid, list(pairs), unit, TIME_COLUMNS)
            ends = np.array([(index, *pair) for pair in pairs.values()])
            return table.read(lambda table: by_column(table, list(pairs), _times_s(table), ends))
        names = [name for name in header if self._station(name) >= 0]
        is_labelled = bool(matches(header, "source", columns.SOURCE))
        if (
            header[0] in names and not is_labelled
        ):  # The rows have no names, so they are in the columns' order.
            if len(grid.lines) != len(names):
                raise InputError(f"{self._source.path}: name each row's station in a first column")
            grid = replace(
                grid, header=["", *header], cells=np.insert(grid.cells, 0, names, axis=1)
            )
        if not is_labelled:
            grid = replace(grid, header=["source", *grid.header[1:]])
        table = self._table(grid, names, unit, TIME_COLUMNS | {"source": columns.SOURCE})
        return table.read(lambda table: self._in_a_square(table, names, index))

    def _table(self, grid: Grid, names: list[str], unit: Unit, others: dict[str, Column]) -> Table:
        measures = {name: (grid.header.index(name), unit) for name in names}
        table = table_of(self._source, grid, others, measures=measures)
        twice = [name for name in names if grid.header.count(name) > 1]
        if unknown := twice or table.ignored or ([] if names else grid.header):
            raise InputError(
                f"{table.path}: column {unknown[0]!r} is not a pair or a station of its own "
                f"({suggest(unknown[0], self._known)}); say which stations the file means in "
                f"{self._place}.stations, or ignore the column"
            )
        return table

    def _in_a_square(self, table: Table, names: list[str], index: int) -> Samples:
        sources, source_of = np.unique_inverse(table.choices("source", self._known))
        values = np.concatenate([table.numbers(name, math.nan, 0) for name in names])
        places, rows = np.divmod(np.arange(len(values)), len(table))
        ends = np.array([(index, a, self._station(name)) for name in names for a in sources])
        is_volume = np.full(len(ends), table.columns[names[0]].unit == Unit(Quantity.SIZE, 1))
        series, t_s = places * len(sources) + source_of[rows], _times_s(table, source_of)[rows]
        return Samples(table, rows, series, t_s, np.nan_to_num(values), is_volume, ends)

    def _between_stations(self, samples: Samples) -> Samples:
        """Without the diagonal, whose traffic never leaves its station."""
        network, table, (_, source, destination) = self._network, samples.table, samples.ends.T
        is_used = np.bincount(samples.series, samples.values > 0, len(source)) > 0
        is_local = source == destination
        if (is_used & is_local).any():
            table.notes.append(f"{table.path.name}: what a station sends to itself is left out.")
        for at in np.flatnonzero(is_used & ~is_local & ~network.talks[source, destination]):
            raise InputError(f"{table.path}: {network.why_apart(source[at], destination[at])}")
        return samples._replace(values=np.where(is_local[samples.series], 0, samples.values))


def _times_s(table: Table, series: Ints | None = None) -> Floats:
    if not has_times(table):
        return np.zeros(len(table))
    return timeline(table, "time", series=series).offsets_s
