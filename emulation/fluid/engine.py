"""The fluid engine: it carries out a controller's desired state, and gives it counters."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from emulation.fluid import kernel
from emulation.fluid.flows import FluidFlows, PairTraffic
from emulation.fluid.link_status import LinkStatus
from emulation.fluid.meters import Meters
from emulation.fluid.prober import FluidProber
from emulation.fluid.queueing import QueueingNetwork
from emulation.fluid.scope import scope_of
from emulation.model import Model
from skyslice.control.desired import Decision, DesiredState
from skyslice.control.forwarding import Forwarding
from skyslice.control.inputs import FunctionsRunning, Input, Observation
from skyslice.control.scope import Scope
from skyslice.geometry.nodes import Node
from skyslice.network import Network
from skyslice.record.planned import planned_rows
from skyslice.slices import Pair

#: The contact plan's own rows are written in stretches of this length.
_PLANNED_S = 60
#: A long run samples its flows less often than it records the rest: this many times at most.
_MOST_FLOW_SAMPLES = 300

#: One step of a controller: it is given the time and what has happened since its last.
ControlStep = Callable[[float, Iterable[Input]], Decision]


class FluidEngine(Model):
    """The controller and the network take turns. `control` makes a controller for a network."""

    name = "fluid"

    def __init__(
        self,
        network: Network,
        end_s: float,
        control: Callable[[Network, Scope], ControlStep],
        measures: bool = True,
    ) -> None:
        """Without `measures` the same happens, but probes, flows and links get no rows."""
        super().__init__(network, end_s)
        self._measures = measures
        #: As `network`, but never with unlimited antennas.
        self._planned = network = _with_enough_antennas(network, end_s)
        self._links = LinkStatus(network)
        self._queueing = QueueingNetwork(network)
        self._forwarding = Forwarding(network)
        self._flows = FluidFlows(network, self._queueing, self._forwarding)
        self._prober = FluidProber(
            network, self._queueing, self._forwarding, self._links.losses, end_s
        )
        self._control = control(network, scope_of(network, self._prober.pairs, end_s))
        self._meters = Meters(network, self._queueing)
        self._installed: DesiredState | None = None
        self._was_silent: frozenset[Node] = frozenset()
        self._windows = self._intervals = 0
        self._recorded_s = self._planned_s = 0.0
        #: For each slice with its own routes, what each pair has sent in this window.
        self._pair_bytes = {
            index: np.zeros((len(network.stations), len(network.stations)))
            for index, each in enumerate(network.scenario.slices)
            if each.has_own_routes
        }
        self._rows += self._links.advance(0.0)
        self._desired = self._ask_controller([])

    def ask_again(self) -> None:
        """Let the controller take an answer that has come since its last step, at the same time."""
        self._desired = self._ask_controller([])

    def traffic(self) -> dict[Pair, PairTraffic]:
        return self._flows.traffic()

    def _step(self) -> None:
        """Go on to the next moment at which the controller may want something else."""
        scenario = self.network.scenario
        window_end_s = round((self._windows + 1) * scenario.slicing.window_s, 9)
        record_s = round((self._intervals + 1) * scenario.record.interval_s, 9)
        limit_s = min(math.floor(self._now) + 1, window_end_s, record_s, self._end_s)
        self._install(self._desired)
        stop_s = float(self._links.next_stop_s(self._now, limit_s))
        for step_end_s in (*self._queueing.trace_changes_s(self._now, stop_s), stop_s):
            self._carry_traffic(step_end_s)
        if self._pair_bytes:
            for pair, size in self._flows.entered_bytes(self._pair_bytes).items():
                self._pair_bytes[pair.slice][pair.source, pair.destination] += size
        inputs: list[Input] = [self._observe()] if self._now == window_end_s else []
        if self._now == record_s:
            self._intervals += 1
            self._record(is_last=False)
        if self._now < self._end_s:
            self._rows += self._links.advance(self._now)
        self._desired = self._ask_controller(inputs)

    def _finish(self) -> dict[str, float]:
        self._record(is_last=True)
        self._rows += self._queueing.run_functions({}, self._now)
        return {}

    def _ask_controller(self, inputs: list[Input]) -> DesiredState:
        desired, rows = self._control(self._now, inputs + self._links.take_inputs())
        self._rows += rows
        if desired.instances:
            # Functions start at once, so a chain can move to them in the same moment.
            desired, rows = self._control(self._now, [FunctionsRunning(tuple(desired.instances))])
            self._rows += rows
        return desired

    def _install(self, desired: DesiredState) -> None:
        before, self._installed = self._installed, desired
        silent = self._links.silent
        is_back = bool(self._was_silent - silent)
        if before is None or desired.meters_bps is not before.meters_bps or is_back:
            self._meters.set_rates(desired.meters_bps, self.network.cells_except(silent))
        self._was_silent = silent
        if before is None or desired.instances is not before.instances:
            self._rows += self._queueing.run_functions(desired.instances, self._now)
        self._forwarding.install(desired, self._links.peers, self._now)

    def _carry_traffic(self, end_s: float) -> None:
        queueing, flows, start_s = self._queueing, self._flows, self._now
        flows.start_until(end_s)
        probed = self._prober.launch(end_s) if self._measures else []
        in_use = np.zeros(len(queueing.servers), bool)
        in_use[flows.paths] = in_use[probed] = True
        queueing.set_conditions(np.flatnonzero(in_use), start_s, end_s, self._links.rain)
        state = kernel.State(
            flows.table, flows.paths, flows.held, queueing.servers, queueing.queues
        )
        counters = kernel.Counters(self._meters.sample_s, self._meters.samples, flows.delivered)
        queueing.count_stranded(kernel.advance(state, counters, start_s, end_s))
        self._rows += self._prober.rows(start_s, end_s)
        self._now = end_s

    def _observe(self) -> Observation:
        window_s = self.network.scenario.slicing.window_s
        observation = self._meters.observe(self._windows * window_s)
        self._windows += 1
        if not self._pair_bytes:
            return observation
        pair_bps = {index: 8 * sizes / window_s for index, sizes in self._pair_bytes.items()}
        for sizes in self._pair_bytes.values():
            sizes[:] = 0
        sent = self._queueing.take_offered()
        port_bps = {
            port: 8 * size / window_s
            for port, peer in self._links.peers.items()
            if (size := sent.get((port.node, peer)))
        }
        return replace(observation, pair_bps=pair_bps, port_bps=port_bps)

    def _record(self, is_last: bool) -> None:
        now, flows = self._now, self._flows
        if not self._measures:
            flows.finished_rows(now, is_last)
            return
        if now > flows.sampled_s + (0 if is_last else self._end_s / _MOST_FLOW_SAMPLES):
            self._rows += flows.sample_rows(now)
        self._rows += flows.finished_rows(now, is_last)
        if now > self._recorded_s:
            self._rows += flows.delivery_rows(now)
            self._rows += self._queueing.link_rows(now, now - self._recorded_s)
            self._recorded_s = now
        if is_last or now >= self._planned_s + _PLANNED_S:
            self._rows += planned_rows(self._planned, self._planned_s, now)
            self._planned_s = now


def _with_enough_antennas(network: Network, end_s: float) -> Network:
    """The core plans by port, so "unlimited" becomes one a satellite in sight, and a spare."""
    scenario, sky = network.scenario, network.sky
    if scenario.ground.antennas != "unlimited":
        return network
    seen = (sky.ground_margin(sky.orbits(np.array([t_s]))) > 0 for t_s in np.linspace(0, end_s, 32))
    antennas = max(2, 1 + max(int(each.sum(axis=-1).max()) for each in seen))
    ground = scenario.ground.model_copy(update={"antennas": antennas})
    # With room for every satellite there is nothing to choose, and no link is left idle.
    handover = scenario.handover.model_copy(update={"choice": "longest", "interval_s": None})
    return Network(scenario.model_copy(update={"ground": ground, "handover": handover}))
