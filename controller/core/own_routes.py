"""The routes that lie above the base: each routing policy's overlay, chains and computers."""

import math
from collections.abc import Collection, Iterator

import numpy as np

from controller.core.chains import Chains
from controller.core.health import Health
from controller.core.hops import Detours, Topology
from controller.core.labels import Labels
from controller.core.onboard import OnboardRoutes
from controller.core.overlay import Overlay
from controller.core.requests import Answers, PlacementRequest, Requests, RoutingRequest
from skyslice.contacts.contact import Contact
from skyslice.control.desired import Instance, Route
from skyslice.control.inputs import Observation
from skyslice.control.scope import Scope
from skyslice.geometry.nodes import Node
from skyslice.network import Network
from skyslice.record.rows import Row

#: Routes move to a second's links this long before it starts: within the handovers' overlap, or
#: where there is none, about the time that the move takes.
LEAD_S, NO_OVERLAP_LEAD_S = 0.6, 0.15
#: While the links stay the same, routes take their labels and detours for this long at a time.
RENEW_S = 30
#: Labels that have rested are freed this often.
_RELEASE_S = 8


class OwnRoutes:
    """Their policies are asked once a second, and whenever something fails or heals."""

    def __init__(
        self, network: Network, health: Health, labels: Labels, detours: Detours, scope: Scope
    ) -> None:
        self._pairs = np.argwhere(scope.talks)
        self._network = network
        self._health = health
        self._labels, self._detours = labels, detours
        self.chains = Chains(network)
        self.onboard = OnboardRoutes(network.roles, labels)
        self._onboard_topology: Topology | None = None
        self._overlays: dict[str, Overlay] = {}
        #: The second that the policies were last asked about, and its links.
        self._second: int | None = None
        self._contacts: list[Contact] = []
        self._topology = Topology.of([], detours, until_s=0)
        self._graph = network.graph_of([], 0)
        self._must_steer_chains = False
        self.choose_policies()

    @property
    def routes(self) -> Iterator[Route]:
        for overlay in self._overlays.values():
            yield from overlay.routes
        yield from self.chains.routes

    def choose_policies(self) -> None:
        """Follow the scenario's slices. A policy that is still in use keeps its routes."""
        self._overlays = {
            name: self._overlays.get(name) or Overlay(self._network.roles, self._labels)
            for name in self._network.scenario.routers
        }
        self._second = None

    def functions_running(self, running: Collection[Instance]) -> None:
        self.chains.set_running(running)
        self._must_steer_chains = True

    def add_computer(self, satellite: Node) -> None:
        if satellite not in self.onboard.satellites:
            self.onboard.satellites.add(satellite)
            self._second = self._onboard_topology = None

    def request_routes(
        self, now: float, seen: Observation | None, failures_changed: bool
    ) -> Requests:
        lead_s = LEAD_S if self._network.plan.overlaps else NO_OVERLAP_LEAD_S
        second, requests = max(0, math.floor(now + lead_s)), Requests()
        if second == self._second and not failures_changed:
            return requests
        self._second = second
        if self._overlays or self._network.chained_pairs or self.onboard.satellites:
            self._take_links(second, now)
            requests.routing = self._routing_requests(second, seen)
            requests.placement = self._placement_request(second, seen)
        if second % _RELEASE_S == 0:
            self._labels.release(now)
            self._detours.release(now)
        return requests

    def take_answers(self, now: float, answers: Answers) -> list[Row]:
        """Returns an event for each chain that has moved."""
        for name, chosen in answers.routing.items():
            is_chained = self._network.is_chained
            paths = {pair: each for pair, each in chosen.items() if not is_chained(pair)}
            self._overlays[name].replace(paths, self._topology, self._graph, now)
        if answers.placements is not None:
            self.chains.place(answers.placements, now)
        must_steer, self._must_steer_chains = self._must_steer_chains, False
        if must_steer and self._network.chained_pairs:
            return self.chains.steer(self._topology, self._graph, now)
        return []

    def _take_links(self, second: int, now: float) -> None:
        contacts = self._network.plan.routable(second, second + 1)
        # A station's own satellite cannot be done without, so routes wait for it instead.
        if unusable := self._health.unusable(contacts, spare_serving=True):
            contacts = [each for each in contacts if each not in unusable]
        if contacts != self._contacts or second >= self._topology.until_s:
            self._contacts = contacts
            self._topology = Topology.of(contacts, self._detours, until_s=second + RENEW_S)
        self._graph = self._network.graph_of(contacts, second + 0.5)
        for overlay in self._overlays.values():
            overlay.keep(self._topology, self._graph, now)
        if self._onboard_topology is not self._topology:
            self._onboard_topology = self._topology
            self.onboard.draw(self._topology, self._graph)
        self._must_steer_chains = True

    def _routing_requests(self, second: int, seen: Observation | None) -> dict[str, RoutingRequest]:
        pair_bps, port_bps = (dict(seen.pair_bps), seen.port_bps) if seen else ({}, {})
        sent_bps = [port_bps.get(p, 0.0) for each in self._contacts for p in each.ports]
        return {
            name: RoutingRequest(
                t_s=second,
                slices=slices,
                graph=self._graph,
                pairs=self._pairs,
                pair_bps=pair_bps,
                load_bps=np.reshape(sent_bps, (-1, 2)),
            )
            for name, slices in self._network.scenario.routers.items()
        }

    def _placement_request(self, second: int, seen: Observation | None) -> PlacementRequest | None:
        if not (chained := self._network.chained_pairs):
            return None
        rate_bps = {
            index: seen.both_ways_bps(pair)
            for index, pair in chained.items()
            if seen and index in seen.pair_bps
        }
        return PlacementRequest(second, self._graph, rate_bps, dict(self.chains.current))
