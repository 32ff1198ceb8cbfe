"""The twin: plans go in; observations, port status and rows for the record come out."""

import math
from dataclasses import replace

import numpy as np

from emulation.twin import fluid
from emulation.twin.carrier import Carrier, Trouble
from emulation.twin.meters import Meters
from emulation.twin.probes import Probes
from emulation.twin.stages import Stages
from emulation.twin.traffic import Traffic
from emulation.twin.ways import Ways
from skyslice.arrays import Bools, Floats
from skyslice.control import Observation, Plan
from skyslice.network import Network
from skyslice.probing import ProbeSchedule
from skyslice.record.planned import planned_rows
from skyslice.record.rows import Row

#: The contact plan's own rows are written in stretches of this length.
_PLANNED_S = 60
#: A long run samples its flows less often than it records the rest: this many times at most.
_MOST_FLOW_SAMPLES = 300


class Twin:
    """Call `advance` with a new plan until `now` is `end_s`, then `finish`. Rows gather in `rows`.

    Times are seconds on the run's clock, which live would be wall seconds.
    """

    def __init__(self, network: Network, end_s: float) -> None:
        self.network = network
        self.now, self.end_s = 0.0, end_s
        self._carrier = Carrier(network)
        self._stages = stages = Stages(network)
        self._ways = Ways(network, stages)
        self._traffic = Traffic(network, stages, self._ways)
        self._probes = Probes(network, stages, self._ways, end_s)
        self._meters = Meters(network, stages, ProbeSchedule.of(network).meter_bps)
        self.rows: list[Row] = [*self._carrier.advance(0.0)]
        self._plan: Plan | None = None
        self._windows = self._intervals = 0
        self._recorded_s = self._planned_s = 0.0
        self._metered_trouble = Trouble()
        shape = len(network.stations), len(network.stations)
        self._pair_bytes = {
            index: np.zeros(shape)
            for index, each in enumerate(network.scenario.slices)
            if each.routing != "min-delay" or each.chain
        }

    @property
    def trouble(self) -> Trouble:
        return self._carrier.trouble

    @property
    def fade_db(self) -> Floats:
        return self._carrier.fade_db

    def advance(self, plan: Plan) -> Observation | None:
        """Go on to the next moment at which the plan may change. Returns a window if one ends."""
        scenario = self.network.scenario
        window_end_s = round((self._windows + 1) * scenario.slicing.window_s, 9)
        record_s = round((self._intervals + 1) * scenario.record.interval_s, 9)
        limit_s = min(math.floor(self.now) + 1, window_end_s, record_s, self.end_s)
        self._install(plan)
        stop_s = float(self._carrier.next_stop_s(self.now, limit_s))
        for step_end_s in (*self._stages.trace_changes_s(self.now, stop_s), stop_s):
            self._flow(step_end_s)
        now = self.now
        if self._pair_bytes:
            for (index, *ends), size in self._traffic.entered_bytes(self._pair_bytes).items():
                self._pair_bytes[index][*ends] += size
        observation = self._observe() if now == window_end_s else None
        if now == record_s:
            self._intervals += 1
            self._record(last=False)
        if now < self.end_s:
            self.rows += self._carrier.advance(now)
        return observation

    def finish(self) -> None:
        """Add the rows of everything that is still under way."""
        self._record(last=True)
        self.rows += self._stages.run_functions({}, self.now)

    def _record(self, last: bool) -> None:
        now, traffic = self.now, self._traffic
        if now > traffic.sampled_s + (0 if last else self.end_s / _MOST_FLOW_SAMPLES):
            self.rows += traffic.sample_rows(now)
        self.rows += traffic.finished_rows(now, last)
        if now > self._recorded_s:
            self.rows += traffic.delivery_rows(now)
            self.rows += self._stages.link_rows(now, now - self._recorded_s)
            self._recorded_s = now
        if last or now >= self._planned_s + _PLANNED_S:
            self.rows += planned_rows(self.network, self._planned_s, now)
            self._planned_s = now

    def _reachable(self) -> Bools:
        return np.array(
            [node not in self.trouble.silent for node in self.network.station_nodes.tolist()]
        )

    def _install(self, plan: Plan) -> None:
        before, self._plan = self._plan, plan
        is_back = bool(self._metered_trouble.silent - self.trouble.silent)
        if before is None or plan.meters_bps is not before.meters_bps or is_back:
            self._meters.set_rates(plan.meters_bps, self._reachable())
        self._metered_trouble = self.trouble
        if before is None or plan.instances is not before.instances:
            self.rows += self._stages.run_functions(plan.instances, self.now)
        self._ways.install(plan, self._carrier.peers, self.now)

    def _flow(self, end_s: float) -> None:
        stages, traffic, meters, start_s = self._stages, self._traffic, self._meters, self.now
        traffic.start_until(end_s)
        probed = self._probes.launch(end_s)
        used = np.zeros(len(stages.table), bool)
        used[traffic.ways] = used[probed] = True
        stages.move(np.flatnonzero(used), start_s, end_s, self.fade_db)
        before = stages.table.view(np.uint8).copy().view(fluid.STAGE)
        tables = traffic.table, traffic.ways, traffic.held, stages.table, stages.queues
        counters = meters.sample_s, meters.samples, traffic.delivered
        stages.strand(fluid.advance(*tables, start_s, end_s, *counters))
        self.rows += self._probes.rows(start_s, end_s, before, self._carrier.losses)
        self.now = end_s

    def _observe(self) -> Observation:
        window_s = self.network.scenario.slicing.window_s
        observation = self._meters.observe(self._windows * window_s)
        self._windows += 1
        if not self._pair_bytes:
            return observation
        pair_bps = {index: 8 * sizes / window_s for index, sizes in self._pair_bytes.items()}
        for sizes in self._pair_bytes.values():
            sizes[:] = 0
        sent = self._stages.take_offered()
        port_bps = {
            (node, port): 8 * sent[node, peer] / window_s
            for (node, port), peer in self._carrier.peers.items()
            if (node, peer) in sent
        }
        return replace(observation, pair_bps=pair_bps, port_bps=port_bps)
