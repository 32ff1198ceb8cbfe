"""One station's pool of blocks in one direction: its allocator, its shadows, and their record."""

from dataclasses import dataclass

import numpy as np

from controller.core.jobs import gave_way
from policies.slicing import Allocator, make_allocator
from skyslice.arrays import Floats, Ints
from skyslice.record.rows import Row, WindowRow
from skyslice.scenario import Scenario

SAFE_ALLOCATOR = "headroom"


@dataclass(frozen=True)
class _Window:
    start_s: float
    rate_bps: Floats
    max_bps: Floats
    requested: Floats
    #: Each allocator's blocks. The first of them acted.
    blocks: dict[str, Ints]
    failed: set[str]


def new_allocator(scenario: Scenario, name: str, seed: int) -> Allocator:
    return make_allocator(
        name,
        slices=len(scenario.slices),
        budget=scenario.slicing.resource_blocks,
        delta=[each.delta for each in scenario.slices],
        priority=[each.priority for each in scenario.slices],
        seed=seed,
    )


class Pool:
    def __init__(
        self, scenario: Scenario, station: str, direction: str, acting: str, seed: int
    ) -> None:
        self._scenario = scenario
        self._place = station, direction
        self._acting = acting
        self._seed = seed
        names = dict.fromkeys([acting, *scenario.slicing.shadow])
        self.allocators = {name: new_allocator(scenario, name, seed) for name in names}
        self._safe = new_allocator(scenario, SAFE_ALLOCATOR, seed)
        self._window: _Window | None = None

    def retune(self, scenario: Scenario) -> None:
        """Take slices' new δ and priorities, keeping what has been learned."""
        self._scenario = scenario
        self._safe = new_allocator(scenario, SAFE_ALLOCATOR, self._seed)
        for name, old in self.allocators.items():
            self.allocators[name] = new_allocator(scenario, name, self._seed)
            self.allocators[name].restore(old.state())

    def allocate(
        self, start_s: float, rate_bps: Floats, demand_bps: Floats, limits: Floats, rows: list[Row]
    ) -> Floats:
        """Each slice's meter. `rate_bps` is per block; `limits` has guarantees, then maxima."""
        most = 10.0 * self._scenario.slicing.resource_blocks
        requested = np.minimum(np.minimum(demand_bps, limits[1]) / rate_bps, most)
        floor, ceiling = np.minimum(limits / rate_bps, most)
        blocks, failed = {}, set()
        for name, allocator in self.allocators.items():
            try:
                blocks[name] = allocator.allocate(requested, floor=floor, ceiling=ceiling)
            except Exception as error:  # A user's policy may raise anything.
                failed.add(name)
                safe = SAFE_ALLOCATOR if name == self._acting else "nothing"
                rows.append(gave_way(start_s, name, safe, error))
                if name == self._acting:
                    blocks[name] = self._safe.allocate(requested, floor=floor, ceiling=ceiling)
        self._window = _Window(start_s, rate_bps, limits[1], requested, blocks, failed)
        return np.minimum(blocks[self._acting] * rate_bps, limits[1])

    def learn(
        self,
        start_s: float,
        peak_bps: Floats,
        mean_bps: Floats,
        dropped_bps: Floats,
        rows: list[Row],
    ) -> None:
        """Judge the window that was last allocated, if these are its counters and they all came."""
        window, self._window = self._window, None
        if window is None or window.start_s != start_s or np.isnan(peak_bps).any():
            return
        # A sender that backs off hides its demand: drops mean that it wanted more than it had.
        wanted_bps = (dropped_bps > 0) * (window.blocks[self._acting] + 1) * window.rate_bps
        peak = np.minimum(np.maximum(peak_bps, wanted_bps), window.max_bps) / window.rate_bps
        peak = np.minimum(peak, 10.0 * self._scenario.slicing.resource_blocks)
        measured = window.requested, peak, window.rate_bps, mean_bps, dropped_bps
        slices = list(
            zip(self._scenario.slices, *(each.tolist() for each in measured), strict=True)
        )
        head = start_s, *self._place
        for name, blocks in window.blocks.items():
            # SQLite takes whole numbers much faster than truth values.
            violated, shadow = peak > blocks, int(name != self._acting)
            rows += [
                WindowRow._make((*head, s.name, name, shadow, n, asked, top, int(top > n), *rates))
                for n, (s, asked, top, *rates) in zip(blocks.tolist(), slices, strict=True)
            ]
            try:
                if name not in window.failed:
                    self.allocators[name].learn(violated, peak)
            except Exception as error:
                rows.append(gave_way(start_s, name, "what it had learned", error))
