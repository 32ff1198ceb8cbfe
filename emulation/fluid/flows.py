"""The scenario's flows as rows of the fluid model, from their start to their row in the record."""

import math
import random
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace

import numpy as np

from emulation.fluid.kernel import ACKS, FIRST_SEGMENTS, FLOW, TCP, TICK_S, UDP, stalled_s
from emulation.fluid.queueing import QueueingNetwork
from skyslice.control.desired import BUCKETS
from skyslice.control.forwarding import NO_PATH, Forwarding, PacketPath
from skyslice.network import Network
from skyslice.record.rows import DeliveryRow, FlowRow, FlowSampleRow, Row
from skyslice.slices import Direction, Pair
from skyslice.workload import Flow, flows
from skyslice.workload.flow import UDP_HEADER_BYTES

#: With Ethernet and IP, and TCP's timestamps.
HEADER_BYTES = {"udp": UDP_HEADER_BYTES, "tcp": 66}


@dataclass
class _Sender:
    pair: Pair
    bucket: int
    path: PacketPath | None = None


@dataclass
class PairTraffic:
    #: Payload, since the run began.
    sent_bytes: float = 0.0
    received_bytes: float = 0.0
    #: From station to station now, queues included: the mean over its flows that arrive.
    delay_s: float = math.nan


class FluidFlows:
    def __init__(self, network: Network, queueing: QueueingNetwork, forwarding: Forwarding) -> None:
        self._network = network
        self._queueing = queueing
        self._forwarding = forwarding
        self._coming = enumerate(flows(network))
        self._next = next(self._coming, None)
        self._hash = random.Random(f"{network.scenario.seed} buckets")
        self._senders: dict[int, _Sender] = {}
        self._flows: dict[int, tuple[int, Flow]] = {}
        self._free = [0]
        self._retired: dict[Pair, PairTraffic] = defaultdict(PairTraffic)
        self.sampled_s = 0.0
        self.table: np.ndarray = np.zeros(1, FLOW)
        #: For each row: its servers, padded with 0, and its bytes that wait at each.
        self.paths: np.ndarray = np.zeros((1, 2), np.int64)
        self.held: np.ndarray = np.zeros((1, 2))
        #: Payload by slice and station, not yet in the record.
        self.delivered = np.zeros(len(network.scenario.slices) * len(network.stations))

    def start_until(self, end_s: float) -> None:
        """Take on the flows that start before then, and put every flow on its present path."""
        while self._next and self._next[1].start_s < end_s:
            self._start(*self._next)
            self._next = next(self._coming, None)
        find = self._forwarding.path
        for row, sender in self._senders.items():
            if (
                path := find(sender.pair, sender.bucket)
            ) is not sender.path and path != sender.path:
                self._reroute(row, sender, path)
            sender.path = path

    def entered_bytes(self, slices: Container[int]) -> dict[Pair, float]:
        """What has passed the uplink meters since the last call, by slice and stations."""
        entered = self.table["entered"].tolist()
        self.table["entered"] = 0
        pairs: dict[Pair, float] = defaultdict(float)
        for row, sender in self._senders.items():
            if sender.pair.slice in slices:
                pairs[sender.pair] += entered[row]
        return pairs

    def traffic(self) -> dict[Pair, PairTraffic]:
        """For every pair that has had a flow."""
        table, paths, servers = self.table, self.paths, self._queueing.servers
        waits_s = self._queueing.queues["wait_s"][paths, table["rank"][:, None]]
        is_link = paths >= self._queueing.meters
        delay_s = ((servers["delay_s"][paths] + waits_s) * is_link).sum(axis=1).tolist()
        sent, received = ((table[key] * table["payload"]).tolist() for key in ("sent", "received"))
        pairs = defaultdict(PairTraffic, {p: replace(each) for p, each in self._retired.items()})
        arrives, delays_s = table["arrives"].tolist(), defaultdict(list)
        for row, (_, flow) in self._flows.items():
            pairs[flow.pair].sent_bytes += sent[row]
            pairs[flow.pair].received_bytes += received[row]
            if arrives[row]:
                delays_s[flow.pair].append(delay_s[row])
        for pair, each in delays_s.items():
            pairs[pair].delay_s = sum(each) / len(each)
        return pairs

    def finished_rows(self, now: float, is_last: bool) -> list[Row]:
        """Retire the flows that are over, or at the last all of them."""
        table, rows = self.table, list[Row]()
        over = (table["end_s"] <= now) & (table["held"] == 0) | is_last
        ended = np.flatnonzero(over & (table["live"] > 0) & (table["kind"] != ACKS)).tolist()
        if ended and now > self.sampled_s:
            rows += self._samples(ended, now)
        for row in ended:
            (number, flow), state = self._flows.pop(row), table[row]
            is_tcp = flow.protocol == "tcp"
            self._retired[flow.pair].sent_bytes += state["sent"] * state["payload"]
            self._retired[flow.pair].received_bytes += state["received"] * state["payload"]
            stalled = float(stalled_s.py_func(state["stalled_s"], state["silent_s"]))
            rows.append(
                FlowRow(
                    number,
                    *self._network.pair_names(flow.pair),
                    protocol=flow.protocol,
                    start_s=flow.start_s,
                    end_s=min(float(state["end_s"]), now),
                    completed=bool(state["completed"]),
                    sent_bytes=round(state["sent"] * state["payload"]),
                    received_bytes=round(state["received"] * state["payload"]),
                    sent_segments=round(state["segments"]) if is_tcp else None,
                    lost_segments=round(state["lost_segments"]) if is_tcp else None,
                    stalled_s=stalled if is_tcp else None,
                    source_terminal=flow.source_terminal + 1,
                    destination_terminal=flow.destination_terminal + 1,
                )
            )
            for each in (row, int(state["partner"])) if is_tcp else (row,):
                self._reroute(each, self._senders.pop(each), NO_PATH)
                table[each]["live"] = 0
                self._free.append(each)
        return rows

    def sample_rows(self, now: float) -> list[Row]:
        """Each running flow since the last call."""
        rows, self.sampled_s = self._samples(self._flows, now), now
        self.table["sampled"] = self.table["received"]
        self.table["resent"] %= 1
        return rows

    def _samples(self, chosen: Iterable[int], now: float) -> list[Row]:
        table, rows = self.table, list[Row]()
        bits = 8 * (table["received"] - table["sampled"]) * table["payload"]
        rate_bps = bits / np.maximum(now - np.maximum(table["start_s"], self.sampled_s), TICK_S)
        sender = table["window"].astype(int), 1e3 * table["rtt_s"], table["resent"].astype(int)
        for row in chosen:
            number, flow = self._flows[row]
            more = (each.item(row) for each in sender) if flow.protocol == "tcp" else ()
            rows.append(FlowSampleRow(now, number, rate_bps.item(row), *more))
        return rows

    def delivery_rows(self, now: float) -> list[Row]:
        whole = np.floor(self.delivered + 1e-6)
        self.delivered -= whole
        slices, stations = self._network.scenario.slices, self._network.stations
        return [
            DeliveryRow(now, slices[at // len(stations)].name, stations[at % len(stations)].name, n)
            for at, n in enumerate(whole.astype(int).tolist())
            if n > 0
        ]

    def _start(self, number: int, flow: Flow) -> None:
        bucket, header = self._hash.randrange(BUCKETS), HEADER_BYTES[flow.protocol]
        terminals = flow.source_terminal, flow.destination_terminal
        row = self._add(flow.pair, terminals, bucket)
        self._flows[row] = number, flow
        kind, partner = UDP, 0
        if flow.protocol == "tcp":
            kind, partner = TCP, self._add(flow.pair.reverse, terminals[::-1], bucket)
            self.table[partner]["kind"], self.table[partner]["packet"] = ACKS, header
        state, payload = self.table[row], 1 - header / flow.packet_bytes
        state["kind"], state["partner"], state["slow_start"] = kind, partner, 1
        state["start_s"], state["stop_s"] = flow.start_s, flow.stop_s
        state["rate"], state["size"] = flow.rate_bps / 8, flow.size_bytes / payload
        state["packet"], state["payload"] = flow.packet_bytes, payload
        state["window"] = FIRST_SEGMENTS * flow.packet_bytes

    def _add(self, pair: Pair, terminals: tuple[int, int], bucket: int) -> int:
        if not self._free:
            self._free = list(reversed(range(len(self.table), 2 * len(self.table))))
            self.table, self.paths, self.held = (
                np.concatenate([each, np.zeros_like(each)])
                for each in (self.table, self.paths, self.held)
            )
        row = self._free.pop()
        self._senders[row] = _Sender(pair, bucket)
        self.table[row] = 0
        state = self.table[row]
        state["live"], state["end_s"], state["rank"] = 1, math.inf, self._queueing.ranks[pair.slice]
        state["source_terminal"], state["destination_terminal"] = terminals
        state["sink"] = pair.slice * len(self._network.stations) + pair.destination
        return row

    def _reroute(self, row: int, sender: _Sender, path: PacketPath) -> None:
        pair = sender.pair
        servers = [
            self._queueing.meter(pair.source, Direction.UPLINK, pair.slice),
            *self._queueing.along(path),
        ]
        if path.arrives:
            servers.append(self._queueing.meter(pair.destination, Direction.DOWNLINK, pair.slice))
        if (more := len(servers) - self.paths.shape[1]) > 0:
            self.paths, self.held = (
                np.pad(x, ((0, 0), (0, more))) for x in (self.paths, self.held)
            )
        state = self.table[row]
        if state["held"]:
            # Bytes stay in the queues that the new path shares. The others arrive at once.
            waiting = dict(zip(self.paths[row].tolist(), self.held[row].tolist(), strict=True))
            self._queueing.queues["wait_s"][list(waiting)] = 0
            self.held[row] = 0
            self.held[row, : len(servers)] = [waiting.pop(server, 0.0) for server in servers]
            landed = sum(waiting.values()) * state["arrives"] * path.arrives
            state["held"] = self.held[row].sum()
            state["received"] += landed
            self.delivered[state["sink"]] += landed * state["payload"]
        self.paths[row] = servers + [0] * (self.paths.shape[1] - len(servers))
        state["servers"], state["arrives"] = len(servers), path.arrives
