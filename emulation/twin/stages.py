"""The table of stages: the meters, and then each link or function once a way has used it."""

import math
from collections.abc import Mapping
from functools import lru_cache
from itertools import repeat

import numpy as np

from emulation.twin.fluid import QUEUE, STAGE, TICK_S
from skyslice.arrays import Floats, Ints
from skyslice.control import Instance
from skyslice.linkbudget import rain_limits
from skyslice.network import Network, light_time_s
from skyslice.record.rows import DropRow, FunctionRow, LinkRow, Row
from skyslice.scenario.chains import FUNCTION_QUEUE_S
from skyslice.traces import Trace, read_trace


class Stages:
    def __init__(self, network: Network) -> None:
        self._network = network
        slices = network.scenario.slices
        self.meters = 2 * len(network.stations) * len(slices)
        self.ranks = network.scenario.queue_ranks
        self.table: np.ndarray = np.zeros(self.meters, STAGE)
        self.queues: np.ndarray = np.zeros((self.meters, max(self.ranks) + 1), QUEUE)
        #: For a link: the nodes that it joins, its light time at the start and the end of the
        #: step, and its jitter.
        self._ends: np.ndarray = np.zeros((self.meters, 2), np.int64)
        self.light_s: np.ndarray = np.zeros((self.meters, 2))
        self.jitter_s: np.ndarray = np.zeros(self.meters)
        self._known: dict[tuple[int, int] | Instance, int] = {}
        self._names = np.array(network.names, object)
        self._positions = lru_cache(2)(network.sky.positions)
        paths = {change.trace for change in network.scenario.links.changes if change.trace}
        self._traces = {path: read_trace(path) for path in paths}
        #: The stages whose delay in this step is a trace's, and not that of light.
        self.traced: dict[int, Trace] = {}
        #: For each link, since its last row: what it could have carried, and over what time.
        self._capacity: np.ndarray = np.zeros(self.meters, [("bytes", "f8"), ("seconds", "f8")])
        self._started_s: dict[Instance, float] = {}
        self._owed = {"down": 0.0, "queue": 0.0, "loss": 0.0}

    def meter(self, station: int, direction: int, slice_index: int) -> int:
        return (2 * station + direction) * len(self.ranks) + slice_index

    def index(self, key: tuple[int, int] | Instance) -> int:
        """The stage of a function, or of the link from one node to another."""
        if key not in self._known:
            index = self._known[key] = self.meters + len(self._known)
            if index == len(self.table):
                self.table, self.queues, self._ends, self.light_s, self.jitter_s = (
                    np.concatenate([each, np.zeros_like(each)])
                    for each in (self.table, self.queues, self._ends, self.light_s, self.jitter_s)
                )
                self._capacity = np.concatenate([self._capacity, np.zeros_like(self._capacity)])
            if not isinstance(key, Instance):
                self._ends[index] = key
        return self._known[key]

    def nodes(self, stage: int) -> tuple[int, ...]:
        """The two ends of a link, or none for any other stage."""
        a, b = self._ends[stage].tolist()
        return (a, b) if a != b else ()

    def trace_changes_s(self, start_s: float, end_s: float) -> list[float]:
        """The moments inside a step at which traces move on, about a tick apart at the closest."""
        moments = set()
        for trace in self._traces.values():
            step_s = trace.bin_s * max(1, math.floor(TICK_S / trace.bin_s))
            steps = range(math.floor(start_s / step_s), math.ceil(end_s / step_s))
            moments |= {round(step * step_s, 6) for step in steps}
        return sorted(t_s for t_s in moments if start_s + 1e-5 < t_s < end_s - 1e-5)

    def move(self, used: Ints, start_s: float, end_s: float, fade_db: Floats) -> None:
        """Give the links among these stages the delays and rates of a step."""
        network, rules = self._network, self._network.link_rules
        links = used[self._ends[used, 0] != self._ends[used, 1]]
        a, b = self._ends[links].T
        for column, t_s in enumerate((start_s, end_s)):
            self.light_s[links, column] = light_time_s(self._positions(t_s), a, b)
        delay_s = self.light_s[links].sum(axis=1) / 2
        pairs = np.sort(self._ends[links], axis=1)
        rate_bps = 1e6 * rules.setting("rate_mbps", pairs, start_s)
        self.traced = {}
        for row, path in rules.traces(pairs, start_s).items():
            trace = self._traces[path]
            first = math.floor(start_s / trace.bin_s + 1e-3)
            bins = np.arange(first, max(first + 1, round(end_s / trace.bin_s)))
            rate_bps[row] = max(1.0, trace.rate_bps.take(bins, mode="wrap").mean())
            if trace.delay_s is not None:
                delay_s[row] = trace.delay_s.take(bins, mode="wrap").mean()
                self.traced[int(links[row])] = trace
        room, turns = rules.setting("queue_packets", pairs, start_s), np.zeros(len(links))
        if fade_db.any():
            station = pairs[:, 1] - network.satellites
            wet = np.flatnonzero((station >= 0) & (fade_db[station.clip(0)] > 0))
            limits = rain_limits(
                network.scenario, self.light_s[links[wet]].mean(axis=1), fade_db[station[wet]]
            )
            faded_bps, packets = (np.where(a[wet] > b[wet], *each.T) for each in limits)
            rate_bps[wet] = np.minimum(rate_bps[wet], faded_bps)
            room[wet], turns[wet] = np.minimum(room[wet], packets), 1
        self.jitter_s[links] = rules.setting("jitter_ms", pairs, start_s) / 1000
        self.table["delay_s"][links] = delay_s + self.jitter_s[links] / 2
        self.table["rate"][links] = rate_bps / 8
        self._capacity["bytes"][links] += rate_bps / 8 * (end_s - start_s)
        self._capacity["seconds"][links] += end_s - start_s
        self.table["room"][links], self.table["turns"][links] = room, turns
        self.table["loss"][links] = rules.setting("loss", pairs, start_s)

    def run_functions(self, rates_bps: Mapping[Instance, float], now: float) -> list[Row]:
        """Start, retune and stop functions until just these run. Returns a row for each stopped."""
        rows: list[Row] = []
        for instance in sorted({*self._started_s, *rates_bps}):
            index = self.index(instance)
            stage, settings = self.table[index], self._network.scenario.slices[instance.slice]
            assert settings.chain
            if instance in rates_bps:
                self._started_s.setdefault(instance, now)
                stage["rate"] = rates_bps[instance] / 8
                stage["room"] = FUNCTION_QUEUE_S * stage["rate"] / settings.chain.packet_bytes
                continue
            times = self._started_s.pop(instance), now
            kind = settings.chain.functions[instance.position].kind
            what = instance.position + 1, kind, self._network.names[instance.satellite]
            served, drops = round(stage["packets"] - stage["queue_drops"]), stage["queue_drops"]
            rows.append(
                FunctionRow._make((*times, settings.name, *what, served, served, round(drops)))
            )
            stage["packets"] = stage["queue_drops"] = 0
        return rows

    def strand(self, packets: float) -> None:
        self._owed["down"] += packets

    def take_offered(self) -> dict[tuple[int, ...], float]:
        """The bytes that have entered each link since the last call, by the nodes that it joins."""
        offered = self.table["offered"]
        busy = np.flatnonzero(offered)
        sent = zip(map(tuple, self._ends[busy].tolist()), offered[busy].tolist(), strict=True)
        offered[:] = 0
        return dict(sent)

    def link_rows(self, now: float, interval_s: float) -> list[Row]:
        """What the links carried and dropped since the last call."""
        table = self.table
        busy = np.flatnonzero(table["packets"] + table["passed"])
        busy = busy[self._ends[busy, 0] != self._ends[busy, 1]]
        links, capacity = table[busy], self._capacity[busy]
        mean_rate = capacity["bytes"] / capacity["seconds"]
        self._capacity[:] = 0
        columns = (
            *self._names[self._ends[busy].T],
            links["passed"].round().astype(int),
            np.minimum(1, links["passed"] / (mean_rate * interval_s)),
            links["most_queued"].round().astype(int),
            (links["queue_drops"] + links["loss_drops"]).round().astype(int),
        )
        rows: list[Row] = list(map(LinkRow._make, zip(repeat(now), *(x.tolist() for x in columns))))
        self._owed["queue"] += links["queue_drops"].sum()
        self._owed["loss"] += links["loss_drops"].sum()
        for field in ("packets", "passed", "queue_drops", "loss_drops", "most_queued"):
            table[field][busy] = 0
        for cause, packets in self._owed.items():
            if whole := math.floor(packets + 1e-6):
                rows.append(DropRow(now, cause, whole))
                self._owed[cause] -= whole
        return rows
