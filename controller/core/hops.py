"""Turns paths into label hops, each with a detour for the moment that its link fails."""

from collections import deque
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Self

from controller.core.labels import DETOUR_LABELS, Labels
from skyslice.contacts.contact import Contact
from skyslice.control.desired import POP, Detour, Hop
from skyslice.geometry.nodes import Node, Roles
from skyslice.graph import Path

MAX_DETOUR_HOPS = 8
_Neighbours = dict[Node, dict[Node, Contact]]


class _Mesh:
    """A set of lasers and feeder links, and the bypasses found so far among them."""

    def __init__(self, lasers: list[Contact]) -> None:
        self.lasers = lasers
        self.bypasses: dict[Path, Path] = {}

    @cached_property
    def links(self) -> _Neighbours:
        links: _Neighbours = {}
        for each in self.lasers:
            links.setdefault(each.a, {})[each.b] = links.setdefault(each.b, {})[each.a] = each
        return links


class Detours:
    """Finds detours, and keeps each as one object for all the routes that share it.

    A detour skips the next satellite and rejoins the route at the one after, so it serves for a
    dead satellite as well as a dead link. It always rejoins further along, and has no detours of
    its own, so packets cannot loop however many links fail.
    """

    def __init__(self, roles: Roles) -> None:
        self.roles = roles
        self._labels = Labels(DETOUR_LABELS)
        self._known: dict[int, tuple[Path, Detour]] = {}
        self._mesh = _Mesh([])

    def among(self, lasers: list[Contact]) -> _Mesh:
        """Most shells' lasers seldom change, so what is known about the last ones is kept."""
        if lasers != self._mesh.lasers:
            self._mesh = _Mesh(lasers)
        return self._mesh

    def find(self, ahead: Path, links: _Neighbours) -> Path:
        """A bypass around the first hop of `ahead`, a node and the next two. May be empty."""
        here, skipped, after = ahead
        around = self._search(here, after, skipped, links) if self.roles.is_transit(after) else ()
        return around or self._search(here, skipped, skipped, links)

    def build(self, ahead: Path, bypass: Path, links: _Neighbours, until_s: float) -> Detour:
        here, skipped, after = ahead
        port = links[here][skipped].port(here)
        onward = min(links[skipped][after].port(skipped), 7) if bypass[-1] == after else 0
        key = (skipped, *bypass)
        # The node and its two ports choose the label, so a restarted controller picks the same.
        label = self._labels.take(key, until_s, place=((here * 8 + port % 8) * 8 + onward) * 4)
        if label not in self._known or self._known[label][0] != key:
            hops = tuple(
                Hop(node, label, links[node][then].port(node), POP if then == bypass[-1] else label)
                for node, then in pairwise(bypass[1:])
            )
            backup_port = links[here][bypass[1]].port(here)
            self._known[label] = key, Detour(here, port, backup_port, label, hops)
        return self._known[label][1]

    def release(self, now: float) -> None:
        self._labels.release(now)

    def _search(self, start: Node, goal: Node, skipped: Node, links: _Neighbours) -> Path:
        bypasses: deque[Path] = deque([(start,)])
        seen = {start}
        while bypasses and len(bypass := bypasses.popleft()) <= MAX_DETOUR_HOPS:
            for node in sorted(links[bypass[-1]]):
                if node == goal and (len(bypass) > 1 or goal != skipped):
                    return (*bypass, node)
                if node not in seen and node != skipped and self.roles.is_transit(node):
                    seen.add(node)
                    bypasses.append((*bypass, node))
        return ()


class Topology:
    """The links that hold until some time, by the nodes that they join."""

    def __init__(
        self, lasers: list[Contact], ground: list[Contact], detours: Detours, until_s: float
    ) -> None:
        self._mesh, self._ground = detours.among(lasers), ground
        self._detours = detours
        self.until_s = until_s
        self._made: dict[Path, Detour | None] = {}

    @classmethod
    def of(cls, contacts: Sequence[Contact], detours: Detours, until_s: float) -> Self:
        lasers = [each for each in contacts if detours.roles.is_transit(each.b)]
        ground = [each for each in contacts if detours.roles.is_station(each.b)]
        return cls(lasers, ground, detours, until_s)

    @cached_property
    def links(self) -> _Neighbours:
        links = dict(self._mesh.links)
        for each in self._ground:
            for here, there in ((each.a, each.b), (each.b, each.a)):
                links[here] = links.get(here, {}) | {there: each}
        return links

    def hop(self, ahead: Path, label: int) -> Hop:
        """The hop at `ahead[0]`, given the next two nodes; or just one, if that is the station."""
        here, then = ahead[0], ahead[1]
        port = self.links[here][then].port(here)
        if len(ahead) == 2:
            return Hop(here, label, port, POP)
        if ahead not in self._made:
            self._made[ahead] = self._detour(ahead)
        return Hop(here, label, port, label, self._made[ahead])

    def _detour(self, ahead: Path) -> Detour | None:
        if self._detours.roles.is_station(max(ahead[:2])):
            return None
        bypasses = self._mesh.bypasses
        if ahead not in bypasses:
            bypasses[ahead] = self._detours.find(ahead, self.links)
        bypass = bypasses[ahead]
        return self._detours.build(ahead, bypass, self.links, self.until_s) if bypass else None
