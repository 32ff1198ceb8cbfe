"""Puts routes in the switches so that a packet follows one whole route, old or new.

A change goes in steps: the new hops; a barrier on each switch that got any; the new entries in
place of the old; time to drain; and only then are the old hops deleted.
"""

import math
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from controller.core.labels import REST_S
from controller.openflow import pipeline
from controller.openflow.encoding import Rule, serialise
from controller.openflow.framework import PROTOCOL, parser
from controller.openflow.switch import SwitchState
from skyslice.control import Detour, Route
from skyslice.network import Network

#: Long enough for entries to reach their stations, cached flows to follow, and packets to land.
DRAIN_S = 2.0
#: A switch that takes longer to answer a barrier no longer holds up the others.
BARRIER_TIMEOUT_S = 2.0
_BARRIER = serialise(parser.OFPBarrierRequest(PROTOCOL))
Key = TypeVar("Key")


@dataclass
class _Change:
    number: int
    added: list[Route]
    removed: list[Route]
    waiting: set[int]
    deadline_s: float = math.inf


class Installer:
    """Does no I/O: messages gather in each switch's `out`, and `touched` says where."""

    def __init__(self, network: Network) -> None:
        self.switches = [SwitchState() for _ in range(network.nodes)]
        self.touched: set[int] = set()
        #: Changes that went ahead without every barrier's answer.
        self.missed_deadlines = 0
        self._routes: Sequence[Route] = ()
        self._entries: dict[Route, list[tuple[int, Rule]]] = {}
        #: Routes that share one tuple of hops share its rules, by the tuple's id.
        self._hop_users: Counter[int] = Counter()
        self._detour_users: Counter[Detour] = Counter()
        self._changes: deque[_Change] = deque()
        self._draining: deque[tuple[float, Route, float]] = deque()
        self._number = 0
        self._era = 0
        self._fixed: list[tuple[int, Rule]] = []
        self.set_fixed_rules(network)

    def set_fixed_rules(self, network: Network) -> None:
        """They depend on which slices have routes of their own."""
        old, self._fixed = self._fixed, list(pipeline.fixed_rules(network))
        for node, rule in self._fixed:
            self.switches[node].want(rule, 0)
            self.touched.add(node)
        self._unwant(old)

    @property
    def settled(self) -> bool:
        """Whether every route's entries have been sent."""
        return not self._changes

    def update(self, routes: Sequence[Route], now: float) -> None:
        # Time counts from when a change has gone out, as working out a large one takes seconds.
        if self._changes and math.isinf(self._changes[-1].deadline_s):
            self._changes[-1].deadline_s = now + BARRIER_TIMEOUT_S
        if routes != self._routes:
            old, new = set(self._routes), set(routes)
            added = [route for route in routes if route not in old]
            removed = [route for route in self._routes if route not in new]
            self._routes = routes
            self._begin(added, removed, now)
        while self._changes and (not self._changes[0].waiting or now > self._changes[0].deadline_s):
            change = self._changes.popleft()
            self.missed_deadlines += bool(change.waiting)
            self._enter(change.added, change.removed, now)
            self._draining.extend((now + DRAIN_S, route, now) for route in change.removed)
        if (era := max(0, math.floor(now / pipeline.ERA_S))) != self._era:
            self._era = era
            self._enter(list(self._entries), list(self._entries), now)
        while self._draining and self._draining[0][0] <= now:
            _, route, removed_s = self._draining.popleft()
            # A station that cannot be told keeps its old entries, and they need their hops.
            unheard = (e for e in route.entries if not self.switches[e.node].known)
            if now + 2 * DRAIN_S < removed_s + REST_S and any(
                now < entry.until_s + DRAIN_S for entry in unheard
            ):
                self._draining.append((now + DRAIN_S, route, removed_s))
            else:
                self._remove_hops(route)

    def confirm(self, node: int, number: float = math.inf) -> None:
        """A switch answered the barrier with this transaction id, or will never answer any."""
        for change in self._changes:
            if change.number <= number:
                change.waiting.discard(node)

    def _begin(self, added: list[Route], removed: list[Route], now: float) -> None:
        self._number += 1
        nodes: set[int] = set()
        for route in added:
            self._add_hops(route, nodes, now)
        waiting = {node for node in nodes if self.switches[node].known}
        barrier = _BARRIER[:4] + self._number.to_bytes(4, "big")
        for node in waiting:
            self.switches[node].out.append(barrier)
        self.touched |= waiting
        self._changes.append(_Change(self._number, added, removed, waiting))

    def _add_hops(self, route: Route, nodes: set[int], now: float) -> None:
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
                    group = pipeline.GROUPS + detour.label
                    switches[hop.node].want_group(group, pipeline.detour_group(detour))
            switches[hop.node].want(pipeline.hop_rule(hop), now)
            nodes.add(hop.node)

    def _remove_hops(self, route: Route) -> None:
        if _release(self._hop_users, id(route.hops)):
            for hop in route.hops:
                self._unwant([(hop.node, pipeline.hop_rule(hop))])
                if (detour := hop.detour) and _release(self._detour_users, detour):
                    self.switches[hop.node].unwant_group(pipeline.GROUPS + detour.label)
                    self._unwant((step.node, pipeline.detour_rule(step)) for step in detour.hops)

    def _enter(self, added: list[Route], removed: list[Route], now: float) -> None:
        old = [entry for route in removed for entry in self._entries.pop(route)]
        new = []
        for route in added:
            self._entries[route] = [
                (entry.node, rule)
                for entry in route.entries
                for rule in pipeline.entry_rules(route, entry, self._era)
            ]
            new += self._entries[route]
        # The earliest entries have the highest priority, and must not be missing beside later ones.
        for node, rule in sorted(new, key=lambda entry: -entry[1].priority):
            self.switches[node].want(rule, now)
            self.touched.add(node)
        self._unwant(old)

    def _unwant(self, rules: Iterable[tuple[int, Rule]]) -> None:
        for node, rule in rules:
            self.switches[node].unwant(rule)
            self.touched.add(node)


def _release(users: Counter[Key], key: Key) -> bool:
    """Count one user fewer. Returns whether that was the last."""
    users[key] -= 1
    if last := not users[key]:
        del users[key]
    return last
