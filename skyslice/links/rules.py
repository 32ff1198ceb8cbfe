"""Each link's rate, queue, loss and jitter at any time, from the `[links]` table."""

from collections.abc import Callable

import numpy as np

from skyslice.arrays import Bools, Floats, Ints
from skyslice.geometry.nodes import LinkKind, Roles
from skyslice.scenario.files import Source
from skyslice.scenario.links import LinkChange, Links


class LinkRules:
    """`links` arguments have a row of two nodes for each link."""

    def __init__(self, settings: Links, roles: Roles, node: Callable[[str, str], int]) -> None:
        self._settings = settings
        self._roles = roles
        changes = [
            (change, [node(name, f"links.changes.{index}.between") for name in change.between])
            for index, change in enumerate(settings.changes)
        ]
        self._changes = sorted(changes, key=lambda pair: pair[0].at_s)

    def changes_made(self, t_s: float) -> int:
        return sum(change.at_s <= max(0, t_s) for change, _ in self._changes)

    def setting(self, key: str, links: Ints, t_s: float) -> Floats:
        """One key of `LinkSettings` for each link. Of the changes made by then, the last wins."""
        by_kind = [getattr(getattr(self._settings, kind.name.lower()), key) for kind in LinkKind]
        values = np.array(by_kind, float)[self._roles.link_kinds(links)]
        for change, nodes in self._changes[: self.changes_made(t_s)]:
            if (value := getattr(change, key)) is not None:
                values[self._matches(change, nodes, links)] = value
        return values

    def traces(self, links: Ints, t_s: float) -> dict[int, Source]:
        """The trace that each link follows, by row. A later change of its rate ends that."""
        traces: dict[int, Source | None] = {}
        for change, nodes in self._changes[: self.changes_made(t_s)]:
            if change.trace or change.rate_mbps:
                rows = np.flatnonzero(self._matches(change, nodes, links)).tolist()
                traces |= dict.fromkeys(rows, change.trace)
        return {row: trace for row, trace in traces.items() if trace}

    def _matches(self, change: LinkChange, nodes: list[int], links: Ints) -> Bools:
        matches = np.ones(len(links), bool)
        if change.kind:
            matches = self._roles.link_kinds(links) == LinkKind[change.kind.upper()]
        for node in nodes:
            matches &= (links == node).any(axis=1)
        return matches
