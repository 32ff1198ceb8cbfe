"""The flows of `[[slices.traffic]]`: random arrivals, periodic messages and traffic matrices."""

import math
import random
from collections.abc import Iterator

import numpy as np

from skyslice.errors import InputError
from skyslice.network import Network
from skyslice.scenario.traffic import (
    Bulk,
    Gravity,
    ManyToOne,
    Periodic,
    Permutation,
    Streams,
    Traffic,
)
from skyslice.workload.flow import Flow

#: Each source, and the stations that it may send to.
_Pairs = dict[int, list[int]]
#: Bit/s from a source to a destination.
_Matrix = dict[tuple[int, int], float]


def drawn_flows(network: Network) -> list[Iterator[Flow]]:
    """Streams of flows, each in order of start."""
    parts: list[Iterator[Flow]] = []
    for index, settings in enumerate(network.scenario.slices):
        for number, traffic in enumerate(settings.traffic):
            place = f"slices.{index}.traffic.{number}"
            pairs, seed = (
                _pairs(network, traffic, place),
                f"{network.scenario.seed} {index} {number}",
            )
            if isinstance(traffic, Streams | Bulk | Periodic):
                parts += [
                    _flows_from(traffic, index, source, others, random.Random(f"{seed} {name}"))
                    for name, source, others in _senders(network, pairs)
                ]
                continue
            draw = random.Random(seed)
            if isinstance(traffic, Gravity):
                matrix = _gravity(network, traffic, pairs, place)
            elif network.pop_of:
                matrix = {
                    (a, b): 1e6 * traffic.rate_mbps for a, others in pairs.items() for b in others
                }
            else:
                matrix = dict.fromkeys(
                    _partners(pairs, traffic, draw, place), 1e6 * traffic.rate_mbps
                )
            parts.append(_steady(traffic, index, matrix, draw))
    return parts


def _pairs(network: Network, traffic: Traffic, place: str) -> _Pairs:
    everyone = list(range(len(network.stations)))
    sources = [network.station_index(name, f"{place}.sources") for name in traffic.sources]
    ends = [network.station_index(name, f"{place}.destinations") for name in traffic.destinations]
    ends = list(dict.fromkeys(ends or everyone))
    talks = network.talks
    if traffic.direction and not network.pop_of:
        raise InputError(f"{place}.direction: it needs ground.pops; name sources or destinations")
    if traffic.direction:
        talks = np.triu(talks) if traffic.direction == "uplink" else np.tril(talks)
    reached = {a: np.compress(talks[a, ends], ends).tolist() for a in sources or everyone}
    if not (pairs := {a: others for a, others in reached.items() if others}):
        need = (
            "a station and its own PoP"
            if network.pop_of
            else "a source and a different destination"
        )
        raise InputError(f"{place}: traffic needs {need}")
    return pairs


def _senders(network: Network, pairs: _Pairs) -> Iterator[tuple[str, int, list[int]]]:
    """Each process of arrivals: its name, source and destinations. A PoP has one per station."""
    for source, others in pairs.items():
        if network.pop_of:
            yield from ((f"{source} {other}", source, [other]) for other in others)
        else:
            yield f"{source}", source, others


def _flows_from(
    traffic: Streams | Bulk | Periodic,
    index: int,
    source: int,
    others: list[int],
    draw: random.Random,
) -> Iterator[Flow]:
    t_s, stop_s = traffic.start_s, traffic.stop_s or math.inf
    if isinstance(traffic, Periodic):
        interval_s, size = traffic.interval_ms / 1000, traffic.packet_bytes
        phases = sorted((t_s + draw.uniform(0, interval_s), other) for other in others)
        for start_s, other in phases:
            if start_s < stop_s:
                rate_bps = 8 * size / interval_s
                yield Flow(start_s, index, source, other, "udp", stop_s, rate_bps, math.inf, size)
        return
    while (t_s := t_s + draw.expovariate(traffic.arrivals_per_s)) < stop_s:
        ends = t_s, index, source, draw.choice(others)
        if isinstance(traffic, Streams):
            until_s = min(stop_s, t_s + draw.expovariate(1 / traffic.mean_duration_s))
            rate_bps = 1e6 * traffic.rate_mbps
            yield Flow(*ends, "udp", until_s, rate_bps, packet_bytes=traffic.packet_bytes)
        else:
            size_bytes = math.ceil(1000 * traffic.size_kb)
            yield Flow(*ends, "tcp", stop_s, size_bytes=size_bytes, congestion=traffic.congestion)


def _gravity(network: Network, traffic: Gravity, pairs: _Pairs, place: str) -> _Matrix:
    weights = [1.0] * len(network.stations)
    for name, weight in traffic.weights.items():
        weights[network.station_index(name, f"{place}.weights")] = weight
    pulls = {(a, b): weights[a] * weights[b] for a, others in pairs.items() for b in others}
    if not (total := sum(pulls.values())):
        raise InputError(f"{place}.weights: every pair has a weight of 0 at one end; raise one")
    return {pair: 1e6 * traffic.total_mbps * pull / total for pair, pull in pulls.items() if pull}


def _partners(
    pairs: _Pairs, traffic: Permutation | ManyToOne, draw: random.Random, place: str
) -> list[tuple[int, int]]:
    """One destination for each source. In a permutation no two sources share one."""
    if isinstance(traffic, ManyToOne):
        return [(source, only) for source, (only,) in pairs.items()]
    ends = sorted({b for others in pairs.values() for b in others})
    if len(ends) < len(pairs):
        raise InputError(
            f"{place}: a permutation needs a destination for each of its {len(pairs)} sources, "
            f"and has {len(ends)}; name more destinations or fewer sources"
        )
    while True:  # At least a third of all draws have no station sending to itself.
        partners = list(zip(pairs, draw.sample(ends, len(pairs)), strict=True))
        if all(a != b for a, b in partners):
            return partners


def _steady(
    traffic: Gravity | Permutation | ManyToOne, index: int, matrix: _Matrix, draw: random.Random
) -> Iterator[Flow]:
    """Each flow starts within its first packet's time, so that they do not send in step."""
    stop_s, size = traffic.stop_s or math.inf, traffic.packet_bytes
    starts = {
        pair: traffic.start_s + draw.uniform(0, min(1, 8 * size / rate_bps))
        for pair, rate_bps in matrix.items()
    }
    for pair in sorted(starts, key=starts.__getitem__):
        if starts[pair] < stop_s:
            head = starts[pair], index, *pair, traffic.protocol
            yield Flow(*head, stop_s, matrix[pair], math.inf, size, traffic.congestion)
