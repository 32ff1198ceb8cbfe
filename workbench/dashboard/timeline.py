"""Cuts a run's record into frames for the page. Frame `k` is about the step that ends at k steps.

The page gets lists, never objects keyed by a user's names. Nodes and slices go by number.
"""

import sqlite3
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from skyslice.network import Network
from workbench.dashboard.sky import sky_frame, sky_scene

Frame = dict[str, Any]
#: Paths and delays are kept between this many stations, the first of the scenario.
PATH_STATIONS = 12
MOST_EVENTS = 5000
#: Rows reach the record out of order by no more than this: a lost probe is waited for.
_DISORDER_S = 10
#: However old, since the page needs them to know each slice's settings.
_KEPT = "('change', 'controller')"
_UNLISTED = "('laser', 'shortest_path_fallbacks')"


class Timeline:
    """`scenario` is as the record keeps it. Without a `network`, frames have no map."""

    def __init__(
        self,
        scenario: Mapping[str, Any],
        network: Network | None,
        stations: Sequence[str],
        step_s: float,
    ) -> None:
        self._scenario = scenario
        self._network = network
        self._stations = list(stations[:PATH_STATIONS])
        self.step_s = step_s
        self._slices = {each["name"]: index for index, each in enumerate(scenario["slices"])}
        names = network.names if network else stations
        self._nodes = {name: node for node, name in enumerate(names)}
        self._interval_s = scenario["record"]["interval_s"]
        # A window belongs to the frame in which it ends.
        self._window_s = scenario["slicing"]["window_s"] - 1e-3

    def scene(self) -> dict[str, Any]:
        """What no frame changes."""
        keys = "name", "routing", "delta", "guaranteed_mbps", "max_mbps"
        return {
            "names": list(self._nodes),
            "ends": [self._nodes[name] for name in self._stations],
            "slices": [{key: each[key] for key in keys} for each in self._scenario["slices"]],
            "step_s": self.step_s,
            "window_s": self._scenario["slicing"]["window_s"],
            "time_scale": self._scenario["time_scale"],
            "sky": sky_scene(self._network) if self._network else None,
        }

    def frames(self, record: sqlite3.Connection, numbers: range, final: bool) -> list[Frame]:
        """If they are `final`, the last also takes the windows that ended after it."""
        frames: dict[int, Frame] = {
            k: {"t": k * self.step_s, "windows": [], "delivered": [], "paths": [], "loads": []}
            for k in numbers
        }
        if not frames:
            return []
        parts = {
            "windows": self._windows(record, numbers, final),
            "delivered": self._delivered(record, numbers),
            "paths": self._paths(record, numbers),
            "loads": self._loads(record, numbers),
        }
        for key, rows in parts.items():
            for k, *row in rows:
                frames[k][key].append(row)
        columns = "avg(lateness_p50_ms), max(lateness_p99_ms), avg(switch_p50_ms), avg(cpu_busy)"
        for k, *row in self._select(record, "emulator", numbers, -0.5, columns):
            frames[k]["emulator"] = [round(each, 3) for each in row]
        if self._network:
            faults = self.faults(record, [frame["t"] for frame in frames.values()])
            for frame, holding in zip(frames.values(), faults, strict=True):
                frame |= sky_frame(self._network, frame["t"]) | {"faults": holding}
        return list(frames.values())

    def violations_before(self, record: sqlite3.Connection, first: int) -> list[list[Any]]:
        """[slice, allocator, violated, windows] over all the frames before one."""
        query = (
            "SELECT slice, allocator, sum(violated), count(*) FROM windows "
            "WHERE NOT idle AND t_s + ? < ? GROUP BY 1, 2"
        )
        rows = record.execute(query, [self._window_s, (first - 1) * self.step_s])
        return [[self._slices[name], *rest] for name, *rest in rows]

    def events(self, record: sqlite3.Connection, after: Sequence[int]) -> dict[str, Any]:
        """The newest events and handovers beyond two row numbers, and the next numbers to use."""
        newest = f"rowid > ? ORDER BY rowid DESC LIMIT {MOST_EVENTS}"
        query = (
            f"SELECT rowid, t_s, kind, subject, detail FROM events WHERE kind IN {_KEPT} "
            "AND rowid > ? UNION SELECT * FROM (SELECT rowid, t_s, kind, subject, detail "
            f"FROM events WHERE kind NOT IN {_UNLISTED} AND {newest})"
        )
        events = record.execute(query, [after[0]] * 2).fetchall()
        query = f"SELECT rowid, t_s, station, old, new, overlapped FROM handovers WHERE {newest}"
        handovers = record.execute(query, [after[1]]).fetchall()
        listed = [list(row[1:]) for row in events]
        for _, t_s, station, old, new, overlapped in handovers:
            detail = f"{old} → {new}" + ("" if overlapped else ", without overlap")
            nodes = [self._nodes.get(name) for name in (station, old, new)]
            listed.append([t_s, "handover", station, detail, nodes])
        found = zip(after, (events, handovers), strict=True)
        return {
            "events": sorted(listed, key=lambda each: each[0]),
            "after": [max((row[0] for row in rows), default=seen) for seen, rows in found],
        }

    def faults(self, record: sqlite3.Connection, times_s: Sequence[float]) -> list[list[Any]]:
        """For each of some rising times, the faults that hold, as [kind, node, ...]."""
        query = "SELECT t_s, kind, subject, detail FROM events WHERE kind IN ('fault', 'healed')"
        changes = record.execute(f"{query} ORDER BY t_s DESC, rowid DESC").fetchall()
        holding: dict[tuple[str, str], list[Any]] = {}
        found = []
        for t_s in times_s:
            while changes and changes[-1][0] <= t_s:
                _, what, subject, kind = changes.pop()
                holding.pop((kind, subject), None)
                if what == "fault":
                    holding[kind, subject] = [kind, *self._split(subject, " – ")]
            found.append(list(holding.values()))
        return found

    def _windows(self, record: sqlite3.Connection, numbers: range, final: bool) -> Iterator[Any]:
        columns = (
            "slice, allocator, min(shadow), round(avg(blocks), 2), round(avg(peak_blocks), 2), "
            "sum(violated AND NOT idle), sum(NOT idle)"
        )
        rows = self._select(
            record, "windows", numbers, self._window_s, columns, keys=2, final=final
        )
        return ((k, self._slices[name], *rest) for k, name, *rest in rows)

    def _delivered(self, record: sqlite3.Connection, numbers: range) -> Iterator[Any]:
        columns = f"slice, round(total(bytes) * 8e-6 / {self.step_s}, 4)"
        rows = self._select(record, "deliveries", numbers, -self._interval_s / 2, columns, keys=1)
        return ((k, self._slices[name], mbps) for k, name, mbps in rows)

    def _paths(self, record: sqlite3.Connection, numbers: range) -> Iterator[Any]:
        """Mean round trips, and the path of the last probe: SQLite takes it from `max`'s row."""
        columns = (
            "slice, source, destination, round(avg(rtt_ms), 2), round(avg(geometric_ms), 2), "
            "path, max(t_s)"
        )
        among = f"({','.join('?' * len(self._stations))})"
        where = f"rtt_ms IS NOT NULL AND source IN {among} AND destination IN {among}"
        rows = self._select(
            record, "probes", numbers, 0, columns, keys=3, where=where, values=self._stations * 2
        )
        for k, name, source, destination, rtt_ms, geometric_ms, path, _ in rows:
            ends = sorted((self._nodes[source], self._nodes[destination]))
            nodes = self._split(path, " > ") if path and self._network else []
            yield k, self._slices[name], *ends, rtt_ms, geometric_ms, nodes

    def _loads(self, record: sqlite3.Connection, numbers: range) -> Iterator[Any]:
        """Each link once: the load of its busier direction, and the drops of both."""
        share = self._interval_s / self.step_s
        columns = f"source, destination, total(utilisation) * {share}, sum(dropped_packets)"
        links: dict[tuple[int, ...], tuple[float, int]] = {}
        for k, a, b, load, drops in self._select(
            record, "links", numbers, -self._interval_s / 2, columns, keys=2
        ):
            if a in self._nodes and b in self._nodes:
                key = k, *sorted((self._nodes[a], self._nodes[b]))
                other = links.get(key, (0.0, 0))
                links[key] = max(other[0], float(f"{load:.2g}")), other[1] + drops
        return ((*key, *figures) for key, figures in links.items())

    def _select(
        self,
        record: sqlite3.Connection,
        table: str,
        numbers: range,
        shift_s: float,
        columns: str,
        *,
        keys: int = 0,
        final: bool = False,
        where: str = "1",
        values: Sequence[object] = (),
    ) -> sqlite3.Cursor:
        """The frame of `t_s + shift_s`, then the columns, grouped by it and their first `keys`."""
        frame = f"CAST((t_s + {shift_s}) / {float(self.step_s)} AS INTEGER) + 1"
        frame = f"min({frame}, {numbers[-1]})" if final else frame
        row = _first_row(record, table, (numbers[0] - 1) * self.step_s - shift_s - _DISORDER_S)
        groups = ", ".join(map(str, range(1, keys + 2)))
        return record.execute(
            f"SELECT {frame} AS k, {columns} FROM {table} WHERE rowid >= {row} AND {where} "
            f"AND k BETWEEN {numbers[0]} AND {numbers[-1]} GROUP BY {groups}",
            values,
        )

    def _split(self, text: str, separator: str) -> list[int]:
        """The nodes in a list of names, which may hold the separator themselves."""
        parts, nodes = text.split(separator), []
        if all(part in self._nodes for part in parts) and text not in self._nodes:
            return [self._nodes[part] for part in parts]
        while parts:
            sizes = range(len(parts), 0, -1)
            size = next((n for n in sizes if separator.join(parts[:n]) in self._nodes), 0)
            if not size:
                return []
            nodes.append(self._nodes[separator.join(parts[:size])])
            del parts[:size]
        return nodes


def finest_step_s(scenario: Mapping[str, Any]) -> float:
    """A whole number of the record's intervals, and about a second or more."""
    interval_s = scenario["record"]["interval_s"]
    return interval_s * max(1, round(1 / interval_s))


def _first_row(record: sqlite3.Connection, table: str, t_s: float) -> int:
    """Rows are nearly in order of time, so a poll need not read a long run from its start."""
    (rows,) = record.execute(f"SELECT coalesce(max(rowid), 0) FROM {table}").fetchone()
    query = f"SELECT t_s FROM {table} WHERE rowid >= ? LIMIT 1"
    return bisect_left(range(rows), t_s, key=lambda row: record.execute(query, [row]).fetchone()[0])
