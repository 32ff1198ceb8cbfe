"""The slicing job: every pool's allocators, the cells' surfaces, and their checkpoint."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from controller.core.cells import Cells
from controller.core.grants import NO_ANSWER, Grant
from controller.core.jobs import Answer
from controller.core.pools import Pool, new_allocator
from policies.slicing import Allocator, load_states, save_states
from skyslice.arrays import Floats, Ints
from skyslice.control import Observation
from skyslice.errors import InputError
from skyslice.linkbudget import DIRECTIONS
from skyslice.network import Network
from skyslice.record.rows import EventRow, Row
from skyslice.scenario.schema import Slice

CHECKPOINT_WINDOWS = 10
#: A block carries at least this, so that a slice that is cut off still has a demand in blocks.
_LEAST_BPS = 1.0


@dataclass(frozen=True)
class SlicingRequest:
    window: int
    #: The slices as they are now: an operator may change them while the network runs.
    slices: tuple[Slice, ...]
    #: The satellite link's rate per block in that window, shape (stations, 2).
    rate_per_block_bps: Floats
    #: The window before, if it was observed.
    observation: Observation | None
    #: Names the run. Learning starts afresh for a new run, and resumes if its file is there.
    run: str
    checkpoint: Path | None


class Slicer:
    """Answers with a `Grant`."""

    def __init__(self, network: Network, allocator: str) -> None:
        self._network = network
        self._allocator = allocator
        self._run: str | None = None
        self._checkpoint: Path | None = None
        self._scenario = network.scenario
        self._cells = Cells(network)
        self._pools = self._new_pools()
        #: A pool whose counters do not come is taken to want what it last did.
        self._demand_bps = np.zeros((len(network.stations), 2, len(network.scenario.slices)))
        self._rehearse()

    def __call__(self, request: SlicingRequest) -> Answer:
        rows: list[Row] = []
        start_s = request.window * self._scenario.slicing.window_s
        if request.run != self._run:
            self._begin(request, start_s, rows)
        self._take_slices(request.slices)
        limits = [(each.guaranteed_mbps, each.max_mbps or np.inf) for each in request.slices]
        limits_bps = 1e6 * np.array(limits).T
        rates_bps = self._rates_bps(request, rows)
        if seen := request.observation:
            self._demand_bps = np.where(np.isnan(seen.last_bps), self._demand_bps, seen.last_bps)
        requested = np.empty_like(rates_bps)
        blocks: dict[str, Ints] = defaultdict(lambda: np.full(rates_bps.shape, NO_ANSWER))
        for at, pool in self._pools.items():
            if seen:
                pool.learn(seen.start_s, seen.peak_bps[at], rows)
            decision = pool.allocate(start_s, rates_bps[at], self._demand_bps[at], limits_bps, rows)
            requested[at] = decision.requested
            for name, given in decision.blocks.items():
                blocks[name][at] = given
        grant = Grant(
            request.window, self._allocator, dict(blocks), rates_bps, requested, limits_bps[1]
        )
        if request.window % CHECKPOINT_WINDOWS == CHECKPOINT_WINDOWS - 1:
            try:
                self.close()
            except InputError as error:
                rows.append(EventRow(start_s, "checkpoint", "not saved", str(error)))
        return Answer(grant, rows)

    def close(self) -> None:
        """Save what has been learned, unless a stand-in is running in its place."""
        if self._checkpoint and self._is_own:
            save_states(self._checkpoint, self._allocators(self._pools))

    @property
    def _is_own(self) -> bool:
        return self._allocator == self._scenario.slicing.allocator

    def _take_slices(self, slices: tuple[Slice, ...]) -> None:
        before = self._scenario.slices
        if [(s.delta, s.priority) for s in slices] != [(s.delta, s.priority) for s in before]:
            self._scenario = self._scenario.model_copy(update={"slices": slices})
            for pool in self._pools.values():
                pool.retune(self._scenario)

    def _new_pools(self) -> dict[tuple[int, int], Pool]:
        scenario, stations = self._scenario, self._network.stations
        places = product(range(len(stations)), range(len(DIRECTIONS)))
        pools = {
            (station, way): Pool(
                scenario,
                stations[station].name,
                DIRECTIONS[way],
                self._allocator,
                seed=scenario.seed * 10_000 + number,
            )
            for number, (station, way) in enumerate(places)
        }
        if scenario.slicing.warm_start and self._is_own:
            load_states(scenario.slicing.warm_start, self._allocators(pools))
        return pools

    def _allocators(self, pools: dict[tuple[int, int], Pool]) -> dict[str, Allocator]:
        return {
            f"{self._network.stations[station].name}/{DIRECTIONS[way]}/{name}": allocator
            for (station, way), pool in pools.items()
            for name, allocator in pool.allocators.items()
        }

    def _rehearse(self) -> None:
        """Compile the built-in policies now, so that the first window meets its deadline."""
        scenario = self._scenario
        for name in (self._allocator, *scenario.slicing.shadow):
            if ":" not in name:
                allocator = new_allocator(scenario, name, 0)
                demand = np.full(allocator.slices, float(allocator.budget))
                for _ in range(3):
                    blocks = allocator.allocate(demand, floor=0 * demand, ceiling=demand)
                    allocator.learn(demand > blocks, demand)

    def _begin(self, request: SlicingRequest, start_s: float, rows: list[Row]) -> None:
        if self._run is not None:
            self._pools = self._new_pools()
            self._demand_bps[:] = 0
        self._run, self._checkpoint = request.run, request.checkpoint
        if (path := self._checkpoint) and self._is_own and path.exists():
            try:
                load_states(path, self._allocators(self._pools))
                rows.append(EventRow(start_s, "checkpoint", "resumed", str(path)))
            except InputError as error:
                names = (path.with_suffix(f".unused-{number}") for number in range(1, 10**6))
                aside = path.rename(next(name for name in names if not name.exists()))
                rows.append(
                    EventRow(start_s, "checkpoint", "set aside", f"as {aside.name}: {error}")
                )

    def _rates_bps(self, request: SlicingRequest, rows: list[Row]) -> Floats:
        """Each slice's rate per block: the satellite link's, or its users' in a cell if less."""
        rates_bps = np.repeat(request.rate_per_block_bps[..., None], len(request.slices), axis=-1)
        for station, users_bps in self._cells.rates_bps(request.window, rows).items():
            rates_bps[station] = np.minimum(rates_bps[station], users_bps)
        return np.maximum(rates_bps, _LEAST_BPS)
