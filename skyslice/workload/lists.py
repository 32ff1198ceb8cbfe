"""Flow lists: a file with one flow in each row."""

import math
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from skyslice.arrays import Floats, Ints
from skyslice.files.headers import Column
from skyslice.files.reading import read_table
from skyslice.files.table import Table
from skyslice.files.times import DATE, clock_length_s, timeline
from skyslice.network import Network
from skyslice.scenario.traffic import MAX_MBPS, FlowList
from skyslice.workload import columns
from skyslice.workload.flow import UDP_HEADER_BYTES, Flow

_optional = partial(Column, is_optional=True)
_COLUMNS = {
    "start": Column("start time, time, t, timestamp, datetime, begin, arrival", "s"),
    "date": DATE,
    "end": _optional("end time, stop, stop time, finish", "s", hints="end stop finish until"),
    "source": columns.SOURCE,
    "destination": columns.DESTINATION,
    "slice": columns.SLICE,
    "bytes": _optional("size", "bytes", "volume, flow size, *", hints="size byte volume"),
    "rate_mbps": _optional(
        "rate",
        "Mbit/s",
        "bitrate, bandwidth, bw, throughput, speed, *",
        hints="rate bitrate bandwidth bw throughput speed",
    ),
    "duration_s": _optional("duration", "s", "dur, length", hints="dur length lifetime"),
    "protocol": _optional("proto, transport"),
    "congestion": _optional("congestion control, cc"),
    "source_terminal": _optional(),
    "destination_terminal": _optional(),
}
_PROTOCOLS = "tcp", "udp"
_MOST_BYTES = 1e15


class ListedFlows(NamedTuple):
    #: An array for each field of `Flow`, in order of start.
    fields: list[np.ndarray]
    notes: list[str]

    def flows(self) -> Iterator[Flow]:
        return map(Flow, *(each.tolist() for each in self.fields))


@lru_cache(maxsize=8)
def read_flow_list(network: Network, number: int) -> ListedFlows:
    """The list that is entry `number` of the scenario's workloads."""
    settings = network.scenario.workloads[number]
    assert isinstance(settings, FlowList)
    table = read_table(settings.file, _COLUMNS)
    return ListedFlows(table.read(partial(_fields, network, settings)), table.notes)


def listed_congestion(settings: FlowList) -> set[str]:
    """The congestion controls that the rows name."""
    return set(read_table(settings.file, _COLUMNS).texts("congestion", "")) - {""}


def _fields(network: Network, settings: FlowList, table: Table) -> list[np.ndarray]:
    times, stations = timeline(table, "start", end="end"), columns.station_numbers(network)
    start_s = settings.start_s + times.offsets_s
    source, destination = (table.choices(key, stations) for key in ("source", "destination"))
    size = np.ceil((settings.scale * table.numbers("bytes", math.inf, 1, _MOST_BYTES)).round(6))
    rate_bps = 1e6 * settings.scale * table.numbers("rate_mbps", math.inf, 1e-6, MAX_MBPS)
    duration_s = _durations_s(table, times.lengths_s)
    congestion = table.texts("congestion", "")
    udp = table.choices("protocol", {"tcp": 0, "udp": 1, "6": 0, "17": 1}, "tcp").astype(bool)
    udp |= (table.texts("protocol", "") == "") & np.isinf(size) & np.isfinite(rate_bps)
    for wrong, cause in (
        (source == destination, "source and destination are the same station; change one"),
        (udp & (congestion != ""), "a UDP flow has no congestion control; clear it, or use tcp"),
        (udp & np.isinf(rate_bps), "a UDP flow needs rate_mbps; fill it in, or use tcp"),
        (
            np.isinf(size) & np.isinf(rate_bps) & np.isinf(duration_s),
            "the flow has no bytes, rate_mbps or duration_s; fill in at least one",
        ),
    ):
        table.reject(wrong, cause)
    table.reject(
        ~network.talks[source, destination],
        lambda row: network.why_apart(source[row], destination[row]),
    )
    sized = udp & np.isfinite(size)
    packets = np.ceil(size[sized] / (settings.packet_bytes - UDP_HEADER_BYTES))
    sending_s = 8 * (size[sized] + UDP_HEADER_BYTES * packets) / rate_bps[sized]
    duration_s[sized] = np.minimum(duration_s[sized], sending_s)
    fields = start_s, columns.slices(network, table), source, destination, np.take(_PROTOCOLS, udp)
    limits = start_s + duration_s, rate_bps, size
    sending = (
        np.full(len(table), settings.packet_bytes),
        np.where(congestion, congestion, np.array(None)),
        _terminals(network, table, "source_terminal", source),
        _terminals(network, table, "destination_terminal", destination),
    )
    order = np.argsort(start_s, kind="stable")
    return [each[order] for each in (*fields, *limits, *sending)]


def _durations_s(table: Table, until_end_s: Floats) -> Floats:
    """Infinite where a row has neither a duration nor an end."""
    given_s = table.numbers("duration_s", math.nan, 1e-6, other_forms=clock_length_s)
    table.reject(until_end_s <= 0, "its end is not after its start")
    table.reject(
        abs(given_s - until_end_s) > 1,  # Times are often rounded to a second.
        lambda row: f"it ends after {until_end_s[row]:g} s, but its duration is {given_s[row]:g} s",
    )
    return np.nan_to_num(np.where(np.isnan(given_s), until_end_s, given_s), nan=math.inf)


def _terminals(network: Network, table: Table, column: str, stations: Ints) -> Ints:
    """The file counts them from 1. Where it names none, one is drawn."""
    counts, given = network.terminals[stations], table.numbers(column, math.nan, 1)
    is_named = ~np.isnan(given)
    table.reject(
        is_named & ((given > counts) | (given % 1 != 0)),
        lambda row: (
            f"{column} is {given[row]:g}, and {network.stations[stations[row]].name} "
            f"has 1 to {counts[row]}"
        ),
    )
    drawn = np.random.default_rng([network.scenario.seed, *column.encode()]).integers(counts)
    return np.where(is_named, given - 1, drawn).astype(int)
