"""Probes' round trips, worked out from the ways that they would take."""

import math
import random
from itertools import combinations
from typing import NamedTuple

import numpy as np

from emulation.twin.stages import Stages
from emulation.twin.ways import Way, Ways
from skyslice.arrays import Floats
from skyslice.control import BUCKETS
from skyslice.losses import LastSeen, Losses
from skyslice.network import Network
from skyslice.probing import PROBE_FRAME_BYTES, ProbeSchedule
from skyslice.record.rows import ProbeRow, Row
from skyslice.scenario.traffic import PROBE_TIMEOUT_S

#: A long run's probes of one kind are spaced out, so that it has no more than this many.
MOST_PROBES = 10_000


class _Probe(NamedTuple):
    kind: str
    t_s: float
    sequence: int
    slice: int
    source: int
    destination: int
    there: Way
    back: Way


class _RoundTrip(NamedTuple):
    rtt_s: float
    light_s: float


class Probes:
    def __init__(self, network: Network, stages: Stages, ways: Ways, end_s: float) -> None:
        self._network = network
        self._stages = stages
        self._ways = ways
        ends = list(combinations(range(len(network.stations)), 2))
        self._pairs = [(i, *pair) for i in range(len(network.scenario.slices)) for pair in ends]
        live_gaps_s = ProbeSchedule.of(network).gaps_s
        #: The time from one probe of a kind to the next.
        self._gaps_s = {kind: max(gap, end_s / MOST_PROBES) for kind, gap in live_gaps_s.items()}
        self._sent = dict.fromkeys(self._gaps_s, 0)
        self._luck = random.Random(f"{network.scenario.seed} probes")
        self._due: list[_Probe] = []
        self._usual_paths: dict[tuple[int, int, int], tuple[int, ...]] = {}

    def launch(self, end_s: float) -> list[int]:
        """Find the ways of the probes that leave before then. Returns the stages on them."""
        self._due, stages = [], list[int]()
        for kind, gap_s in self._gaps_s.items():
            while (number := self._sent[kind]) * gap_s < end_s:
                self._sent[kind] += 1
                turn, place = divmod(number, len(self._pairs))
                index, a, b = self._pairs[place]
                bucket = hash((index, a, b, kind == "path")) % BUCKETS
                there, back = (self._ways.way(index, *ends, bucket) for ends in ((a, b), (b, a)))
                self._due.append(_Probe(kind, number * gap_s, turn + 1, index, a, b, there, back))
                stages += there.stages + back.stages
        return stages

    def rows(self, start_s: float, end_s: float, before: np.ndarray, losses: Losses) -> list[Row]:
        """The launched probes' fates. `before` is the table of stages as the step began."""
        if not self._due:
            return []
        network, refusals = self._network, self._refusals(before)
        rows: list[Row] = []
        for probe in self._due:
            pair = probe.slice, probe.source, probe.destination
            names = network.stations[probe.source].name, network.stations[probe.destination].name
            head = probe.t_s, probe.kind, network.scenario.slices[probe.slice].name, *names
            fate = self._fly(probe, (probe.t_s - start_s) / (end_s - start_s), refusals[probe.kind])
            if isinstance(fate, LastSeen):
                cause = losses.cause(probe.t_s, *pair[1:], fate, metered=probe.kind == "slice")
                rows.append(ProbeRow(*head, probe.sequence, None, None, None, cause))
                continue
            self._usual_paths[pair] = probe.there.nodes + probe.back.nodes[1:]
            path = " > ".join([network.names[node] for node in probe.there.nodes])
            times_ms = 1e3 * fate.rtt_s, 1e3 * fate.light_s
            rows.append(ProbeRow(*head, probe.sequence, *times_ms, path, None))
        return rows

    def _refusals(self, before: np.ndarray) -> dict[str, Floats]:
        """For each kind of probe, the chance that each stage had no room for it in this step."""
        table = self._stages.table
        offered, packets, refused = (
            table[key] - before[key] for key in ("offered", "packets", "queue_drops")
        )
        refused = np.minimum(1, refused / np.maximum(packets, 1e-9))
        # A meter that is too short of tokens for a large packet often has enough for a probe.
        meters = slice(self._stages.meters)
        size_ratio = PROBE_FRAME_BYTES * packets[meters] / np.maximum(offered[meters], 1)
        refused[meters] *= np.minimum(1, size_ratio)
        # A path probe is outside a faded link's pool, as it is outside the meters.
        path_refused = refused * (1 - table["turns"])
        path_refused[meters] = 0
        return {"slice": refused, "path": path_refused}

    def _fly(self, probe: _Probe, late: float, refused: Floats) -> _RoundTrip | LastSeen:
        """Follow a probe there and back. `late` is the share of the step that had gone by."""
        stages, luck = self._stages, self._luck.random
        light_at, wait_s = stages.light_s.item, stages.queues["wait_s"].item
        rate, loss = stages.table["rate"].item, stages.table["loss"].item
        rank, satellites = stages.ranks[probe.slice], self._network.satellites
        rtt_s = light_s = 0.0
        ends = probe.source, probe.destination
        for (sender, receiver), way in ((ends, probe.there), (ends[::-1], probe.back)):
            if luck() < refused.item(stages.meter(sender, 0, probe.slice)):
                return self._last_seen(probe, (satellites + sender,))
            for stage in way.stages:
                chance = luck()
                if chance < loss(stage):
                    return self._last_seen(probe, stages.nodes(stage), "loss")
                flight_s = (1 - late) * light_at(stage, 0) + late * light_at(stage, 1)
                light_s += flight_s
                rtt_s += wait_s(stage, rank) + PROBE_FRAME_BYTES / rate(stage)
                if (trace := stages.traced.get(stage)) and trace.delay_s is not None:
                    at = math.floor((probe.t_s + rtt_s) / trace.bin_s)
                    flight_s = trace.delay_s.item(at % len(trace.delay_s))
                rtt_s += flight_s + luck() * stages.jitter_s.item(stage)
                is_refused = 1 - chance <= (1 - loss(stage)) * refused.item(stage)
                if is_refused or rtt_s >= PROBE_TIMEOUT_S:
                    return self._last_seen(probe, stages.nodes(stage), "queue")
            if not way.arrives:
                return self._last_seen(probe, way.nodes[-1:] or (satellites + sender,))
            if luck() < refused.item(stages.meter(receiver, 1, probe.slice)):
                return self._last_seen(probe, (satellites + receiver,))
        return _RoundTrip(rtt_s, light_s)

    def _last_seen(
        self, probe: _Probe, nodes: tuple[int, ...], dropped: str | None = None
    ) -> LastSeen:
        usual_path = self._usual_paths.get((probe.slice, probe.source, probe.destination), ())
        return LastSeen(probe.t_s, nodes, dropped, usual_path)
