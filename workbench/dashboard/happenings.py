"""A record's events and handovers, and the faults and rain that hold at a moment."""

import sqlite3
from collections.abc import Sequence
from typing import Any

from workbench.dashboard.nodes import Nodes

#: The newest so many are kept of each: handovers, the important events, and the rest.
MOST_EVENTS = 5000
_IMPORTANT = "('fault', 'healed', 'revive_failed', 'change', 'policy', 'controller')"
_UNLISTED = "('laser', 'shortest_path_fallbacks')"


class Happenings:
    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes

    def events(self, record: sqlite3.Connection, after: Sequence[int]) -> dict[str, Any]:
        """Those beyond two row numbers, how many were left out, and the next numbers to use."""
        newest = f"rowid > ? ORDER BY rowid DESC LIMIT {MOST_EVENTS}"
        columns = "rowid, t_s, kind, subject, detail"
        kinds = f"kind IN {_IMPORTANT}", f"kind NOT IN {_IMPORTANT} AND kind NOT IN {_UNLISTED}"
        query = " UNION ALL ".join(
            f"SELECT * FROM (SELECT {columns} FROM events WHERE {each} AND {newest})"
            for each in kinds
        )
        events = sorted(record.execute(query, [after[0]] * 2))
        query = f"SELECT rowid, t_s, station, old, new, overlapped FROM handovers WHERE {newest}"
        handovers = record.execute(query, [after[1]]).fetchall()
        listed = [
            _event(t_s, kind, subject, detail, self._nodes.split(subject, " – "))
            for _, t_s, kind, subject, detail in events
        ]
        for _, t_s, station, old, new, overlapped in handovers:
            detail = f"{old} → {new}" + ("" if overlapped else ", without overlap")
            nodes = [self._nodes[name] for name in (station, old, new) if name in self._nodes]
            listed.append(_event(t_s, "handover", station, detail, nodes))
        found = zip(after, (events, handovers), strict=True)
        return {
            "events": sorted(listed, key=lambda each: each["t"]),
            "after": [max((row[0] for row in rows), default=seen) for seen, rows in found],
        }

    def count(self, record: sqlite3.Connection) -> int:
        """Of all that `events` would list if it had no limit."""
        others = f"SELECT count(*) FROM events WHERE kind NOT IN {_UNLISTED}"
        return record.execute(f"SELECT count(*) + ({others}) FROM handovers").fetchone()[0]

    def faults(self, record: sqlite3.Connection, times_s: Sequence[float]) -> list[list[Any]]:
        """For each of some rising times, what holds. The scenario's rain is of kind "weather"."""
        changes = record.execute(
            "SELECT t_s, kind, subject, detail FROM events "
            "WHERE kind IN ('fault', 'healed', 'rain') ORDER BY t_s DESC, rowid DESC"
        ).fetchall()
        holding: dict[tuple[str, str], dict[str, Any]] = {}
        found = []
        for t_s in times_s:
            while changes and changes[-1][0] <= t_s:
                _, what, subject, detail = changes.pop()
                kind = "weather" if what == "rain" else detail
                holding.pop((kind, subject), None)
                if what == "fault" or (what == "rain" and detail != "0 mm/h"):
                    nodes = self._nodes.split(subject, " – ")
                    holding[kind, subject] = {"kind": kind, "nodes": nodes, "detail": detail}
            found.append(list(holding.values()))
        return found


def _event(t_s: float, kind: str, subject: str, detail: str, nodes: list[int]) -> dict[str, Any]:
    return {"t": round(t_s, 3), "kind": kind, "subject": subject, "detail": detail, "nodes": nodes}
