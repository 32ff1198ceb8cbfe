"""The core: from the time and what was observed, to a plan."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from controller.core.base import BaseRoutes
from controller.core.chains import Chains
from controller.core.grants import Grant, WindowJudge
from controller.core.health import Health
from controller.core.hops import Detours, Wiring
from controller.core.jobs import LATE, JobSpec, Runner, gave_way
from controller.core.labels import PATH_LABELS, Labels
from controller.core.overlay import Overlay
from controller.core.placers import SAFE_PLACER, PlacementRequest, Placers
from controller.core.pools import SAFE_ALLOCATOR
from controller.core.routers import BASE_ROUTING, Routers, RoutingRequest
from controller.core.slicer import Slicer, SlicingRequest
from skyslice.arrays import Bools
from skyslice.control import Instance, Observation, Plan
from skyslice.linkbudget import longest_range_km, rate_per_block_bps, station_ranges_km
from skyslice.network import Network
from skyslice.record.rows import EventRow, Row
from skyslice.scenario import Scenario

SLICING, CHAINING = "[slicing]", "[chaining]"
#: Overlays and chains move to a second's links this long before it starts: within the overlap,
#: or where there is none, about the time that the move takes.
LEAD_S, NO_OVERLAP_LEAD_S = 0.6, 0.15
#: While the links stay the same, overlays take their labels and detours for this long at a time.
RENEW_S = 30


def job_specs(scenario: Scenario) -> dict[str, JobSpec]:
    """The jobs that a scenario needs: slicing, each routing policy by its name, and chaining."""
    specs = {SLICING: JobSpec(Slicer, scenario.slicing.allocator, SAFE_ALLOCATOR)}
    for each in scenario.slices:
        if each.routing != BASE_ROUTING:
            specs[each.routing] = JobSpec(Routers, each.routing, BASE_ROUTING)
        if each.chain:
            specs[CHAINING] = JobSpec(Placers, scenario.chaining.placer, SAFE_PLACER)
    return specs


class Core:
    """Call `observe` as each window ends, and `step` often. Rows for the record gather in `rows`.

    `runners` has one for each of `job_specs`. The base routes never wait for any of them.
    """

    def __init__(
        self,
        network: Network,
        runners: Mapping[str, Runner],
        run: str = "",
        checkpoint: Path | None = None,
    ) -> None:
        self.network = network
        self.health = Health(network)
        self.rows: list[Row] = []
        #: What each station's radio reports that rain takes from its link.
        self.fade_db = np.zeros(len(network.stations))
        self._run = run, checkpoint
        self._labels = Labels(PATH_LABELS)
        self._detours = Detours(network.satellites)
        self._base = BaseRoutes(network, self.health, self._labels, self._detours)
        self._wiring = Wiring([], network.satellites, self._detours, 0)
        self._chains = Chains(network)
        self._overlays: dict[str, Overlay] = {}
        self._edge_km = longest_range_km(network)
        #: The last window that was observed.
        self.observation: Observation | None = None
        self._requests: dict[str, Any] = {}
        self._second: int | None = None
        self._trouble: tuple[frozenset[Any], ...] = frozenset(), frozenset(), frozenset()
        self._repair_later = False
        self._steer = False
        self._grant = self._even_split()
        self._meters_bps = self._grant.meters_bps
        self._judge = WindowJudge(network, self._grant)
        self._started = False
        self.set_runners(runners)

    def set_runners(self, runners: Mapping[str, Runner]) -> None:
        """Take the runners for the network's scenario, whose slices or policies have changed."""
        self._runners = runners
        self._overlays = {
            name: self._overlays.get(name) or Overlay(self.network.satellites, self._labels)
            for name in runners
            if name not in (SLICING, CHAINING)
        }
        self._requests = {name: each for name, each in self._requests.items() if name == SLICING}
        self._second = None

    def observe(self, observation: Observation) -> None:
        """A window has ended. Its demand decides the next one's meters, and the next routes."""
        if self._started:
            wanted = self._judge.judge(observation, self.rows)
            # A model shows every station's counters, but a controller cannot read a silent one's.
            unknown = np.where(self._reachable(), 0, np.nan)[:, None, None]
            wanted = replace(
                wanted, peak_bps=wanted.peak_bps + unknown, last_bps=wanted.last_bps + unknown
            )
            ended = round(observation.start_s / self.network.scenario.slicing.window_s)
            self._slice(ended + 1, wanted)
        self.observation = observation

    def resume_functions(self, running: Collection[Instance]) -> None:
        self._chains.resume(running)

    def functions_running(self, running: Collection[Instance]) -> None:
        """The network has started what the plan's `instances` asked for."""
        self._chains.set_running(running)
        self._steer = True

    def step(self, now: float) -> Plan:
        if not self._started:
            self._started = True
            window = max(0, math.floor(now / self.network.scenario.slicing.window_s))
            self._slice(window, self.observation)
        self.health.update(now)
        trouble = self.health.failed, frozenset(self.health.silent), self.health.dead
        changed = trouble != self._trouble
        self._base.advance(now)
        if changed:
            self._note_failures(now)
            # The trees in use go out first; those of the coming minute follow at the next step.
            self._base.repair(until_s=now + 2)
        elif self._repair_later:
            self._base.repair()
        self._trouble, self._repair_later = trouble, changed
        lead_s = LEAD_S if self.network.plan.overlaps else NO_OVERLAP_LEAD_S
        second = max(0, math.floor(now + lead_s))
        if changed or second != self._second:
            self._second = second
            self._look(now, second)
        self._run_jobs(now)
        self._judge.hold(self._grant, self._reachable(), now)
        if self._steer and self._chains.ends:
            self._chains.steer(self._wiring, self._graph, now, self.rows)
        self._steer = False
        overlays = (route for overlay in self._overlays.values() for route in overlay.routes)
        routes = (*self._base.routes, *overlays, *self._chains.routes)
        return Plan(self._meters_bps, routes, self._chains.instances, self.health.dead)

    def _reachable(self) -> Bools:
        """Which stations can be told anything."""
        silent = self.health.silent
        return np.array([node not in silent for node in self.network.station_nodes.tolist()])

    def _even_split(self) -> Grant:
        """What each pool has until the allocators answer, at the rate of the longest range."""
        scenario = self.network.scenario
        shape = len(self.network.stations), 2, len(scenario.slices)
        rates_bps = rate_per_block_bps(scenario.radio, np.array(self._edge_km))
        blocks = np.full(shape, max(1, scenario.slicing.resource_blocks // len(scenario.slices)))
        return Grant(
            window=None,
            allocator=scenario.slicing.allocator,
            blocks={scenario.slicing.allocator: blocks},
            rate_per_block_bps=np.broadcast_to(rates_bps[:, None], shape),
            requested_blocks=np.zeros(shape),
            max_bps=np.array([1e6 * (each.max_mbps or np.inf) for each in scenario.slices]),
        )

    def _slice(self, window: int, seen: Observation | None) -> None:
        scenario = self.network.scenario
        middle_s = (window + 0.5) * scenario.slicing.window_s
        ranges_km = station_ranges_km(self.network, middle_s, self._edge_km)
        rates_bps = rate_per_block_bps(scenario.radio, ranges_km, self.fade_db)
        self._requests[SLICING] = SlicingRequest(
            window, scenario.slices, rates_bps, seen, *self._run
        )

    def _ask(self, job: str, policy: str, request: RoutingRequest | PlacementRequest) -> None:
        """A second whose request is still waiting when the next one comes has gone unanswered."""
        if (waiting := self._requests.get(job)) and waiting.t_s != request.t_s:
            self.rows.append(gave_way(waiting.t_s, policy, "its last answer", LATE))
        self._requests[job] = request

    def _look(self, now: float, second: int) -> None:
        """Take the links of the coming second, and ask the routers and the placer about them."""
        network, seen = self.network, self.observation
        if self._overlays or self._chains.ends:
            contacts = network.plan.routable(second, second + 1)
            # A station's own satellite cannot be done without, so routes wait for it instead.
            if unusable := self.health.unusable(contacts, spare_serving=True):
                contacts = [each for each in contacts if each not in unusable]
            if contacts != self._wiring.contacts or second >= self._wiring.until_s:
                until_s = second + RENEW_S
                self._wiring = Wiring(contacts, network.satellites, self._detours, until_s)
            self._graph = network.graph_of(contacts, second + 0.5)
            pair_bps, port_bps = (seen.pair_bps, seen.port_bps) if seen else ({}, {})
            sent = [
                port_bps.get(end, 0.0)
                for c in contacts
                for end in ((c.a, c.a_port), (c.b, c.b_port))
            ]
            measured = self._graph, pair_bps, np.reshape(sent, (-1, 2))
            slices = list(enumerate(network.scenario.slices))
            for name, overlay in self._overlays.items():
                overlay.keep(self._wiring, self._graph, now)
                named = tuple(index for index, each in slices if each.routing == name)
                self._ask(name, name, RoutingRequest(second, named, *measured))
            if ends := self._chains.ends:
                pairs = {i: np.subtract(ends[i], network.satellites) for i in ends if i in pair_bps}
                rates = {i: float(pair_bps[i][p, p[::-1]].sum()) for i, p in pairs.items()}
                current = dict(self._chains.current)
                request = PlacementRequest(second, self._graph, rates, current)
                self._ask(CHAINING, network.scenario.chaining.placer, request)
            self._steer = True
        if second % 8 == 0:
            self._labels.release(now)
            self._detours.release(now)

    def _run_jobs(self, now: float) -> None:
        """Hand each idle runner its newest request, and take whatever answers have come."""
        for name, runner in self._runners.items():
            if runner.idle and name in self._requests:
                runner.submit(now, self._requests.pop(name))
            if (answer := runner.poll(now)) is None:
                continue
            self.rows += answer.rows
            if name == SLICING and answer.value is not None:
                self._grant, self._meters_bps = answer.value, answer.value.meters_bps
            elif name == CHAINING:
                self._chains.place(answer.value or {}, now)
            elif name != SLICING:
                chained = {(i, *way) for i, e in self._chains.ends.items() for way in (e, e[::-1])}
                lanes = {k: v for k, v in (answer.value or {}).items() if k not in chained}
                self._overlays[name].replace(lanes, self._wiring, self._graph, now)

    def _note_failures(self, now: float) -> None:
        names, (failed, silent, _) = self.network.names, self._trouble
        for contact in sorted(self.health.failed ^ failed, key=lambda c: (c.a, c.b, c.up_s)):
            if contact in self.health.failed or now < contact.end_s:
                state = "down" if contact in self.health.failed else "up"
                self.rows.append(
                    EventRow(now, "link", f"{names[contact.a]} – {names[contact.b]}", state)
                )
        for node in self.health.silent ^ silent:
            state = "silent" if node in self.health.silent else "back"
            self.rows.append(EventRow(now, "switch", names[node], state))
