"""Flow lists: a file with one flow in each row."""

import math
from collections.abc import Iterator

import numpy as np

from skyslice.arrays import Ints
from skyslice.files.tables import Table, read_table
from skyslice.network import Network
from skyslice.scenario.traffic import MAX_MBPS, FlowList
from skyslice.workload import columns
from skyslice.workload.flow import UDP_HEADER_BYTES, Flow

_COLUMNS = {
    "start": ("start_s", "start_time", "time", "time_s", "t_s", "timestamp"),
    "source": ("src", "from"),
    "destination": ("dst", "dest", "to"),
    "slice": (),
    "bytes": ("size_bytes", "size"),
    "rate_mbps": ("mbps", "Mbit/s", "rate (Mbit/s)", "rate"),
    "duration_s": ("duration",),
    "protocol": ("proto",),
    "congestion": ("congestion_control", "cc"),
    "source_terminal": (),
    "destination_terminal": (),
}
_OPTIONAL = [key for key in _COLUMNS if key not in ("start", "source", "destination")]
_PROTOCOLS = "tcp", "udp"


def listed_flows(network: Network, settings: FlowList) -> Iterator[Flow]:
    table = read_table(settings.file, _COLUMNS, _OPTIONAL)
    start_s = settings.start_s + columns.times_s(table, "start")
    source, destination = (
        columns.stations(network, table, key) for key in ("source", "destination")
    )
    size = np.ceil(settings.scale * table.numbers("bytes", math.inf, 1, 1e15))
    rate_bps = 1e6 * settings.scale * table.numbers("rate_mbps", math.inf, 1e-6, MAX_MBPS)
    duration_s = table.numbers("duration_s", math.inf, 1e-6)
    congestion = np.array(table.texts("congestion", ""), object)
    named = np.array(table.texts("protocol", "")) != ""
    udp = columns.choices(table, "protocol", {"tcp": 0, "udp": 1}, "tcp").astype(bool)
    udp |= ~named & np.isinf(size) & np.isfinite(rate_bps)
    for wrong, cause in (
        (source == destination, "source and destination are the same station; change one"),
        (udp & (congestion != ""), "a UDP flow has no congestion control; clear it, or use tcp"),
        (udp & np.isinf(rate_bps), "a UDP flow needs rate_mbps; fill it in, or use tcp"),
        (
            np.isinf(size) & np.isinf(rate_bps) & np.isinf(duration_s),
            "the flow has no bytes, rate_mbps or duration_s; fill in at least one",
        ),
    ):
        if wrong.any():
            raise table.error(int(wrong.argmax()), cause)
    for row in np.flatnonzero(~network.talks[source, destination])[:1].tolist():
        raise table.error(row, network.why_apart(source[row], destination[row]))
    sized = udp & np.isfinite(size)
    packets = np.ceil(size[sized] / (settings.packet_bytes - UDP_HEADER_BYTES))
    sending_s = 8 * (size[sized] + UDP_HEADER_BYTES * packets) / rate_bps[sized]
    duration_s[sized] = np.minimum(duration_s[sized], sending_s)
    fields = start_s, columns.slices(network, table), source, destination, np.take(_PROTOCOLS, udp)
    limits = start_s + duration_s, rate_bps, size
    order = np.argsort(start_s, kind="stable")
    sending = (
        np.full(len(table), settings.packet_bytes),
        np.where(congestion, congestion, np.array(None)),
        _terminals(network, table, "source_terminal", source),
        _terminals(network, table, "destination_terminal", destination),
    )
    return map(Flow, *(each[order].tolist() for each in (*fields, *limits, *sending)))


def listed_congestion(settings: FlowList) -> set[str]:
    """The congestion controls that the rows name."""
    return set(read_table(settings.file, _COLUMNS, _OPTIONAL).texts("congestion", "")) - {""}


def _terminals(network: Network, table: Table, column: str, stations: Ints) -> Ints:
    """The file counts them from 1. Where it names none, one is drawn."""
    counts, given = network.terminals[stations], table.numbers(column, math.nan, 1)
    is_named = ~np.isnan(given)
    for row in np.flatnonzero(is_named & ((given > counts) | (given % 1 != 0)))[:1].tolist():
        station = network.stations[stations[row]].name
        raise table.error(row, f"{column} is {given[row]:g}, and {station} has 1 to {counts[row]}")
    drawn = np.random.default_rng([network.scenario.seed, *column.encode()]).integers(counts)
    return np.where(is_named, given - 1, drawn).astype(int)
