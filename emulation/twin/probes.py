"""Probes' round trips, worked out from the ways that they would take."""

import math
import random
from itertools import combinations

import numpy as np

from emulation.links.trail import PROBE_BYTES
from emulation.twin.stages import Stages
from emulation.twin.traffic import HEADER_BYTES
from emulation.twin.ways import Way, Ways
from skyslice.control import BUCKETS
from skyslice.losses import Losses
from skyslice.network import Network
from skyslice.record.rows import ProbeRow, Row
from skyslice.scenario.traffic import MOST_PROBES_PER_S, PROBE_TIMEOUT_S

#: A long run's probes of one kind are spaced out, so that it has no more than this many.
MOST_PROBES = 10_000
_BYTES = PROBE_BYTES + HEADER_BYTES["udp"]


class Probes:
    def __init__(self, network: Network, stages: Stages, ways: Ways, end_s: float) -> None:
        self._network = network
        self._stages = stages
        self._ways = ways
        stations, settings = len(network.stations), network.scenario.probes
        ends = list(combinations(range(stations), 2))
        self._pairs = [(i, *pair) for i in range(len(network.scenario.slices)) for pair in ends]
        rounds = {
            "path": (settings.path_interval_ms, len(ends)),
            "slice": (settings.slice_interval_ms, len(self._pairs)),
        }
        live_gaps_s = {
            kind: max(interval_ms / 1000 / count, 1 / MOST_PROBES_PER_S)
            for kind, (interval_ms, count) in rounds.items()
            if interval_ms and count
        }
        #: The time from one probe of a kind to the next.
        self._gaps_s = {kind: max(gap, end_s / MOST_PROBES) for kind, gap in live_gaps_s.items()}
        round_s = live_gaps_s.get("slice", math.inf) * max(1, len(self._pairs))
        #: What the live network's slice probes and their echoes put through each meter.
        self.meter_bps = 8 * _BYTES * (stations - 1) / round_s
        self._sent = dict.fromkeys(self._gaps_s, 0)
        self._luck = random.Random(f"{network.scenario.seed} probes")
        self._due: list[tuple[str, int, Way, Way]] = []

    def launch(self, end_s: float) -> list[int]:
        """Find the ways of the probes that leave before then. Returns the stages on them."""
        self._due, stages = [], list[int]()
        for kind, gap_s in self._gaps_s.items():
            while (number := self._sent[kind]) * gap_s < end_s:
                self._sent[kind] += 1
                index, a, b = self._pairs[number % len(self._pairs)]
                bucket = hash((index, a, b, kind == "path")) % BUCKETS
                there, back = (self._ways.way(index, *ends, bucket) for ends in ((a, b), (b, a)))
                self._due.append((kind, number, there, back))
                stages += there.stages + back.stages
        return stages

    def rows(self, start_s: float, end_s: float, before: np.ndarray, losses: Losses) -> list[Row]:
        """The launched probes' fates. `before` is the table of stages as the step began."""
        if not self._due:
            return []
        network, stages, table = self._network, self._stages, self._stages.table
        offered, packets, refused = (
            table[key] - before[key] for key in ("offered", "packets", "queue_drops")
        )
        refused = np.minimum(1, refused / np.maximum(packets, 1e-9))
        # A meter that is too short of tokens for a large packet often has enough for a probe.
        meters = slice(stages.meters)
        refused[meters] *= np.minimum(1, _BYTES * packets[meters] / np.maximum(offered[meters], 1))
        # A path probe is outside a faded link's pool, as it is outside the meters.
        chances = {
            kind: (1 - refused * (1 - outside)) * (1 - table["loss"])
            for kind, outside in (("slice", 0), ("path", table["turns"]))
        }
        light_s, wait_s, rate = (
            stages.light_s.item,
            stages.queues["wait_s"].item,
            table["rate"].item,
        )
        jitter_s, luck = stages.jitter_s.item, self._luck.random
        rows: list[Row] = []
        for kind, number, there, back in self._due:
            turn, place = divmod(number, len(self._pairs))
            (index, a, b), t_s = self._pairs[place], number * self._gaps_s[kind]
            late, rank = (t_s - start_s) / (end_s - start_s), stages.ranks[index]
            passes = chances[kind].item
            chance, geometric_s, extra_s = float(there.arrives and back.arrives), 0.0, 0.0
            for stage in there.stages + back.stages:
                chance *= passes(stage)
                geometric_s += (1 - late) * light_s(stage, 0) + late * light_s(stage, 1)
                extra_s += wait_s(stage, rank) + _BYTES / rate(stage) + luck() * jitter_s(stage)
            if kind == "slice":
                chance *= math.prod(
                    passes(stages.meter(n, d, index)) for n in (a, b) for d in (0, 1)
                )
            names = network.stations[a].name, network.stations[b].name
            head = t_s, kind, network.scenario.slices[index].name, *names, turn + 1
            if luck() < chance and geometric_s + extra_s < PROBE_TIMEOUT_S:
                path = " > ".join([network.names[node] for node in there.nodes])
                rows.append(
                    ProbeRow(*head, 1e3 * (geometric_s + extra_s), 1e3 * geometric_s, path, None)
                )
            else:
                cause = losses.cause(t_s, a, b)
                cause = "other" if (kind, cause) == ("slice", "handover") else cause
                rows.append(ProbeRow(*head, None, None, None, cause))
        return rows
