"""The base routes: least-delay trees from the contact plan, a minute ahead of time.

A destination keeps one tree until its own links change, or for a few seconds' worth of orbit.
A source's handover only changes where it enters that tree. A station that failures have cut off
keeps a route through them, so that it is reached as soon as they heal, without a new rule.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from controller.core.health import Health
from controller.core.hops import Detours, Topology
from controller.core.labels import TREE_LABELS, Labels
from skyslice.contacts.contact import Contact
from skyslice.control.desired import Entry, Route
from skyslice.control.scope import Scope
from skyslice.geometry.nodes import StationIndex
from skyslice.network import Network
from skyslice.paths import shortest_trees
from skyslice.paths.bent_pipe import preferring_bent_pipes

AHEAD_S = 60
#: Scenario seconds after which a tree is drawn again, so that it stays close to least delay.
REFRESH_S = 60
#: A change costs a barrier at most switches, so each so many of them add a second between changes.
_SWITCHES_A_SECOND = 500
#: A switch that falls silent may not have received the trees that were drawn this recently.
_UNHEARD_S = 7
#: Added to the delay of a link that should not be taken: more than any way around it.
_LAST_RESORT_S = 1000.0
#: More than the span of start times among a destination's live trees.
_LABELS_PER_DESTINATION = 256
#: After a failure, the trees that start within this time are redrawn first.
_URGENT_S = 2


@dataclass(frozen=True, eq=False)
class _Tree:
    start_s: int
    end_s: int
    route: Route
    contacts: list[Contact]
    used: frozenset[Contact]
    #: What it was drawn around, and must be drawn again for once that works.
    avoided: frozenset[Contact]
    drawn_s: float


class BaseRoutes:
    def __init__(
        self, network: Network, health: Health, labels: Labels, detours: Detours, scope: Scope
    ) -> None:
        self._network = network
        self._scope = scope
        self._health = health
        self._path_labels = labels
        self._tree_labels = Labels(TREE_LABELS)
        self._detours = detours
        self._refresh_s = min(max(round(REFRESH_S / network.scenario.time_scale), 5), 30)
        self._batch_s = min(1 + network.nodes // _SWITCHES_A_SECOND, 10)
        destinations = np.flatnonzero(scope.talks.any(axis=0)).tolist()
        self._trees: dict[StationIndex, list[_Tree]] = {each: [] for each in destinations}
        self._lasting: dict[int, tuple[Route, Route]] = {}
        self._batch: int | None = None
        self._now = 0.0
        self._has_outdated_trees = False
        self.routes: tuple[Route, ...] = ()

    def advance(self, now: float) -> None:
        """Forget the trees that are over, and draw those that have come within the horizon."""
        self._now = now
        second = max(0, math.floor(now))
        if (batch := second // self._batch_s) == self._batch:
            return
        self._batch = batch
        self._tree_labels.release(now)
        for destination, trees in self._trees.items():
            trees[:] = [tree for tree in trees if tree.end_s >= second]
            # Periods are fixed on the clock, and staggered so that the work is spread out.
            start_s = second - (second + destination) % self._refresh_s
            start_s = trees[-1].end_s if trees else start_s
            while start_s < (batch + 1) * self._batch_s + AHEAD_S and start_s <= self._scope.end_s:
                end_s = start_s + self._refresh_s
                trees += self._draw(destination, max(0, start_s), end_s)
                start_s = end_s
        self._publish()

    def repair(self, failures_changed: bool) -> None:
        """Redraw the trees that a failure, or its end, has outdated. Call it after `advance`.

        Those in use go out at once. Those of the coming minute follow at the next call.
        """
        if not (failures_changed or self._has_outdated_trees):
            return
        until_s = self._now + _URGENT_S if failures_changed else math.inf
        self._has_outdated_trees = failures_changed
        for destination, trees in self._trees.items():
            trees[:] = [
                new
                for tree in trees
                for new in (self._redrawn(destination, tree) if tree.start_s < until_s else [tree])
            ]
        self._publish()

    def _redrawn(self, destination: StationIndex, tree: _Tree) -> list[_Tree]:
        health = self._health
        unusable = health.unusable(tree.contacts)
        lost = tree.used & unusable - tree.avoided
        stale = not lost.isdisjoint(health.failures.links) or not tree.avoided <= unusable
        stale |= any(each.b in health.failures.faded for each in lost)
        stale |= bool(lost) and tree.drawn_s > self._now - _UNHEARD_S
        return self._draw(destination, tree.start_s, tree.end_s) if stale else [tree]

    def _publish(self) -> None:
        for destination, trees in self._trees.items():
            last = trees[-1]
            if destination not in self._lasting or self._lasting[destination][0] is not last.route:
                # If the controller stays away, the last tree serves for as long as its links do.
                ending = (each for each in last.route.entries if each.until_s == last.end_s)
                entries = tuple(each._replace(until_s=math.inf) for each in ending)
                self._lasting[destination] = (
                    last.route,
                    Route(destination, last.route.hops, entries, period=-1),
                )
        planned = (tree.route for trees in self._trees.values() for tree in trees)
        self.routes = (*planned, *(lasting for _, lasting in self._lasting.values()))

    def _draw(self, destination: StationIndex, start_s: int, end_s: int) -> list[_Tree]:
        network = self._network
        root = network.roles.station_node(destination)
        table = network.plan.table(start_s, end_s)
        is_last_hop = table.links[:, 1] == root
        # A tree must last as long as its last hops do, and the feeder links that it may need.
        decisive = is_last_hop | network.roles.is_gateway(table.links[:, 1])
        if cuts := _changes(table.contacts(decisive), start_s, end_s):
            spans = pairwise([start_s, *cuts, end_s])
            return [tree for span in spans for tree in self._draw(destination, *span)]

        contacts = table.contacts()
        graph = network.graph_of_links(table.links, (start_s + end_s) / 2)
        graph = preferring_bent_pipes(network, graph, destination)
        avoided = self._health.unusable(contacts)
        if avoided:
            # A switch that cannot be told may still forward, so it beats a link without carrier.
            failed = self._health.failures.links
            penalty = np.array([(each in avoided) + 100 * (each in failed) for each in contacts])
            graph = replace(graph, delay_s=graph.delay_s + _LAST_RESORT_S * penalty)
        is_ground_link = graph.is_ground_link
        carries = ~is_ground_link | is_last_hop | graph.relays
        lasts = (table.start_s <= start_s) & (table.end_s >= end_s)
        trees = shortest_trees(graph.keep(carries & lasts), np.array([root]))
        delay_s = graph.delay_s + trees.delay_s[0, graph.links[:, 0]]
        uplinks = np.flatnonzero(is_ground_link & ~is_last_hop)
        sources = network.roles.station_at(table.links[uplinks, 1])
        # A PoP is cut off only if all of its fibres are, and most of them lead to idle gateways.
        is_judged = network.talks[sources, destination] & (sources < len(network.cells))
        is_cut_off = (delay_s[uplinks[is_judged]] >= _LAST_RESORT_S).any()
        # Links that do not last may be the only way, so try for a shorter time.
        if is_cut_off and (cuts := _changes(table.contacts(carries & ~lasts), start_s, end_s)):
            cut = cuts[len(cuts) // 2]
            return self._draw(destination, start_s, cut) + self._draw(destination, cut, end_s)

        uplinks = uplinks[self._scope.talks[sources, destination] & (delay_s[uplinks] < np.inf)]
        ranked = uplinks[np.argsort(delay_s[uplinks], kind="stable")]
        choices = _choose(table.contacts(ranked), start_s, end_s)
        next_hop, branches = trees.next_hop[0].tolist(), {}
        for contact, _ in choices:
            node = contact.a
            while node != root and node not in branches:
                branches[node] = next_hop[node]
                node = next_hop[node]

        lasers = table.contacts(lasts & ~is_ground_link)
        ground = table.contacts(carries & lasts & is_ground_link)
        if avoided:
            # Detours keep clear of failures, unless the tree itself has to go through them.
            steps = {frozenset(step) for step in branches.items()}
            shunned = {each for each in avoided if frozenset((each.a, each.b)) not in steps}
            lasers, ground = ([c for c in some if c not in shunned] for some in (lasers, ground))
            shape = sorted((each.a, each.b) for each in avoided), sorted(branches.items())
            label = self._path_labels.take(
                str((destination, start_s, end_s, shape)), end_s + AHEAD_S
            )
        else:
            place = destination * _LABELS_PER_DESTINATION + start_s % _LABELS_PER_DESTINATION
            label = self._tree_labels.take((destination, start_s, end_s), end_s, place)
        topology = Topology(lasers, ground, self._detours, until_s=end_s)
        hops = tuple(
            topology.hop((node, then) if then == root else (node, then, branches[then]), label)
            for node, then in branches.items()
        )
        entries = tuple(Entry(each.b, label, each.b_port, until_s) for each, until_s in choices)
        used = [topology.links[node][then] for node, then in branches.items()]
        used += [contact for contact, _ in choices]
        period = (start_s + destination) // self._refresh_s
        toward_root = *branches.items(), *((each.b, each.a) for each, _ in choices)
        route = Route(destination, hops, entries, period=period, steps=toward_root)
        return [_Tree(start_s, end_s, route, contacts, frozenset(used), avoided, self._now)]


def _changes(contacts: list[Contact], start_s: int, end_s: int) -> list[int]:
    """The moments inside an interval at which any of the contacts starts or ends."""
    moments = {t_s for each in contacts for t_s in (each.start_s, each.end_s)}
    return sorted(int(t_s) for t_s in moments if start_s < t_s < end_s)


def _choose(ranked: list[Contact], start_s: int, end_s: int) -> list[tuple[Contact, int]]:
    """Each station's best uplink at each moment, with the time until which it is the best."""
    by_station: dict[int, list[Contact]] = {}
    for contact in ranked:
        by_station.setdefault(contact.b, []).append(contact)
    choices: list[tuple[Contact, int]] = []
    for contacts in by_station.values():
        for t_s, until_s in pairwise([start_s, *_changes(contacts, start_s, end_s), end_s]):
            if best := next((c for c in contacts if c.start_s <= t_s < c.end_s), None):
                if choices and choices[-1] == (best, t_s):
                    choices.pop()
                choices.append((best, until_s))
    return choices
