"""A scenario's flows on the routing simulator: single packets, queues and per-hop routers.

It has no controller and no meters. Each pair of each slice is a Poisson source, at the sum of its
flows' rates.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, takewhile

import numpy as np

from emulation.model import Model
from policies.routing.packets.results import PacketResults
from policies.routing.packets.run import ByDemand, advance
from policies.routing.packets.simulator import PacketSettings, PacketSimulator
from policies.routing.packets.view import SLOT_S
from skyslice.errors import InputError
from skyslice.graph import Graph
from skyslice.links.faults import Faults
from skyslice.network import Network
from skyslice.record.planned import planned_rows
from skyslice.record.rows import DeliveryRow, DropRow, EventRow
from skyslice.routes import Demands
from skyslice.workload import Flow, flows
from skyslice.workload.flow import UDP_HEADER_BYTES

PACKET_BYTES = 1200
MOST_FLOWS = 2_000_000
#: Rates change, and the satellites move, this often.
STEP_S = 0.1


class PacketEngine(Model):
    name = "packet"

    def __init__(self, network: Network, end_s: float) -> None:
        super().__init__(network, end_s)
        scenario = network.scenario
        coming = takewhile(lambda flow: flow.start_s < end_s, flows(network))
        if not (found := list(islice(coming, MOST_FLOWS + 1))):
            raise InputError(
                f"the packet engine: no flow starts in the first {end_s:g} s of the run, so "
                "there is nothing to route; give a slice some traffic, or raise the duration"
            )
        if len(found) > MOST_FLOWS:
            raise InputError(f"the packet engine: over {MOST_FLOWS:,} flows; lower the duration")
        pairs, self._pair_of = np.unique([flow.pair for flow in found], axis=0, return_inverse=True)
        #: For each pair that has traffic.
        self._slices, sources, self._destinations = pairs.T
        self._starts_s, self._stops_s, self._rates_bps = np.array(list(map(self._span, found))).T
        nodes = network.roles.station_node
        self._faults = Faults(network)
        self._router = ByDemand(
            [scenario.policy(scenario.slices[index].routing) for index in self._slices],
            scenario.seed,
        )
        self._simulator = PacketSimulator(
            self._graph,
            Demands(nodes(sources), nodes(self._destinations), np.zeros(len(self._slices))),
            PacketSettings(PACKET_BYTES, scenario.links, refresh_s=STEP_S),
            scenario.seed,
        )
        self._recorded = self._simulator.results()

    def _step(self) -> None:
        start_s, self._now = self._now, min(round(self._now + STEP_S, 6), self._end_s)
        sending_s = np.minimum(self._stops_s, self._now) - np.maximum(self._starts_s, start_s)
        bits = np.bincount(self._pair_of, sending_s.clip(0) * self._rates_bps)
        self._simulator.set_rates(bits / (self._now - start_s))
        while (self._simulator.slot + 0.5) * SLOT_S < self._now:
            advance(self._simulator, self._router)
        interval_s = self.network.scenario.record.interval_s
        if (self._now + 1e-9) // interval_s > (start_s + 1e-9) // interval_s:
            self._record()

    def _finish(self) -> dict[str, float]:
        """Let the last packets arrive."""
        self._simulator.set_rates(np.zeros(len(self._slices)))
        while self._simulator.in_flight:
            advance(self._simulator, self._router)
        self._record()
        if self.network.scenario.ground.antennas != "unlimited":
            self._rows += planned_rows(self.network, 0, self._now)
        if count := self._router.fallbacks:
            self._rows.append(EventRow(self._now, "shortest_path_fallbacks", "packets", str(count)))
        return {key: round(value, 6) for key, value in self._figures() if math.isfinite(value)}

    def _figures(self) -> Iterator[tuple[str, float]]:
        parts = {"": np.ones(len(self._slices), bool)}
        for index, each in enumerate(self.network.scenario.slices):
            parts[f"slice.{each.name}."] = self._slices == index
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
        scenario = self.network.scenario
        most_mbps = scenario.slices[flow.slice].max_mbps or scenario.links.ground.rate_mbps
        rate_bps = flow.rate_bps if flow.protocol == "udp" else min(flow.rate_bps, 1e6 * most_mbps)
        bits = 8 * flow.size_bytes / (1 - UDP_HEADER_BYTES / PACKET_BYTES)
        return flow.start_s, min(flow.stop_s, flow.start_s + bits / rate_bps), rate_bps

    def _graph(self, t_s: float) -> Graph:
        graph = self.network.graph(t_s)
        self._rows += self._faults.advance(t_s + 1e-9)
        if not self._faults:
            return graph
        return graph.keep(
            np.array([self._faults.spares(*link) for link in graph.links.tolist()], bool)
        )

    def _record(self) -> None:
        results, network = self._simulator.results(), self.network
        fresh = PacketResults(results.tally - self._recorded.tally, PACKET_BYTES)
        self._recorded = results
        sizes = np.zeros((len(network.scenario.slices), len(network.stations)), int)
        payload = PACKET_BYTES - UDP_HEADER_BYTES
        np.add.at(sizes, (self._slices, self._destinations), payload * fresh.delivered)
        for index, station in np.argwhere(sizes).tolist():
            names = network.scenario.slices[index].name, network.stations[station].name
            self._rows.append(DeliveryRow(self._now, *names, sizes.item(index, station)))
        for cause, packets in fresh.dropped.items():
            if packets.any():
                self._rows.append(DropRow(self._now, cause, int(packets.sum())))
