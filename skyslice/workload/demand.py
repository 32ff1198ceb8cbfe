"""Demand logs and traffic matrices: rates by time, replayed as UDP flows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count

import numpy as np

from skyslice.arrays import Bools, Floats, Ints
from skyslice.errors import InputError
from skyslice.network import Network
from skyslice.scenario.traffic import MAX_MBPS, DemandLog, FlowList, Log
from skyslice.workload.flow import Flow
from skyslice.workload.matrices import MatrixReader
from skyslice.workload.samples import Samples, has_times
from skyslice.workload.station_logs import read_station_log

#: Rows further apart than this many of their series' usual steps have a gap between them.
_GAP_STEPS = 1.5
#: Packets are made small enough that a window holds this many, so that one more is only 2%.
_PACKETS_A_WINDOW = 50
_SMALLEST_PACKET_BYTES = 64
_CHUNK_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Demand:
    """Stretches of constant rate, in order of start, in wall seconds from the log's beginning."""

    settings: Log
    start_s: Floats
    stop_s: Floats
    rate_bps: Floats
    #: Each stretch's slice, source and destination.
    ends: Ints
    #: Infinite for a matrix without times.
    length_s: float
    gaps: int
    notes: list[str]


@lru_cache(maxsize=8)
def read_demand(network: Network, number: int) -> Demand:
    """The log that is entry `number` of the scenario's workloads."""
    settings, place = network.scenario.workloads[number], f"workloads.{number}"
    assert not isinstance(settings, FlowList)
    if isinstance(settings, DemandLog):
        samples = read_station_log(network, settings, place)
    else:
        samples = MatrixReader(network, settings, place).read()
    samples = _one_for_each_time(samples, settings, place)
    table, rows, series, t_s, values, *_ = samples

    last = np.append(np.diff(series) != 0, True)
    next_s = np.append(t_s[1:], 0)
    lone_step_s = network.scenario.slicing.window_s if has_times(table) else math.inf
    step_s = settings.interval_s or _steps_s(t_s, last, lone_step_s)
    if samples.is_volume.any() and not (settings.interval_s or np.ptp(t_s)):
        raise InputError(f"{place}.interval_s: say in how long the volumes of {table.path} passed")
    mbps = np.where(samples.is_volume[series], 8 * values / step_s, values) / 1e6
    far = ~last & (next_s - t_s > _GAP_STEPS * step_s)
    empty = np.isnan(mbps)
    if settings.gaps == "refuse" and (far | empty).any():
        at = int((far | empty).argmax())
        cause = (
            "a rate is empty" if empty[at] else f"the next row is {next_s[at] - t_s[at]:g} s later"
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
        raise InputError(f"{place}.skip_s: it skips the whole of {table.path}; lower it")
    kept = np.flatnonzero((mbps[firsts] > 0) & (stop_s > 0))
    kept = kept[np.argsort(start_s[kept], kind="stable")]
    ends, gaps = samples.ends[series[firsts[kept]]], int((far | empty).sum())
    stretches = start_s[kept], stop_s[kept], 1e6 * mbps[firsts[kept]], ends
    return Demand(settings, *stretches, float(stop_s.max()), gaps, table.notes)


def replay(demand: Demand, window_s: float) -> Iterator[Flow]:
    """A flow for each stretch, made only when it is asked for."""
    settings = demand.settings
    repeats = settings.repeat and len(demand.start_s) and math.isfinite(demand.length_s)
    for past_s in (lap * demand.length_s for lap in count()) if repeats else [0.0]:
        origin_s = settings.start_s + past_s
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


def _one_for_each_time(samples: Samples, settings: Log, place: str) -> Samples:
    """Series by series in order of time, with one sample for those that share a time."""
    table, order = samples.table, np.lexsort((samples.t_s, samples.series))
    values = samples.values[order]
    again = (np.diff(samples.series[order]) == 0) & (np.diff(samples.t_s[order]) == 0)
    conflicts = np.flatnonzero(again & (np.diff(np.nan_to_num(values, nan=-1)) != 0))
    firsts = np.flatnonzero(np.append(True, ~again))
    if len(conflicts) and settings.conflicts == "refuse":
        earlier, later = samples.rows[order[conflicts[0] :][:2]]
        raise table.error(
            later,
            f"{table.unit} {table.lines[earlier]} gives another rate for the same time and series; "
            f'check that the times have kept their seconds, or set {place}.conflicts = "mean"',
        )
    if len(conflicts):
        table.notes.append(f"{table.path.name}: rows that share a time are taken at their mean.")
        values = np.add.reduceat(values, firsts) / np.diff(firsts, append=len(values))
    else:
        values = values[firsts]
    kept = order[firsts]
    return samples._replace(
        rows=samples.rows[kept], series=samples.series[kept], t_s=samples.t_s[kept], values=values
    )


def _steps_s(t_s: Floats, last: Bools, otherwise_s: float) -> Floats:
    """For each row, the median time between its series' rows; for a lone row, the whole log's."""

    def median(spacings: Floats, otherwise: float) -> float:
        return float(np.quantile(spacings, 0.5, method="lower")) if len(spacings) else otherwise

    overall_s = median(np.diff(np.unique(t_s)), otherwise_s)
    parts = np.split(t_s, np.flatnonzero(last)[:-1] + 1)
    return np.repeat([median(np.diff(each), overall_s) for each in parts], list(map(len, parts)))
