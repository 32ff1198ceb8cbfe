"""Cuts a run's record into frames for the page.

The page gets lists, never objects keyed by a user's names. Nodes and slices go by number.
"""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from skyslice.network import Network
from skyslice.record.maxima import define_max_bps
from workbench.dashboard.framing import by_frame
from workbench.dashboard.happenings import Happenings
from workbench.dashboard.nodes import Nodes
from workbench.dashboard.pairs import Pairs
from workbench.dashboard.sky import sky_frame, sky_scene
from workbench.dashboard.standing import RADIO_COLUMNS, RADIO_KEYS

Frame = dict[str, Any]
#: A frame's rows are lists, to keep a report small. The page gives their values these names.
KEYS = {
    "windows": ("slice", "allocator", "is_shadow", "blocks", "peak", "violated", "count"),
    "radio": ("slice", "direction", *RADIO_KEYS),
    "delivered": ("slice", "mbps"),
    "loads": ("a", "b", "load", "drops", "queued"),
    "emulator": ("late_p50_ms", "late_p99_ms", "switch_ms", "cpu_busy"),
}


class Timeline:
    """`scenario` is as the record keeps it. Without a `network`, frames have no map."""

    def __init__(
        self,
        scenario: Mapping[str, Any],
        network: Network | None,
        stations: Sequence[str],
        step_s: float,
    ) -> None:
        self._scenario, self._network, self._stations = scenario, network, stations
        self.step_s = step_s
        self._slices = {each["name"]: index for index, each in enumerate(scenario["slices"])}
        self._nodes = Nodes(network.names if network else stations)
        self.pairs, self.happenings = Pairs(scenario, self._nodes), Happenings(self._nodes)
        self._interval_s = scenario["record"]["interval_s"]
        # A window belongs to the frame in which it ends.
        self._window_s = scenario["slicing"]["window_s"] - 1e-3

    def scene(self) -> dict[str, Any]:
        """What no frame changes."""
        keys = "name", "routing", "delta", "guaranteed_mbps", "max_mbps", "priority"
        return {
            "names": list(self._nodes),
            "ends": [self._nodes[name] for name in self._stations],
            "slices": [{key: each[key] for key in keys} for each in self._scenario["slices"]],
            "protocol": self._scenario.get("control", {}).get("protocol", "openflow"),
            "keys": KEYS,
            "step_s": self.step_s,
            "window_s": self._scenario["slicing"]["window_s"],
            "time_scale": self._scenario["time_scale"],
            "sky": sky_scene(self._network) if self._network else None,
        }

    def frames(self, record: sqlite3.Connection, numbers: range, final: bool) -> list[Frame]:
        """If they are `final`, the last also takes the windows that ended after it."""
        frames: dict[int, Frame] = {
            k: {"t": k * self.step_s} | {key: [] for key in KEYS} for k in numbers
        }
        if not frames:
            return []
        define_max_bps(record, self._scenario)
        parts = {
            "windows": self._windows(record, numbers, final),
            "radio": self._radio(record, numbers),
            "delivered": self._delivered(record, numbers),
            "loads": self._loads(record, numbers),
            "emulator": self._emulator(record, numbers),
        }
        for key, rows in parts.items():
            for k, *row in rows:
                frames[k][key].append(row)
        if self._network:
            faults = self.happenings.faults(record, [frame["t"] for frame in frames.values()])
            for frame, holding in zip(frames.values(), faults, strict=True):
                frame |= sky_frame(self._network, frame["t"]) | {"faults": holding}
        return list(frames.values())

    def violations_before(self, record: sqlite3.Connection, first: int) -> list[dict[str, Any]]:
        """For each slice and allocator, over all the frames before one."""
        query = (
            "SELECT slice, allocator, sum(violated), count(*) FROM windows "
            "WHERE NOT idle AND t_s + ? < ? GROUP BY 1, 2"
        )
        rows = record.execute(query, [self._window_s, (first - 1) * self.step_s])
        return [
            {"slice": self._slices[name], "allocator": allocator, "violated": bad, "count": count}
            for name, allocator, bad, count in rows
        ]

    def _of_slices(
        self, record: sqlite3.Connection, table: str, numbers: range, columns: str, **options: Any
    ) -> Iterator[Any]:
        rows = by_frame(record, table, numbers, self.step_s, f"slice, {columns}", **options)
        return ((k, self._slices[name], *rest) for k, name, *rest in rows)

    def _windows(self, record: sqlite3.Connection, numbers: range, final: bool) -> Iterator[Any]:
        columns = (
            "allocator, min(shadow), round(avg(blocks), 2), round(avg(peak_blocks), 2), "
            "sum(violated AND NOT idle), sum(NOT idle)"
        )
        return self._of_slices(
            record, "windows", numbers, columns, shift_s=self._window_s, keys=2, final=final
        )

    def _radio(self, record: sqlite3.Connection, numbers: range) -> Iterator[Any]:
        columns = f"direction, {RADIO_COLUMNS}"
        return self._of_slices(
            record, "windows", numbers, columns, shift_s=self._window_s, keys=2, where="NOT shadow"
        )

    def _delivered(self, record: sqlite3.Connection, numbers: range) -> Iterator[Any]:
        mbps = f"round(total(bytes) * 8e-6 / {self.step_s}, 4)"
        shift_s = -self._interval_s / 2
        return self._of_slices(record, "deliveries", numbers, mbps, shift_s=shift_s, keys=1)

    def _emulator(self, record: sqlite3.Connection, numbers: range) -> Iterator[Any]:
        figures = "avg(lateness_p50_ms)", "max(lateness_p99_ms)", "avg(switch_p50_ms)"
        columns = ", ".join(f"round({each}, 3)" for each in (*figures, "avg(cpu_busy)"))
        return by_frame(record, "emulator", numbers, self.step_s, columns, shift_s=-0.5)

    def _loads(self, record: sqlite3.Connection, numbers: range) -> Iterator[Any]:
        """Each link once: the load and queue of its busier direction, and the drops of both."""
        columns = (
            f"source, destination, total(utilisation) * {self._interval_s / self.step_s}, "
            "sum(dropped_packets), max(most_queued_packets)"
        )
        shift_s = -self._interval_s / 2
        rows = by_frame(record, "links", numbers, self.step_s, columns, shift_s=shift_s, keys=2)
        links: dict[tuple[int, ...], tuple[float, int, int]] = {}
        for k, a, b, load, drops, queued in rows:
            if a in self._nodes and b in self._nodes:
                key = k, *sorted((self._nodes[a], self._nodes[b]))
                back_load, back_drops, back_queued = links.get(key, (0.0, 0, 0))
                load = max(back_load, float(f"{load:.2g}"))
                links[key] = load, back_drops + drops, max(back_queued, queued)
        return ((*key, *figures) for key, figures in links.items())


def finest_step_s(scenario: Mapping[str, Any]) -> float:
    """A whole number of the record's intervals, and about a second or more."""
    interval_s = scenario["record"]["interval_s"]
    return interval_s * max(1, round(1 / interval_s))
