"""What the probes between each two stations found, slice by slice."""

import sqlite3
from collections.abc import Mapping
from typing import Any

from workbench.dashboard.framing import by_frame
from workbench.dashboard.nodes import Nodes

#: A row of a series. `path` is the place in `paths` of the last one that is known.
KEYS = "t", "slice", "rtt_ms", "light_ms", "sent", "lost", "cause", "is_reached", "path"


class Pairs:
    def __init__(self, scenario: Mapping[str, Any], nodes: Nodes) -> None:
        self._nodes, self._names = nodes, list(nodes)
        self._slices = {each["name"]: index for index, each in enumerate(scenario["slices"])}
        # Path probes skip the slice's radio queues, so they stand in only if it has no others.
        self._own = "kind = 'slice'" if scenario["probes"]["slice_interval_ms"] else "1"

    def series(
        self,
        record: sqlite3.Connection,
        numbers: range,
        step_s: float,
        pair: tuple[int, int] | None = None,
    ) -> dict[str, Any]:
        """For one pair or for all. They are keyed by their two nodes, the lower first."""
        own = f"FILTER (WHERE {self._own})"
        columns = (
            "slice, min(source, destination), max(source, destination), "
            f"round(avg(rtt_ms) {own}, 2), "
            f"round(coalesce(avg(geometric_ms) {own}, avg(geometric_ms)), 2), count(*) {own}, "
            f"count(lost) {own}, {_latest('lost')}, count(rtt_ms) > 0, {_latest('path')}"
        )
        ends = [self._names[node] for node in pair or () if node < len(self._names)]
        among = f"({','.join('?' * len(ends))})"
        where = f"source IN {among} AND destination IN {among}" if pair else "1"
        rows = by_frame(
            record, "probes", numbers, step_s, columns, keys=3, where=where, values=ends * 2
        )
        series: dict[str, list[list[Any]]] = {}
        paths: dict[str, int] = {}
        for k, name, a, b, *figures, path in rows:
            if a not in self._nodes or b not in self._nodes:
                continue  # The scenario's file of stations has changed since the run.
            key = "{} {}".format(*sorted((self._nodes[a], self._nodes[b])))
            place = paths.setdefault(path, len(paths)) if path else None
            series.setdefault(key, []).append([k * step_s, self._slices[name], *figures, place])
        known = [self._nodes.split(path, " > ") for path in paths]
        return {"keys": KEYS, "step_s": step_s, "series": series, "paths": known}


def _latest(column: str) -> str:
    """SQL for a group's last text that is not NULL: the greatest, once each has its time first."""
    return f"substr(max(printf('%016.4f', t_s) || {column}), 17)"
