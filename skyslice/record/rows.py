"""The record's tables, each as the type of its rows. `t_s` is wall seconds on the run's clock."""

from enum import StrEnum
from typing import NamedTuple, get_args

FORMAT = 3
#: The causes in `drops` that are the machine's doing, and not the emulated network's.
MACHINE_DROPS = "buffer", "overrun", "send", "sender", "switch"


class LossCause(StrEnum):
    """The values of `lost` in `probes`."""

    HANDOVER = "handover"
    COVERAGE = "coverage"
    FAULT = "fault"
    LINK = "link"
    QUEUE = "queue"
    MACHINE = "machine"
    OTHER = "other"


class LinkDrop(StrEnum):
    """The causes in `drops` that are an emulated link's doing."""

    DOWN = "down"
    QUEUE = "queue"
    LOSS = "loss"


class RunRow(NamedTuple):
    key: str
    value: str


class WindowRow(NamedTuple):
    """One slice in one pool for one window, as one allocator saw it."""

    t_s: float
    station: str
    direction: str
    slice: str
    allocator: str
    shadow: int
    #: Whole, unless a beam or a satellite that stations share had too few for all.
    blocks: int | float
    requested_blocks: float
    peak_blocks: float
    violated: int
    rate_per_block_bps: float
    offered_bps: float
    dropped_bps: float
    #: Whether the slice has had nothing but probes in this pool so far.
    idle: int = 0
    #: The mean wait in the slice's queue, of what left it.
    queued_ms: float | None = None


class ProbeRow(NamedTuple):
    """One round trip. A lost probe has no `rtt_ms`, and has the cause in `lost`."""

    t_s: float
    kind: str
    slice: str
    source: str
    destination: str
    sequence: int
    rtt_ms: float | None
    geometric_ms: float | None
    path: str | None
    lost: str | None
    #: The part of `rtt_ms` that the emulated links do not account for. None in a simulation.
    machine_delay_ms: float | None = None


class FlowRow(NamedTuple):
    """Segments and stalls are a TCP sender's. Terminals count from 1."""

    flow: int
    slice: str
    source: str
    destination: str
    protocol: str
    start_s: float
    end_s: float
    completed: bool
    sent_bytes: int
    received_bytes: int
    sent_segments: int | None = None
    lost_segments: int | None = None
    stalled_s: float | None = None
    source_terminal: int | None = None
    destination_terminal: int | None = None


class FlowSampleRow(NamedTuple):
    """One flow in the interval that ends at `t_s`. The last three are a TCP sender's."""

    t_s: float
    flow: int
    throughput_bps: float
    window_bytes: int | None = None
    rtt_ms: float | None = None
    retransmissions: int | None = None


class AppRow(NamedTuple):
    """One of the scenario's apps. It has no times and no status if the run ended before it."""

    app: int
    host: str
    command: str
    start_s: float | None
    end_s: float | None
    status: int | None
    stopped: bool


class DeliveryRow(NamedTuple):
    """Payload that reached a host in the interval that ends at `t_s`."""

    t_s: float
    slice: str
    station: str
    bytes: int


class HandoverRow(NamedTuple):
    t_s: float
    resumed_s: float
    station: str
    old: str
    new: str
    overlapped: bool


class LinkRow(NamedTuple):
    """One direction of a link in the interval that ends at `t_s`, if anything entered it."""

    t_s: float
    source: str
    destination: str
    bytes: int
    utilisation: float
    most_queued_packets: int
    dropped_packets: int


class EmulatorRow(NamedTuple):
    """How well the machine kept up in the interval that ends at `t_s`."""

    t_s: float
    frames: int
    lateness_p50_ms: float
    lateness_p99_ms: float
    switch_p50_ms: float
    switch_p99_ms: float
    cpu_busy: float
    #: The longest that the links stood still, because the emulator was not running.
    longest_pause_s: float | None = None
    #: Frames' ways through one switch: on the fast path, and in Open vSwitch.
    offloaded_hops: int | None = None
    switched_hops: int | None = None


class DropRow(NamedTuple):
    t_s: float
    cause: str
    packets: int


class FunctionRow(NamedTuple):
    """One instance of a chain's function, from when it started to when it stopped."""

    start_s: float
    end_s: float
    slice: str
    position: int
    kind: str
    satellite: str
    packets_in: int
    packets_out: int
    queue_drops: int


class CellRow(NamedTuple):
    """One slice's users in a station's cell, for one window. Efficiencies are in bit/s/Hz."""

    t_s: float
    station: str
    slice: str
    efficiency: float
    efficiency_without_surface: float
    unmet_users: int


class EventRow(NamedTuple):
    t_s: float
    kind: str
    subject: str
    detail: str


TABLES: dict[str, type[tuple[object, ...]]] = {
    "run": RunRow,
    "windows": WindowRow,
    "probes": ProbeRow,
    "flows": FlowRow,
    "flow_samples": FlowSampleRow,
    "apps": AppRow,
    "deliveries": DeliveryRow,
    "handovers": HandoverRow,
    "links": LinkRow,
    "emulator": EmulatorRow,
    "drops": DropRow,
    "functions": FunctionRow,
    "cells": CellRow,
    "events": EventRow,
}
VIEWS = {
    "flow_results": """
        SELECT flows.*, iif(completed, end_s - start_s, NULL) AS completion_s,
            8 * received_bytes / (end_s - start_s) AS throughput_bps,
            mean_window_bytes, mean_rtt_ms, retransmissions
        FROM flows LEFT JOIN (
            SELECT flow, avg(window_bytes) AS mean_window_bytes, avg(rtt_ms) AS mean_rtt_ms,
                sum(retransmissions) AS retransmissions
            FROM flow_samples GROUP BY flow
        ) USING (flow)
    """
}
Row = tuple[object, ...]
_SQL_TYPES = {float: "REAL", int: "INTEGER", bool: "INTEGER", str: "TEXT"}
_NAMES = {kind: name for name, kind in TABLES.items()}


def table_definition(name: str) -> str:
    """What follows CREATE in SQL."""
    kinds = TABLES[name].__annotations__.items()
    columns = (f'"{key}" {_SQL_TYPES[(*get_args(kind), kind)[0]]}' for key, kind in kinds)
    return f"TABLE {name} ({', '.join(columns)})"


def by_table(rows: list[Row]) -> dict[str, list[Row]]:
    tables: dict[str, list[Row]] = {}
    for row in rows:
        tables.setdefault(_NAMES[type(row)], []).append(row)
    return tables
