"""One station's pool of blocks in one direction: its allocator and its shadows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from controller.core.fallbacks import gave_way
from controller.core.grants import MOST_POOLS
from policies.registry import Policy
from policies.slicing import Allocator, make_allocator
from skyslice.arrays import Floats, Ints
from skyslice.record.rows import EventRow
from skyslice.scenario import Scenario
from skyslice.scenario.schema import Slice

SAFE_ALLOCATOR = "headroom"


class Limits(NamedTuple):
    """Each slice's guaranteed rate, and its maximum, which may be infinite."""

    guaranteed_bps: Floats
    max_bps: Floats

    @classmethod
    def of(cls, slices: Sequence[Slice]) -> "Limits":
        guaranteed = np.array([each.guaranteed_mbps for each in slices])
        return cls(1e6 * guaranteed, 1e6 * np.array([each.max_mbps or np.inf for each in slices]))


@dataclass(frozen=True)
class Allocation:
    """What one pool's allocators made of one window."""

    start_s: float
    rate_bps: Floats
    max_bps: Floats
    requested: Floats
    #: The blocks of each allocator that gave any. For one that acts, they may be a stand-in's.
    blocks: dict[str, Ints]
    failed: set[str]


def new_allocator(scenario: Scenario, policy: Policy, blocks: int, seed: int) -> Allocator:
    return make_allocator(
        policy,
        slices=len(scenario.slices),
        budget=blocks,
        delta=[each.delta for each in scenario.slices],
        priority=[each.priority for each in scenario.slices],
        loss=[_loss_in_one_pool(each) for each in scenario.slices],
        seed=seed,
    )


def _loss_in_one_pool(settings: Slice) -> float:
    """A packet passes two pools, so each may lose half of what the SLA allows."""
    return 1.0 if settings.sla is None or settings.sla.loss is None else settings.sla.loss / 2


class Pool:
    def __init__(self, scenario: Scenario, acting: str, blocks: int, seed: int) -> None:
        self._blocks = blocks
        self._acting = acting
        self._seed = seed
        names = dict.fromkeys([acting, *scenario.slicing.shadow])
        self.allocators = {
            name: new_allocator(scenario, scenario.policy(name), blocks, seed) for name in names
        }
        self._safe = new_allocator(scenario, SAFE_ALLOCATOR, blocks, seed)
        self._last: Allocation | None = None

    def retune(self, scenario: Scenario) -> None:
        """Take slices' new δ and priorities, keeping what has been learned."""
        sizes = self._blocks, self._seed
        self._safe = new_allocator(scenario, SAFE_ALLOCATOR, *sizes)
        for name, old in self.allocators.items():
            self.allocators[name] = new_allocator(scenario, scenario.policy(name), *sizes)
            self.allocators[name].restore(old.state())

    def requested(self, rate_bps: Floats, demand_bps: Floats, limits: Limits) -> Floats:
        """Each slice's demand, in blocks."""
        blocks = np.minimum(demand_bps, limits.max_bps) / rate_bps
        return np.minimum(blocks, MOST_POOLS * self._blocks)

    def allocate(
        self,
        start_s: float,
        rate_bps: Floats,
        requested: Floats,
        limits: Limits,
        events: list[EventRow],
    ) -> Allocation:
        """`rate_bps` is what one block carries to each slice."""
        most = MOST_POOLS * self._blocks
        floor, ceiling = (np.minimum(limit_bps / rate_bps, most) for limit_bps in limits)
        blocks, failed = {}, set()
        for name, allocator in self.allocators.items():
            try:
                blocks[name] = allocator.allocate(requested, floor=floor, ceiling=ceiling)
            except Exception as error:  # A user's policy may raise anything.
                failed.add(name)
                safe = SAFE_ALLOCATOR if name == self._acting else "nothing"
                events.append(gave_way(start_s, name, safe, error))
                if name == self._acting:
                    blocks[name] = self._safe.allocate(requested, floor=floor, ceiling=ceiling)
        self._last = Allocation(start_s, rate_bps, limits.max_bps, requested, blocks, failed)
        return self._last

    def learn(self, start_s: float, peak_bps: Floats, events: list[EventRow]) -> None:
        """Tell the allocators how their last blocks fit the peaks of the window that began then.

        That is the window that they decided, or a later one if they were too slow for it.
        """
        last, self._last = self._last, None
        if last is None or start_s < last.start_s or np.isnan(peak_bps).any():
            return
        peak = np.minimum(peak_bps, last.max_bps) / last.rate_bps
        peak = np.minimum(peak, MOST_POOLS * self._blocks)
        for name, blocks in last.blocks.items():
            try:
                if name not in last.failed:
                    self.allocators[name].learn(peak > blocks, peak)
            except Exception as error:
                events.append(gave_way(start_s, name, "what it had learned", error))
