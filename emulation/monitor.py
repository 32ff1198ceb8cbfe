"""Records what the links carried, and how well the machine kept up."""

import time
from pathlib import Path

import numpy as np

from emulation.fabric import Fabric
from emulation.links.tables import DROP_CAUSES, quantile_s
from skyslice.arrays import Floats
from skyslice.record.rows import DropRow, EmulatorRow, LinkRow, Row


class Monitor:
    """Each call of `rows` is about the time since the last, or since it was made."""

    def __init__(self, fabric: Fabric, now: float) -> None:
        self._fabric = fabric
        self._last_s = now
        self._ports = fabric.layer.ports.copy()
        self._health_s = now
        self._drops, self._times, self._ticks = self._health()

    def rows(self, now: float) -> list[Row]:
        rows = self._link_rows(now)
        if now >= self._health_s + 0.95:
            self._health_s = now
            rows += self._health_rows(now)
        return rows

    def _link_rows(self, now: float) -> list[Row]:
        table, names = self._fabric.layer.ports, self._fabric.network.names
        ports, before = table.copy(), self._ports
        table["most_queued"] = table["queued"]
        sent = ports["bytes"] - before["bytes"]
        dropped = sum(ports[f"dropped_{c}"] - before[f"dropped_{c}"] for c in DROP_CAUSES)
        peers = np.where(ports["peer"] >= 0, ports["peer"], before["peer"])
        lasted_s = max(now - self._last_s, 1e-3)
        used = 8 * sent / (self._capacity_bps(ports, lasted_s) * lasted_s)
        self._ports, self._last_s = ports, now
        busy = np.flatnonzero(((sent > 0) | (dropped > 0)) & (peers >= 0))
        ends = ports["node"][busy], ports["node"][peers[busy]]
        columns = (
            *ends,
            sent[busy],
            used[busy],
            ports["most_queued"][busy],
            np.asarray(dropped)[busy],
        )
        return [
            LinkRow(now, names[a], names[b], *figures)
            for a, b, *figures in zip(*(column.tolist() for column in columns), strict=True)
        ]

    def _capacity_bps(self, ports: np.ndarray, lasted_s: float) -> Floats:
        """Each port's rate, or the mean of its trace over the time just gone."""
        capacity_bps, traces = ports["rate_bps"].copy(), self._fabric.layer.tables.traces
        for index in np.flatnonzero(ports["trace_bins"]):
            port = ports[index]
            last = (time.monotonic_ns() - port["trace_origin_ns"]) / port["trace_bin_ns"]
            bins = 1e9 * lasted_s / port["trace_bin_ns"]
            steps = np.floor(np.linspace(last - bins, last, max(100, round(bins)))).astype(int)
            rows = port["trace_first"] + steps % port["trace_bins"]
            capacity_bps[index] = max(traces[rows, 0].mean(), 1)
        return capacity_bps

    def _health(self) -> tuple[dict[str, int], np.ndarray, np.ndarray]:
        layer = self._fabric.layer
        drops = layer.drops() | {"switch": sum(each.overruns() for each in self._fabric.switches)}
        ticks = np.array(Path("/proc/stat").read_text().split(maxsplit=9)[1:9], float)
        return drops, np.stack([layer.tables.lateness, layer.tables.transit]), ticks

    def _health_rows(self, now: float) -> list[Row]:
        drops, times, ticks = self._health()
        lateness, transit = times - self._times
        spent = ticks - self._ticks
        rows: list[Row] = [
            DropRow(now, cause, count - self._drops[cause])
            for cause, count in drops.items()
            if count > self._drops[cause]
        ]
        self._drops, self._times, self._ticks = drops, times, ticks
        quantiles = (1e3 * quantile_s(each, q) for each in (lateness, transit) for q in (0.5, 0.99))
        busy = float(1 - spent[3:5].sum() / max(spent.sum(), 1))
        return [*rows, EmulatorRow(now, int(lateness.sum()), *quantiles, busy)]  # type: ignore[call-arg]
