"""One station's pool of blocks in one direction: its allocator and its shadows."""

from dataclasses import dataclass

import numpy as np

from controller.core.grants import MOST_POOLS
from controller.core.jobs import gave_way
from policies.slicing import Allocator, make_allocator
from skyslice.arrays import Floats, Ints
from skyslice.record.rows import Row
from skyslice.scenario import Scenario

SAFE_ALLOCATOR = "headroom"


@dataclass(frozen=True)
class Decision:
    """What one pool's allocators made of one window."""

    start_s: float
    rate_bps: Floats
    max_bps: Floats
    requested: Floats
    #: The blocks of each allocator that gave any. For one that acts, they may be a stand-in's.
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
        self._last: Decision | None = None

    def retune(self, scenario: Scenario) -> None:
        """Take slices' new δ and priorities, keeping what has been learned."""
        self._scenario = scenario
        self._safe = new_allocator(scenario, SAFE_ALLOCATOR, self._seed)
        for name, old in self.allocators.items():
            self.allocators[name] = new_allocator(scenario, name, self._seed)
            self.allocators[name].restore(old.state())

    def allocate(
        self, start_s: float, rate_bps: Floats, demand_bps: Floats, limits: Floats, rows: list[Row]
    ) -> Decision:
        """`rate_bps` is per block; `limits` has guarantees, then maxima."""
        most = MOST_POOLS * self._scenario.slicing.resource_blocks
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
        self._last = Decision(start_s, rate_bps, limits[1], requested, blocks, failed)
        return self._last

    def learn(self, start_s: float, peak_bps: Floats, rows: list[Row]) -> None:
        """Tell the allocators how their last blocks fit the peaks of the window that began then.

        That is the window that they decided, or a later one if they were too slow for it.
        """
        last, self._last = self._last, None
        if last is None or start_s < last.start_s or np.isnan(peak_bps).any():
            return
        peak = np.minimum(peak_bps, last.max_bps) / last.rate_bps
        peak = np.minimum(peak, MOST_POOLS * self._scenario.slicing.resource_blocks)
        for name, blocks in last.blocks.items():
            try:
                if name not in last.failed:
                    self.allocators[name].learn(peak > blocks, peak)
            except Exception as error:
                rows.append(gave_way(start_s, name, "what it had learned", error))
