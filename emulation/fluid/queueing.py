"""The network as queues with servers: the meters, and each link or function that a path uses."""

import math
from collections.abc import Mapping
from functools import lru_cache
from itertools import repeat

import numpy as np

from emulation.access import NO_ACCESS, mean_delays_s
from emulation.conditions import LinkConditions
from emulation.fluid.kernel import QUEUE, SERVER, TICK_S
from emulation.radio import MOST_FRAMES
from skyslice.arrays import Ints
from skyslice.control.desired import Instance
from skyslice.control.forwarding import PacketPath, Step
from skyslice.geometry.nodes import Node, StationIndex
from skyslice.links.attenuation import Rain
from skyslice.network import Network
from skyslice.record.rows import DropRow, FunctionRow, LinkDrop, LinkRow, Row
from skyslice.scenario.chains import FUNCTION_QUEUE_S
from skyslice.slices import Direction, SliceIndex, flat_index
from skyslice.traces import Trace

_UNLIMITED = 1e15


class QueueingNetwork:
    def __init__(self, network: Network) -> None:
        self._network = network

        #: A PoP has meters here too, but nothing limits them.
        self.meters = len(network.stations) * math.prod(network.pool_shape[1:])
        self.ranks = network.scenario.queue_ranks
        self.servers: np.ndarray = np.zeros(self.meters, SERVER)
        self.servers["queues"] = np.repeat(network.terminals, self.meters // len(network.stations))
        self.servers["turns"], self.servers["room"] = True, MOST_FRAMES
        self.servers["rate"] = _UNLIMITED
        most_queues = max(max(self.ranks) + 1, network.terminals.max())
        self.queues: np.ndarray = np.zeros((self.meters, most_queues), QUEUE)
        #: For a link: the nodes that it joins, its light time at the start and the end of the
        #: step, and its jitter.
        self._ends: np.ndarray = np.zeros((self.meters, 2), np.int64)
        self.light_s: np.ndarray = np.zeros((self.meters, 2))
        self.jitter_s: np.ndarray = np.zeros(self.meters)
        self._known: dict[Step, int] = {}
        self._names = np.array(network.names, object)
        self._positions = lru_cache(2)(network.sky.positions)
        self._conditions = LinkConditions(network)
        self.access = self._conditions.access
        self._mean_access_s = mean_delays_s(self.access)
        #: The servers whose delay in this step is a trace's, and not that of light.
        self.traced: dict[int, Trace] = {}
        #: For each link, since its last row: what it could have carried, and over what time.
        self._capacity: np.ndarray = np.zeros(self.meters, [("bytes", "f8"), ("seconds", "f8")])
        self._started_s: dict[Instance, float] = {}
        #: Packets that have been dropped, and are not yet in the record.
        self._owed = dict.fromkeys(LinkDrop, 0.0)

    def meter(self, station: StationIndex, direction: Direction, slice_index: SliceIndex) -> int:
        return flat_index(station, direction, slice_index, len(self.ranks))

    def along(self, path: PacketPath) -> list[int]:
        return [self._known.get(step) or self.index(step) for step in path.steps]

    def index(self, key: Step) -> int:
        """The server of a function, or of the link from one node to another."""
        if key not in self._known:
            index = self._known[key] = self.meters + len(self._known)
            if index == len(self.servers):
                self.servers, self.queues, self._ends, self.light_s, self.jitter_s = (
                    np.concatenate([each, np.zeros_like(each)])
                    for each in (self.servers, self.queues, self._ends, self.light_s, self.jitter_s)
                )
                self._capacity = np.concatenate([self._capacity, np.zeros_like(self._capacity)])
            self.servers["queues"][index] = max(self.ranks) + 1
            self.servers["access"][index] = NO_ACCESS
            if not isinstance(key, Instance):
                self._ends[index] = key
        return self._known[key]

    def nodes(self, server: int) -> tuple[int, ...]:
        """The two ends of a link, or none for any other server."""
        a, b = self._ends[server].tolist()
        return (a, b) if a != b else ()

    def trace_changes_s(self, start_s: float, end_s: float) -> list[float]:
        """The moments inside a step at which traces move on, about a tick apart at the closest."""
        moments = set()
        for trace in self._conditions.traces.values():
            step_s = trace.bin_s * max(1, math.floor(TICK_S / trace.bin_s))
            steps = range(math.floor(start_s / step_s), math.ceil(end_s / step_s))
            moments |= {round(step * step_s, 6) for step in steps}
        return sorted(t_s for t_s in moments if start_s + 1e-5 < t_s < end_s - 1e-5)

    def set_conditions(
        self, used: Ints, start_s: float, end_s: float, rain: Mapping[Node, Rain]
    ) -> None:
        """Give the links among these servers the delays and rates of a step."""
        links = used[self._ends[used, 0] != self._ends[used, 1]]
        arcs = self._ends[links]
        for column, t_s in enumerate((start_s, end_s)):
            positions = self._positions(t_s)
            self.light_s[links, column] = self._network.sky.propagation_s(positions, *arcs.T)
        delay_s = self.light_s[links].sum(axis=1) / 2
        now = self._conditions.at(arcs, start_s)
        wet = self._conditions.in_rain(arcs, positions, rain)
        self.traced = {}
        for row, path in now.traces.items():
            trace = self._conditions.traces[path]
            now.rate_bps[row] = trace.mean_rate_bps(start_s, end_s)
            if trace.delay_s is not None:
                delay_s[row] = trace.delay_s.take(trace.bins(start_s, end_s), mode="wrap").mean()
                self.traced[int(links[row])] = trace
        rate, is_wet = np.minimum(now.rate_bps, wet.most_bps) / 8, wet.turn_packets > 0
        self.jitter_s[links] = now.jitter_s
        self.servers["fixed_s"][links], self.servers["access"][links] = now.fixed_s, now.access
        access_s = (now.access != NO_ACCESS) * self._mean_access_s[now.access % len(Direction)]
        self.servers["delay_s"][links] = delay_s + now.jitter_s / 2 + now.fixed_s + access_s
        self.servers["rate"][links], self.servers["loss"][links] = rate, now.loss
        self.servers["room"][links] = np.where(
            is_wet, np.minimum(now.queue_packets, wet.turn_packets), now.queue_packets
        )
        self.servers["turns"][links] = is_wet
        self._capacity["bytes"][links] += rate * (end_s - start_s)
        self._capacity["seconds"][links] += end_s - start_s

    def run_functions(self, rates_bps: Mapping[Instance, float], now: float) -> list[Row]:
        """Start, retune and stop functions until just these run. Returns a row for each stopped."""
        rows: list[Row] = []
        for instance in sorted({*self._started_s, *rates_bps}):
            index = self.index(instance)
            server, settings = self.servers[index], self._network.scenario.slices[instance.slice]
            assert settings.chain
            if instance in rates_bps:
                self._started_s.setdefault(instance, now)
                server["rate"] = rates_bps[instance] / 8
                server["room"] = FUNCTION_QUEUE_S * server["rate"] / settings.chain.packet_bytes
                continue
            served = round(server["packets"] - server["queue_drops"])
            row = FunctionRow(
                start_s=self._started_s.pop(instance),
                end_s=now,
                slice=settings.name,
                position=instance.position + 1,
                kind=settings.chain.functions[instance.position].kind,
                satellite=self._network.names[instance.satellite],
                packets_in=served,
                packets_out=served,
                queue_drops=round(server["queue_drops"]),
            )
            rows.append(row)
            server["packets"] = server["queue_drops"] = 0
        return rows

    def count_stranded(self, packets: float) -> None:
        """These met a dead end."""
        self._owed[LinkDrop.DOWN] += packets

    def take_offered(self) -> dict[tuple[int, ...], float]:
        """The bytes that have entered each link since the last call, by the nodes that it joins."""
        offered = self.servers["offered"]
        busy = np.flatnonzero(offered)
        sent = zip(map(tuple, self._ends[busy].tolist()), offered[busy].tolist(), strict=True)
        offered[:] = 0
        return dict(sent)

    def link_rows(self, now: float, interval_s: float) -> list[Row]:
        """What the links carried and dropped since the last call."""
        table = self.servers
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
        self._owed[LinkDrop.QUEUE] += links["queue_drops"].sum()
        self._owed[LinkDrop.LOSS] += links["loss_drops"].sum()
        for field in ("packets", "passed", "queue_drops", "loss_drops", "most_queued"):
            table[field][busy] = 0
        for cause, packets in self._owed.items():
            if whole := math.floor(packets + 1e-6):
                rows.append(DropRow(now, cause.value, whole))
                self._owed[cause] -= whole
        return rows
