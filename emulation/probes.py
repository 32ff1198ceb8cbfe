"""Probes: numbered round trips between two stations, and their rows in the record.

An engine says only what became of each: how long it took, or where it was last seen.
"""

from dataclasses import dataclass
from typing import NamedTuple

from emulation.losses import LastSeen, Losses
from skyslice.graph import Path
from skyslice.network import Network
from skyslice.record.rows import ProbeRow
from skyslice.slices import Pair
from skyslice.workload.probing import ProbeKind, ProbeSchedule


@dataclass(slots=True)
class Probe:
    kind: ProbeKind
    pair: Pair
    #: From 1, among the pair's probes of this kind.
    sequence: int
    sent_s: float


class RoundTrip(NamedTuple):
    rtt_s: float
    #: What light takes along the path that the probe took, and that path's nodes on the way out.
    light_s: float | None
    nodes: Path


def nth_probe(schedule: ProbeSchedule, kind: ProbeKind, number: int, sent_s: float) -> Probe:
    """A kind's probes, which are numbered from 0, take the pairs in turn."""
    rounds, place = divmod(number, len(schedule.pairs))
    return Probe(kind, schedule.pairs[place], rounds + 1, sent_s)


class ProbeRows:
    def __init__(self, network: Network, losses: Losses) -> None:
        self._network = network
        self._losses = losses

    def answered(
        self, probe: Probe, trip: RoundTrip, machine_delay_ms: float | None = None
    ) -> ProbeRow:
        names = self._network.names
        return ProbeRow(
            probe.sent_s,
            probe.kind.value,
            *self._network.pair_names(probe.pair),
            sequence=probe.sequence,
            rtt_ms=1e3 * trip.rtt_s,
            geometric_ms=None if trip.light_s is None else 1e3 * trip.light_s,
            path=" > ".join([names[node] for node in trip.nodes]) or None,
            lost=None,
            machine_delay_ms=machine_delay_ms,
        )

    def lost(self, probe: Probe, last: LastSeen) -> ProbeRow:
        pair, is_metered = probe.pair, probe.kind is ProbeKind.SLICE
        cause = self._losses.cause(probe.sent_s, pair.source, pair.destination, last, is_metered)
        return ProbeRow(
            probe.sent_s,
            probe.kind.value,
            *self._network.pair_names(pair),
            sequence=probe.sequence,
            rtt_ms=None,
            geometric_ms=None,
            path=None,
            lost=cause.value,
        )
