"""A scenario's flows on the routing simulator: single packets, queues and per-hop routers.

It has no controller and no meters. Each pair of each slice is a Poisson source, at the sum of its
flows' rates.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, takewhile

import numpy as np

from emulation.twin.traffic import HEADER_BYTES
from policies.routing.packets.features import SLOT_S
from policies.routing.packets.results import PacketResults
from policies.routing.packets.run import ByDemand, advance
from policies.routing.packets.simulator import PacketSettings, PacketSimulator
from skyslice.contacts.contact import Contact
from skyslice.errors import InputError
from skyslice.faults import Faults
from skyslice.graph import Graph
from skyslice.network import Network
from skyslice.record.planned import planned_rows
from skyslice.record.rows import DeliveryRow, DropRow, EventRow, Row
from skyslice.routes import Demands
from skyslice.workload import Flow, flows

PACKET_BYTES = 1200
MOST_FLOWS = 2_000_000
#: Rates change, and the satellites move, this often.
STEP_S = 0.1


class PacketRun:
    """Call `step` until `now` is `end_s`, and then `finish`. Rows gather in `rows`."""

    def __init__(self, network: Network, end_s: float) -> None:
        self._network = network
        self.now, self.end_s = 0.0, end_s
        self.rows: list[Row] = []
        scenario = network.scenario
        coming = takewhile(lambda flow: flow.start_s < end_s, flows(network))
        if not (found := list(islice(coming, MOST_FLOWS + 1))):
            raise InputError(
                f"--engine packet: no flow starts in the first {end_s:g} s of the run, so there is "
                "nothing to route; give a slice some traffic, or raise --duration"
            )
        if len(found) > MOST_FLOWS:
            raise InputError(f"--engine packet: over {MOST_FLOWS:,} flows; lower --duration")
        keys = [(flow.slice, flow.source, flow.destination) for flow in found]
        self._pairs, self._pair_of = np.unique(keys, axis=0, return_inverse=True)
        self._starts_s, self._stops_s, self._rates_bps = np.array(list(map(self._span, found))).T
        ends = network.satellites + self._pairs[:, 1:].T
        self._faults = Faults(network)
        self._router = ByDemand(
            [scenario.slices[index].routing for index in self._pairs[:, 0]], scenario.seed
        )
        self._simulator = PacketSimulator(
            self._graph,
            Demands(ends[0], ends[1], np.zeros(len(self._pairs))),
            PacketSettings(PACKET_BYTES, scenario.links, refresh_s=STEP_S),
            scenario.seed,
        )
        self._recorded = self._simulator.results()

    def step(self) -> None:
        start_s, self.now = self.now, min(round(self.now + STEP_S, 6), self.end_s)
        sending_s = np.minimum(self._stops_s, self.now) - np.maximum(self._starts_s, start_s)
        bits = np.bincount(self._pair_of, sending_s.clip(0) * self._rates_bps)
        self._simulator.set_rates(bits / (self.now - start_s))
        while (self._simulator.slot + 0.5) * SLOT_S < self.now:
            advance(self._simulator, self._router)
        interval_s = self._network.scenario.record.interval_s
        if (self.now + 1e-9) // interval_s > (start_s + 1e-9) // interval_s:
            self._record()

    def finish(self) -> dict[str, float]:
        """Let the last packets land. Returns the figures that the record has no table for."""
        self._simulator.set_rates(np.zeros(len(self._pairs)))
        while self._simulator.in_flight:
            advance(self._simulator, self._router)
        self._record()
        if self._network.scenario.ground.antennas != "unlimited":
            self.rows += planned_rows(self._network, 0, self.now)
        if count := self._router.fallbacks:
            self.rows.append(EventRow(self.now, "shortest_path_fallbacks", "packets", str(count)))
        return {key: round(value, 6) for key, value in self._figures() if math.isfinite(value)}

    def _figures(self) -> Iterator[tuple[str, float]]:
        parts = {"": np.ones(len(self._pairs), bool)}
        for index, each in enumerate(self._network.scenario.slices):
            parts[f"slice.{each.name}."] = self._pairs[:, 0] == index
        for prefix, chosen in parts.items():
            results = replace(self._recorded, tally=self._recorded.tally[chosen])
            totals = results.totals()
            yield f"{prefix}offered_packets", int(results.offered.sum())
            yield f"{prefix}delivered_share", totals["delivered"]
            yield f"{prefix}mean_delay_ms", 1e3 * totals["delay_s"]
            yield f"{prefix}mean_hops", totals["hops"]
            yield f"{prefix}energy_j", totals["energy_j"]

    def _span(self, flow: Flow) -> tuple[float, float, float]:
        """TCP does not react here: it sends at its slice's maximum, or else the ground link's."""
        scenario = self._network.scenario
        most_mbps = scenario.slices[flow.slice].max_mbps or scenario.links.ground.rate_mbps
        rate_bps = flow.rate_bps if flow.protocol == "udp" else min(flow.rate_bps, 1e6 * most_mbps)
        bits = 8 * flow.size_bytes / (1 - HEADER_BYTES["udp"] / PACKET_BYTES)
        return flow.start_s, min(flow.stop_s, flow.start_s + bits / rate_bps), rate_bps

    def _graph(self, t_s: float) -> Graph:
        graph = self._network.graph(t_s)
        self.rows += self._faults.advance(t_s + 1e-9)
        if not self._faults:
            return graph
        links = [_link(a, b) for a, b in graph.links.tolist()]
        working = set(self._faults.working(links))
        return graph.keep(np.array([each in working for each in links], bool))

    def _record(self) -> None:
        results, network = self._simulator.results(), self._network
        fresh = PacketResults(results.tally - self._recorded.tally, PACKET_BYTES)
        self._recorded = results
        sizes = np.zeros((len(network.scenario.slices), len(network.stations)), int)
        payload = PACKET_BYTES - HEADER_BYTES["udp"]
        np.add.at(sizes, (self._pairs[:, 0], self._pairs[:, 2]), payload * fresh.delivered)
        for index, station in np.argwhere(sizes).tolist():
            names = network.scenario.slices[index].name, network.stations[station].name
            self.rows.append(DeliveryRow(self.now, *names, sizes.item(index, station)))
        for cause, packets in fresh.dropped.items():
            if packets.any():
                self.rows.append(DropRow(self.now, cause, int(packets.sum())))


def _link(a: int, b: int) -> Contact:
    return Contact(a, b, 0, 0, 0, math.inf, 0, math.inf)
