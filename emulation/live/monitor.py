"""Records what the links carried, and how well the machine kept up."""

from pathlib import Path

import numpy as np

from emulation.live.fabric import Fabric
from emulation.live.link_updater import LinkUpdater
from emulation.live.links.tables import DROP_CAUSES, quantile_s
from emulation.losses import Losses
from skyslice.record.overload import PAUSE_S
from skyslice.record.rows import DropRow, EmulatorRow, LinkRow, Row


class Monitor:
    """Each call of `rows` is about the time since the last, or since it was made.

    Switches run at real-time priority while it watches them, until the links first stand still.
    """

    def __init__(self, fabric: Fabric, links: LinkUpdater, losses: Losses, now: float) -> None:
        self._fabric = fabric
        self._links = links
        self._losses = losses
        self._last_s = now
        self._ports = fabric.layer.ports.copy()
        self._loop = fabric.layer.tables.loop[0].copy()
        self._health_s = now
        self._longest_pause_s = 0.0
        for daemon in fabric.nodes.daemons:
            daemon.set_real_time(True)
        self._overruns = self._switch_overruns()
        self._drops, self._times, self._ticks = self._health(self._overruns)

    def note_pause(self, due_s: float, now: float) -> None:
        """The links were due to move at one time, and are moved now."""
        self._longest_pause_s = max(self._longest_pause_s, now - due_s)
        if now - due_s > PAUSE_S:
            self._losses.note_lapse(due_s, now)
            # Frames that go round a loop would otherwise keep the machine from all other work.
            for daemon in self._fabric.nodes.daemons:
                daemon.set_real_time(False)

    def rows(self, now: float) -> list[Row]:
        rows = self._link_rows(now)
        if now >= self._health_s + 0.95 or self._longest_pause_s > PAUSE_S:
            rows += self._health_rows(now)
            self._health_s, self._longest_pause_s = now, 0.0
        return rows

    def _link_rows(self, now: float) -> list[Row]:
        table, names = self._fabric.layer.ports, self._fabric.network.names
        ports, before = table.copy(), self._ports
        table["most_queued"] = table["queued"]
        sent = ports["bytes"] - before["bytes"]
        dropped = sum(ports[f"dropped_{c}"] - before[f"dropped_{c}"] for c in DROP_CAUSES)
        peers = np.where(ports["peer"] >= 0, ports["peer"], before["peer"])
        lasted_s = max(now - self._last_s, 1e-3)
        used = 8 * sent / (self._links.capacity_bps(self._last_s, now) * lasted_s)
        self._ports, self._last_s = ports, now
        busy = np.flatnonzero(
            ((sent > 0) | (dropped > 0)) & (peers >= 0) & (ports["is_cable"] == 0)
        )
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

    def _switch_overruns(self) -> list[int]:
        self._fabric.nodes.check()
        return [daemon.overruns() for daemon in self._fabric.nodes.daemons]

    def _health(self, overruns: list[int]) -> tuple[dict[str, int], np.ndarray, np.ndarray]:
        layer = self._fabric.layer
        drops = layer.drops() | {"switch": sum(overruns)}
        ticks = np.array(Path("/proc/stat").read_text().split(maxsplit=9)[1:9], float)
        return drops, np.stack([layer.tables.lateness, layer.tables.transit]), ticks

    def _health_rows(self, now: float) -> list[Row]:
        before, self._overruns = self._overruns, self._switch_overruns()
        for nodes, lost in zip(
            self._fabric.nodes.daemons.values(), np.subtract(self._overruns, before), strict=True
        ):
            for node in nodes if lost else ():
                self._losses.note_lapse(self._health_s, now, node)
        drops, times, ticks = self._health(self._overruns)
        lateness, transit = times - self._times
        spent = ticks - self._ticks
        rows: list[Row] = [
            DropRow(now, cause, count - self._drops[cause])
            for cause, count in drops.items()
            if count > self._drops[cause]
        ]
        self._drops, self._times, self._ticks = drops, times, ticks
        loop_before, self._loop = self._loop, self._fabric.layer.tables.loop[0].copy()
        health = EmulatorRow(
            t_s=now,
            frames=int(lateness.sum()),
            lateness_p50_ms=1e3 * quantile_s(lateness, 0.5),
            lateness_p99_ms=1e3 * quantile_s(lateness, 0.99),
            switch_p50_ms=1e3 * quantile_s(transit, 0.5),
            switch_p99_ms=1e3 * quantile_s(transit, 0.99),
            cpu_busy=float(1 - spent[3:5].sum() / max(spent.sum(), 1)),
            longest_pause_s=self._longest_pause_s,
            offloaded_hops=int(self._loop["offloaded_hops"] - loop_before["offloaded_hops"]),
            switched_hops=int(self._loop["switched_hops"] - loop_before["switched_hops"]),
        )
        return [*rows, health]
