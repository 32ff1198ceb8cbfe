"""Demand logs: rates by time, station, slice and direction, replayed as UDP flows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count

import numpy as np

from skyslice.arrays import Bools, Floats, Ints
from skyslice.errors import InputError
from skyslice.files.tables import Table, read_table
from skyslice.network import Network
from skyslice.scenario.traffic import MAX_MBPS, DemandLog
from skyslice.slices import Direction
from skyslice.workload import columns
from skyslice.workload.flow import Flow

_COLUMNS = {
    "time": ("time_s", "t_s", "timestamp", "datetime", "date_time", "time_utc", "t"),
    "station": ("site", "terminal"),
    "slice": (),
    "direction": ("dir",),
    "mbps": ("Mbit/s", "rate_mbps", "demand_mbps", "rate (Mbit/s)", "demand (Mbit/s)"),
}
_DIRECTIONS = {
    **dict.fromkeys(("uplink", "up", "ul"), Direction.UPLINK),
    **dict.fromkeys(("downlink", "down", "dl"), Direction.DOWNLINK),
}
#: Rows further apart than this many of their series' usual steps have a gap between them.
_GAP_STEPS = 1.5
#: Packets are made small enough that a window holds this many, so that one more is only 2%.
_PACKETS_A_WINDOW = 50
_SMALLEST_PACKET_BYTES = 64
_CHUNK_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Demand:
    """Stretches of constant rate, in order of start, in wall seconds from the log's beginning."""

    settings: DemandLog
    start_s: Floats
    stop_s: Floats
    rate_bps: Floats
    #: Each stretch's slice, source and destination.
    ends: Ints
    length_s: float
    gaps: int


@lru_cache(maxsize=8)
def read_demand(network: Network, number: int) -> Demand:
    """The log that is entry `number` of the scenario's workloads."""
    settings = network.scenario.workloads[number]
    assert isinstance(settings, DemandLog)
    table = read_table(settings.file, _COLUMNS, ["slice"])
    shape = len(network.stations), len(network.scenario.slices), len(Direction)
    places = (
        columns.stations(network, table, "station"),
        columns.slices(network, table),
        columns.choices(table, "direction", _DIRECTIONS),
    )
    t_s, mbps = columns.times_s(table, "time"), table.numbers("mbps", math.nan, 0, 1e9)
    series = np.ravel_multi_index(places, shape)
    rows = _ordered(table, series, t_s, mbps)
    series, t_s, mbps = series[rows], t_s[rows], mbps[rows]
    ends = _ends(network, settings, np.unique(series), shape, f"workloads.{number}.gateways")

    last = np.append(np.diff(series) != 0, True)
    next_s = np.append(t_s[1:], 0)
    step_s = settings.interval_s or _steps_s(t_s, last, network.scenario.slicing.window_s)
    far = ~last & (next_s - t_s > _GAP_STEPS * step_s)
    empty = np.isnan(mbps)
    if settings.gaps == "refuse" and (far | empty).any():
        at = int((far | empty).argmax())
        cause = (
            "mbps is empty" if empty[at] else f"the next row is {next_s[at] - t_s[at]:g} s later"
        )
        raise table.error(rows[at], f'{cause}; fill the gap, or set gaps to "hold" or "zero"')
    stop_s = np.where(last | (far & (settings.gaps == "zero")), t_s + step_s, next_s)
    if settings.gaps == "hold":
        mbps = mbps[np.maximum.accumulate(np.arange(len(mbps)) * (~empty | np.roll(last, 1)))]
    mbps = settings.scale * np.nan_to_num(mbps)
    if mbps.max() > MAX_MBPS:
        cause = f"{mbps.max():g} Mbit/s is above the limit of {MAX_MBPS:,}"
        raise table.error(rows[mbps.argmax()], f"{cause}; check the unit, or lower scale")

    # Rows that only go on at the same rate are one stretch.
    goes_on = ~last[:-1] & (mbps[1:] == mbps[:-1]) & (stop_s[:-1] == t_s[1:])
    firsts = np.flatnonzero(np.append(True, ~goes_on))
    stop_s = (stop_s[np.append(~goes_on, True)] - settings.skip_s) / settings.speed
    start_s = (t_s[firsts] - settings.skip_s).clip(0) / settings.speed
    if stop_s.max() <= 0:
        raise InputError(f"workloads.{number}.skip_s: it skips the whole of {table.path}; lower it")
    kept = np.flatnonzero((mbps[firsts] > 0) & (stop_s > 0))
    kept = kept[np.argsort(start_s[kept], kind="stable")]
    stretches = start_s[kept], stop_s[kept], 1e6 * mbps[firsts[kept]], ends[series[firsts[kept]]]
    return Demand(settings, *stretches, float(stop_s.max()), int((far | empty).sum()))


def replay(demand: Demand, window_s: float) -> Iterator[Flow]:
    """A flow for each stretch, made only when it is asked for."""
    settings = demand.settings
    for lap in count() if settings.repeat and len(demand.start_s) else [0]:
        origin_s = settings.start_s + lap * demand.length_s
        for first in range(0, len(demand.start_s), _CHUNK_ROWS):
            part = slice(first, first + _CHUNK_ROWS)
            start_s, stop_s, rate_bps = (
                demand.start_s[part],
                demand.stop_s[part],
                demand.rate_bps[part],
            )
            sizes = rate_bps / 8 * np.minimum(window_s, stop_s - start_s) / _PACKETS_A_WINDOW
            sizes = np.ceil(sizes).clip(_SMALLEST_PACKET_BYTES, settings.packet_bytes).astype(int)
            fields = origin_s + start_s, *demand.ends[part].T, origin_s + stop_s, rate_bps, sizes
            for t_s, index, a, b, until_s, rate, size in zip(
                *(each.tolist() for each in fields), strict=True
            ):
                yield Flow(t_s, index, a, b, "udp", until_s, rate, math.inf, size)


def _ordered(table: Table, series: Ints, t_s: Floats, mbps: Floats) -> Ints:
    """The rows, series by series in order of time, without those that only repeat another."""
    rows = np.lexsort((t_s, series))
    again = (np.diff(series[rows]) == 0) & (np.diff(t_s[rows]) == 0)
    differs = np.diff(np.nan_to_num(mbps[rows], nan=-1)) != 0
    for at in np.flatnonzero(again & differs)[:1]:
        raise table.error(
            rows[at + 1],
            f"{table.unit} {table.lines[rows[at]]} gives another rate for the same time, station, "
            "slice and direction; keep one, and check that the times have kept their seconds",
        )
    return rows[np.append(True, ~again)]


def _steps_s(t_s: Floats, last: Bools, otherwise_s: float) -> Floats:
    """For each row, the median time between its series' rows; for a lone row, the whole log's."""

    def median(spacings: Floats, otherwise: float) -> float:
        return float(np.quantile(spacings, 0.5, method="lower")) if len(spacings) else otherwise

    overall_s = median(np.diff(np.unique(t_s)), otherwise_s)
    parts = np.split(t_s, np.flatnonzero(last)[:-1] + 1)
    return np.repeat([median(np.diff(each), overall_s) for each in parts], list(map(len, parts)))


def _ends(
    network: Network, settings: DemandLog, logged: Ints, shape: tuple[int, int, int], place: str
) -> Ints:
    """For each series: its slice, source and destination. The far end is the nearest gateway.

    With PoPs it is the station's own PoP. Otherwise, unless gateways are named, they are the
    stations whose own demand the traffic would not alter.
    """
    named = [network.station_index(name, place) for name in settings.gateways]
    taken = np.zeros(shape, bool)
    taken.flat[logged] = True
    ends, sites = np.zeros((taken.size, 3), np.int64), network.sky.sites
    for number, (station, index, way) in zip(logged, np.argwhere(taken), strict=True):
        if network.pop_of:
            pop = network.pop_of[
                network.cell_index(network.stations[station].name, str(settings.file))
            ]
            ends[number] = (index, pop, station) if way else (index, station, pop)
            continue
        free = np.flatnonzero(~taken[:, index, 1 - way]).tolist()
        if not (others := [each for each in named or free if each != station]):
            raise InputError(
                f"{place}: no station is free to be the far end of the {Direction(way).label} of "
                f"{network.stations[station].name} in {settings.file}; add a station that the log "
                "does not name, or name in gateways the stations that may carry this traffic too"
            )
        other = others[np.linalg.norm(sites[others] - sites[station], axis=1).argmin()]
        ends[number] = (index, other, station) if way else (index, station, other)
    return ends
