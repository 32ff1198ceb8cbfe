"""Reads demand by station, slice and direction: a row for each sample, or a column a series."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from skyslice.arrays import Ints
from skyslice.errors import InputError, blaming
from skyslice.files.grids import read_grid
from skyslice.files.headers import Column
from skyslice.files.opening import read_bytes
from skyslice.files.reading import header_score, place_of, read_table, table_of
from skyslice.files.table import Table
from skyslice.files.times import timeline
from skyslice.files.units import unit_in
from skyslice.network import Network
from skyslice.scenario.files import described
from skyslice.scenario.traffic import DemandLog
from skyslice.slices import Direction
from skyslice.workload import columns
from skyslice.workload.samples import (
    TIME_COLUMNS,
    VALUE_COLUMNS,
    Samples,
    by_column,
    row_values,
    traffic_unit,
)

_COLUMNS = (
    TIME_COLUMNS
    | VALUE_COLUMNS
    | {
        "station": Column("site, terminal, station name", is_optional=True),
        "slice": columns.SLICE,
        "direction": Column("dir", is_optional=True),
    }
)
_DIRECTIONS = {
    **dict.fromkeys(("uplink", "up", "ul", "upload"), Direction.UPLINK),
    **dict.fromkeys(("downlink", "down", "dl", "download"), Direction.DOWNLINK),
}


def read_station_log(network: Network, settings: DemandLog, place: str) -> Samples:
    if settings.series:
        return _in_columns(network, settings, place)
    table = read_table(settings.file, _COLUMNS)
    for key in (key for key in ("station", "direction") if key not in table):
        raise InputError(
            f"{table.path}: no column {key}; add it, or say what each column holds in "
            f'{place}.series, as [{{ column = "...", station = "...", direction = "downlink" }}]'
        )
    return table.read(partial(_in_rows, network, settings, place))


def _in_rows(network: Network, settings: DemandLog, place: str, table: Table) -> Samples:
    keys = (
        table.choices("station", columns.station_numbers(network)),
        columns.slices(network, table),
        table.choices("direction", _DIRECTIONS),
    )
    shape = len(network.stations), len(network.scenario.slices), len(Direction)
    numbers, series = np.unique_inverse(np.ravel_multi_index(keys, shape))
    t_s, (values, is_volume) = timeline(table, "time", series=series).offsets_s, row_values(table)
    ends = _ends(network, settings, np.column_stack(np.unravel_index(numbers, shape)), place)
    rows = np.arange(len(table))
    return Samples(table, rows, series, t_s, values, np.full(len(ends), is_volume), ends)


def _in_columns(network: Network, settings: DemandLog, place: str) -> Samples:
    source, names = described(settings.file), {each.column for each in settings.series}

    def score(cells: Sequence[str]) -> int:
        return header_score(source, TIME_COLUMNS, cells) + len(names.intersection(cells))

    grid = read_grid(source, read_bytes(source), score)
    measures, logged = {}, []
    for number, each in enumerate(settings.series):
        own = f"{place}.series.{number}"
        with blaming(f"{own}.column"):
            at = place_of(source, grid, each.column)
        unit = traffic_unit(each.unit, f"{own}.unit", unit_in(grid.header[at]))
        measures[f"{each.column} (series {number})"] = at, unit
        station = network.station_index(each.station, f"{own}.station")
        index = columns.slice_index(network, each.slice, f"{own}.slice")
        logged.append((station, index, _DIRECTIONS[each.direction]))
    ends = _ends(network, settings, np.array(logged), place)
    return table_of(source, grid, TIME_COLUMNS, measures=measures).read(
        lambda table: by_column(table, list(measures), timeline(table, "time").offsets_s, ends)
    )


def _ends(network: Network, settings: DemandLog, logged: Ints, place: str) -> Ints:
    """From each series' station, slice and direction, its slice, source and destination.

    The far end is the nearest gateway. With PoPs it is the station's own PoP. Otherwise, unless
    gateways are named, they are the stations whose own demand the traffic would not alter.
    """
    place, path = f"{place}.gateways", described(settings.file).path
    named = [network.station_index(name, place) for name in settings.gateways]
    taken = np.zeros((len(network.stations), len(network.scenario.slices), len(Direction)), bool)
    taken[*logged.T] = True
    ends, sites = [], network.sky.sites
    for station, index, way in logged.tolist():
        name, free = network.stations[station].name, np.flatnonzero(~taken[:, index, 1 - way])
        if network.pop_of:
            other = network.pop_of[network.cell_index(name, str(path))]
        elif others := [each for each in named or free.tolist() if each != station]:
            other = others[np.linalg.norm(sites[others] - sites[station], axis=1).argmin()]
        else:
            raise InputError(
                f"{place}: no station is free to be the far end of the {Direction(way).label} of "
                f"{name} in {path}; add a station that the log does not name, or name in gateways "
                "the stations that may carry this traffic too"
            )
        ends.append((index, other, station) if way else (index, station, other))
    return np.array(ends)
