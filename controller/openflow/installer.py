"""Puts routes in the switches so that a packet follows one whole route, old or new.

A change goes in steps: the new hops; a barrier on each of their switches; the new entries in place
of the old; a barrier on their stations; time to drain; and only then are the old hops deleted.
A switch that does not answer holds up only the stations whose new path leads through it.
"""

import math
from collections import Counter, deque
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from controller.core.labels import REST_S
from controller.openflow import pipeline
from controller.openflow.encoding import Rule, serialise
from controller.openflow.framework import PROTOCOL, parser
from controller.openflow.switch import SwitchState
from skyslice.control.desired import DesiredState, Detour, Route
from skyslice.geometry.nodes import Node, Role
from skyslice.network import Network

#: Long enough for entries to reach their stations, cached flows to follow, and packets to land.
DRAIN_S = 2.0
#: A change that waits longer than this for its barriers has missed its deadline.
DEADLINE_S = 2.0
#: How long a slice's old route serves while its successor waits: less than its labels rest.
PATIENCE_S = 45.0
#: After this long, stations whose own paths are ready do not wait for the rest of a tree.
_HASTE_S = 0.2
#: An earlier controller's rules are kept for at most this long while the first routes wait.
_INHERITED_S = 15.0
_BARRIER = serialise(parser.OFPBarrierRequest(PROTOCOL))
Key = TypeVar("Key")


@dataclass
class _Change:
    began_s: float
    #: Each new route, with its barrier's number and the switches that have yet to answer that.
    added: dict[Route, tuple[int, list[int]]] = field(default_factory=dict)
    removed: list[Route] = field(default_factory=list)
    #: Set once it has gone out, as working out a large one takes seconds.
    deadline_s: float | None = None
    #: The switches that had not answered when the stations that do not need them were changed.
    lacking: set[Node] | None = None


class Installer:
    """Does no I/O: messages gather in each switch's `out`, and `touched` says where."""

    def __init__(self, network: Network) -> None:
        #: Where handovers have no overlap, an entry that ends early or late loses packets.
        self._punctual = () if network.plan.overlaps else network.roles.nodes(Role.STATION)
        self.switches = [SwitchState(node in self._punctual) for node in range(network.nodes)]
        self.touched: set[Node] = set()
        self.missed_deadlines = 0
        self._routes: Sequence[Route] = ()
        self._entries: dict[Route, list[tuple[Node, Rule]]] = {}
        #: Routes that share one tuple of hops share its rules, by the tuple's id.
        self._hop_users: Counter[int] = Counter()
        self._detour_users: Counter[Detour] = Counter()
        self._changes: dict[tuple[int | None, ...], _Change] = {}
        #: When to look at each removed route again; and its stations' barrier, and when it left.
        self._draining: deque[tuple[float, Route, int, float]] = deque()
        self._number = 0
        self._answered = [0] * network.nodes
        self._era = 0
        self._first_s: float | None = None
        self._fixed: list[tuple[Node, Rule]] = []
        self.set_fixed_rules(network)

    def set_fixed_rules(self, network: Network) -> None:
        """They depend on which slices have routes of their own."""
        old, self._fixed = self._fixed, list(pipeline.fixed_rules(network))
        for node, rule in self._fixed:
            self.switches[node].want(rule, 0)
            self.touched.add(node)
        self._unwant(old)

    def is_taking_over(self, now: float) -> bool:
        """Whether its first routes are yet to be entered, so that earlier rules must serve."""
        if self._first_s is None:
            return True
        is_waiting = (each.began_s == self._first_s for each in self._changes.values())
        return now < self._first_s + _INHERITED_S and any(is_waiting)

    def update(self, desired: DesiredState, now: float) -> None:
        self._first_s = now if self._first_s is None else self._first_s
        for change in self._changes.values():
            if change.deadline_s is None:
                change.deadline_s = now + DEADLINE_S
            elif now > change.deadline_s:
                self.missed_deadlines += 1
                change.deadline_s = math.inf
        if (routes := desired.routes + desired.onboard) != self._routes:
            self._begin(routes, now)
        done = []
        for place, change in list(self._changes.items()):
            is_base = place[0] is None
            if self._is_confirmed(change, is_base, desired.dead):
                done.append(self._changes.pop(place))
            elif is_base and change.removed and now > change.began_s + _HASTE_S:
                self._enter_in_part(change, desired.dead, now)
            elif not is_base and change.removed and now > change.began_s + PATIENCE_S:
                done.append(_Change(now, removed=change.removed))
                change.removed = []
        if done:
            removed = [route for change in done for route in change.removed]
            self._enter([route for change in done for route in change.added], removed, now)
            self.send_barriers(
                e.node for route in removed for e in route.entries if now < e.until_s
            )
            self._draining.extend((now + DRAIN_S, route, self._number, now) for route in removed)
        era = max(0, math.floor(now / pipeline.ERA_S))
        if era != self._era and self._entries.keys().isdisjoint(self._waiting()):
            self._era = era
            self._enter(list(self._entries), list(self._entries), now)
        self._drain(now)
        for node in self._punctual:
            self.switches[node].retime(now)
            self.touched.add(node)

    def send_barriers(self, nodes: Iterable[Node]) -> None:
        """Send these switches a barrier, with the next number."""
        self._number += 1
        barrier = _BARRIER[:4] + self._number.to_bytes(4, "big")
        for node in set(nodes):
            if self.switches[node].known:
                self.switches[node].out.append(barrier)
                self.touched.add(node)

    def confirm(self, node: Node, number: int) -> None:
        """A switch answered the barrier with this transaction id."""
        if number <= self._number:
            self._answered[node] = max(self._answered[node], number)

    def _begin(self, routes: Sequence[Route], now: float) -> None:
        old, new = set(self._routes), set(routes)
        asked: set[Node] = set()
        for route in routes:
            if route not in old:
                nodes: set[Node] = set()
                self._add_hops(route, nodes, now)
                self._change(route, now).added[route] = self._number + 1, list(nodes)
                asked |= nodes
        for route in self._routes:
            if route not in new:
                change = self._change(route, now)
                if change.added.pop(route, None) and route not in self._entries:
                    self._draining.append((now + DRAIN_S, route, 0, now))
                else:
                    change.removed.append(route)
        self._routes = routes
        self.send_barriers(asked)

    def _change(self, route: Route, now: float) -> _Change:
        source = None if route.slice is None else route.entries[0].node
        place = route.slice, source, route.destination, route.period
        change = self._changes.setdefault(place, _Change(now))
        change.lacking = None
        return change

    def _waiting(self) -> Iterator[Route]:
        return (route for change in self._changes.values() for route in change.added)

    def _enter_in_part(self, change: _Change, dead: frozenset[Node], now: float) -> None:
        lacking = {
            node
            for number, nodes in change.added.values()
            for node in nodes
            if self._answered[node] < number and node not in dead
        }
        if lacking != change.lacking:
            change.lacking = lacking
            held = set().union(*(_leading_to(lacking, route) for route in change.added))
            self._enter(list(change.added), change.removed, now, held)

    def _is_confirmed(self, change: _Change, is_base: bool, dead: frozenset[Node]) -> bool:
        """A switch that is gone is waited for while an old route, or the base, can serve."""
        waits = bool(change.removed) or not is_base
        for number, nodes in change.added.values():
            while nodes and (
                self._answered[node := nodes[-1]] >= number
                or not (self.switches[node].known or (waits and node not in dead))
            ):
                nodes.pop()
            if nodes:
                return False
        return True

    def _drain(self, now: float) -> None:
        while self._draining and self._draining[0][0] <= now:
            _, route, number, left_s = self._draining.popleft()
            # A station that has not heard keeps its old entries, and they need their hops.
            unheard = (entry for entry in route.entries if self._answered[entry.node] < number)
            is_entered = any(now < entry.until_s + DRAIN_S for entry in unheard)
            if is_entered and now + 2 * DRAIN_S < left_s + REST_S:
                self._draining.append((now + DRAIN_S, route, number, left_s))
            else:
                self._remove_hops(route)

    def _add_hops(self, route: Route, nodes: set[Node], now: float) -> None:
        self._hop_users[id(route.hops)] += 1
        if self._hop_users[id(route.hops)] > 1:
            return
        switches, users = self.switches, self._detour_users
        for hop in route.hops:
            if detour := hop.detour:
                users[detour] += 1
                if users[detour] == 1:
                    for step in detour.hops:
                        switches[step.node].want(pipeline.detour_rule(step), now)
                        nodes.add(step.node)
                    group = pipeline.group_id(detour)
                    switches[hop.node].want_group(group, pipeline.detour_group(detour))
            for rule in pipeline.hop_rules(hop):
                switches[hop.node].want(rule, now)
            nodes.add(hop.node)

    def _remove_hops(self, route: Route) -> None:
        if _release(self._hop_users, id(route.hops)):
            for hop in route.hops:
                self._unwant((hop.node, rule) for rule in pipeline.hop_rules(hop))
                if (detour := hop.detour) and _release(self._detour_users, detour):
                    self.switches[hop.node].unwant_group(pipeline.group_id(detour))
                    self._unwant((step.node, pipeline.detour_rule(step)) for step in detour.hops)

    def _enter(
        self, added: list[Route], removed: list[Route], now: float, held: Container[Node] = ()
    ) -> None:
        """Put the added routes' entries in place of the removed ones', except at `held` nodes."""
        old, new = [], []
        for route in dict.fromkeys((*removed, *added)):
            entered = self._entries.pop(route, [])
            old += [entry for entry in entered if entry[0] not in held]
            if kept := [entry for entry in entered if entry[0] in held]:
                self._entries[route] = kept
        for route in added:
            rules = [
                (entry.node, rule)
                for entry in route.entries
                if entry.node not in held
                for rule in pipeline.entry_rules(route, entry, self._era)
            ]
            self._entries.setdefault(route, []).extend(rules)
            new += rules
        # The earliest entries have the highest priority, and must not be missing beside later ones.
        for node, rule in sorted(new, key=lambda entry: -entry[1].priority):
            self.switches[node].want(rule, now)
            self.touched.add(node)
        self._unwant(old)

    def _unwant(self, rules: Iterable[tuple[Node, Rule]]) -> None:
        for node, rule in rules:
            self.switches[node].unwant(rule)
            self.touched.add(node)


def _leading_to(nodes: set[Node], route: Route) -> set[int]:
    """These nodes, and those whose path in a tree passes any of them."""
    found = set(nodes)
    while more := {node for node, then in route.steps if then in found} - found:
        found |= more
    return found


def _release(users: Counter[Key], key: Key) -> bool:
    """Count one user fewer. Returns whether that was the last."""
    users[key] -= 1
    if last := not users[key]:
        del users[key]
    return last
