"""The flows that a scenario's traffic makes. A seed gives the same flows in every engine."""

import heapq
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass

from skyslice.errors import InputError
from skyslice.network import Network
from skyslice.scenario.traffic import Bulk, Periodic, Streams, Traffic


@dataclass(frozen=True)
class Flow:
    """UDP at a rate until `stop_s`, or TCP until `size_bytes` are sent. Rates count headers."""

    start_s: float
    slice: int
    source: int
    destination: int
    protocol: str
    stop_s: float = math.inf
    rate_bps: float = math.inf
    size_bytes: float = math.inf
    packet_bytes: int = 1514
    congestion: str | None = None


def flows(network: Network) -> Iterator[Flow]:
    """Every flow of the run, without end, in order of start."""
    parts = []
    for index, settings in enumerate(network.scenario.slices):
        for number, traffic in enumerate(settings.traffic):
            for source, others in _pairs(network, traffic, f"slices.{index}.traffic.{number}"):
                draw = random.Random(f"{network.scenario.seed} {index} {number} {source}")
                parts.append(_flows_from(traffic, index, source, others, draw))
    return heapq.merge(*parts, key=lambda flow: flow.start_s)


def _pairs(network: Network, traffic: Traffic, place: str) -> list[tuple[int, list[int]]]:
    everyone = list(range(len(network.stations)))
    sources = [network.station_index(name, f"{place}.sources") for name in traffic.sources]
    ends = [network.station_index(name, f"{place}.destinations") for name in traffic.destinations]
    pairs = [(a, [b for b in ends or everyone if b != a]) for a in sources or everyone]
    if not any(others for _, others in pairs):
        raise InputError(f"{place}: traffic needs a source and a different destination")
    return [pair for pair in pairs if pair[1]]


def _flows_from(
    traffic: Traffic, index: int, source: int, others: list[int], draw: random.Random
) -> Iterator[Flow]:
    t_s, stop_s = traffic.start_s, traffic.stop_s or math.inf
    if isinstance(traffic, Periodic):
        interval_s, size = traffic.interval_ms / 1000, traffic.packet_bytes
        phases = sorted((t_s + draw.uniform(0, interval_s), other) for other in others)
        for start_s, other in phases:
            rate_bps = 8 * size / interval_s
            yield Flow(start_s, index, source, other, "udp", stop_s, rate_bps, packet_bytes=size)
        return
    while (t_s := t_s + draw.expovariate(traffic.arrivals_per_s)) < stop_s:
        ends = t_s, index, source, draw.choice(others)
        if isinstance(traffic, Streams):
            until_s = min(stop_s, t_s + draw.expovariate(1 / traffic.mean_duration_s))
            rate_bps = 1e6 * traffic.rate_mbps
            yield Flow(*ends, "udp", until_s, rate_bps, packet_bytes=traffic.packet_bytes)
        elif isinstance(traffic, Bulk):
            size_bytes = math.ceil(1000 * traffic.size_kb)
            yield Flow(*ends, "tcp", stop_s, size_bytes=size_bytes, congestion=traffic.congestion)
