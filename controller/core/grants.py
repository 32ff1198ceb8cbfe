"""What the slicing job grants, and the judging of each window by the grant that was in force."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from controller.core.fallbacks import LATE, gave_way
from skyslice.arrays import Bools, Floats
from skyslice.control.inputs import Observation
from skyslice.network import Network
from skyslice.record.rows import Row, WindowRow
from skyslice.workload.probing import ProbeSchedule

#: In place of a shadow allocator's blocks, when it gave none.
NO_ANSWER = -1
#: Demand counts for at most this many pools, so that a starved slice's stays finite.
MOST_POOLS = 10.0


@dataclass(frozen=True, eq=False)
class Grant:
    """Every pool's blocks for one window. Arrays have `Network.pool_shape`."""

    #: None for the even split that stands until the allocators first answer.
    window: int | None
    #: The allocator that acts. The others in `blocks` are shadows.
    allocator: str
    #: Whole, until stations that share a beam or a satellite are cut.
    blocks: dict[str, np.ndarray]
    rate_per_block_bps: Floats
    requested_blocks: Floats
    #: Each slice's maximum, shape (slices,).
    max_bps: Floats

    @cached_property
    def meters_bps(self) -> Floats:
        return np.minimum(self.blocks[self.allocator] * self.rate_per_block_bps, self.max_bps)


class WindowJudge:
    """Judges every window whose counters come, however late the allocators are.

    A window is judged by the blocks that a station has half a window after the allocators were
    asked about it. If they have not answered by then, those are an earlier window's blocks.
    """

    def __init__(self, network: Network, first: Grant) -> None:
        self._network = network
        self._pool_names = network.pool_names()
        self._window_s = network.scenario.slicing.window_s
        self._most_idle_bps = ProbeSchedule.of(network).most_idle_bps(self._window_s)
        self._loaded = np.zeros(first.rate_per_block_bps.shape, bool)
        #: Each station's grant: now, and for the window under way.
        self._held = self._in_force = [first] * len(network.cells)
        self._newest_in_time = first
        self._deadline_s: float | None = None

    def hold(self, grant: Grant, reachable: Bools, now: float) -> None:
        """Say what the newest grant is. A station that cannot be told keeps the one that it has."""
        if self._deadline_s is None:
            self._deadline_s = max(0.0, now) + self._window_s / 2
        told = reachable.tolist()
        self._held = [grant if each else old for each, old in zip(told, self._held, strict=True)]
        if now <= self._deadline_s:
            self._in_force, self._newest_in_time = self._held, grant

    def judge(self, seen: Observation) -> list[Row]:
        """The window's rows."""
        heard = ~np.isnan(seen.peak_bps).any(axis=-1)
        self._loaded |= (seen.mean_bps > self._most_idle_bps) | (seen.dropped_bps > 0)
        rows: list[Row] = []
        for grant in dict.fromkeys(self._in_force):
            pools = heard & np.array([each is grant for each in self._in_force])[:, None]
            rows += self._rows(grant, seen, pools)
        newest = self._newest_in_time
        if heard.any() and newest.window != round(seen.start_s / self._window_s):
            rows.append(gave_way(seen.start_s, newest.allocator, "the blocks in force", LATE))
        self._in_force, self._deadline_s = self._held, None
        return rows

    def _rows(self, grant: Grant, seen: Observation, pools: Bools) -> list[Row]:
        peak = np.minimum(seen.peak_bps, grant.max_bps) / grant.rate_per_block_bps
        peak = np.minimum(peak, MOST_POOLS * self._network.pool_blocks[:, None, None])
        places = self._pool_names
        rows: list[Row] = []
        for allocator, blocks in grant.blocks.items():
            # SQLite takes whole numbers much faster than truth values.
            shadow, judged = int(allocator != grant.allocator), pools[..., None] & (blocks >= 0)
            columns = (
                blocks,
                grant.requested_blocks,
                peak,
                (peak > blocks).astype(int),
                grant.rate_per_block_bps,
                seen.mean_bps,
                seen.dropped_bps,
                (~self._loaded).astype(int),
                np.broadcast_to(1e3 * seen.queued_s, peak.shape),  # SQLite stores NaN as NULL.
            )
            values = zip(*(column[judged].tolist() for column in columns), strict=True)
            rows += [
                WindowRow._make((seen.start_s, *places[at], allocator, shadow, *figures))
                for at, figures in zip(np.flatnonzero(judged).tolist(), values, strict=True)
            ]
        return rows
