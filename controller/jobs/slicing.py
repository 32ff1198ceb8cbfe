"""The slicing job: every pool's allocators, and the cells' surfaces."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product

import numpy as np

from controller.core.grants import NO_ANSWER, Grant
from controller.core.requests import SlicingRequest
from controller.jobs.cells import Cells
from controller.jobs.checkpoint import Checkpoint
from controller.jobs.pools import Limits, Pool, new_allocator
from controller.jobs.runner import Answer
from policies.slicing import REGISTRY, Allocator, load_states
from skyslice.arrays import Floats, Ints
from skyslice.errors import InputError
from skyslice.geometry.nodes import StationIndex
from skyslice.links.budget import LEAST_BLOCK_BPS
from skyslice.network import Network
from skyslice.record.rows import EventRow
from skyslice.scenario.schema import Slice
from skyslice.slices import Direction

CHECKPOINT_WINDOWS = 10


@dataclass(frozen=True)
class SlicingOrder:
    """The core's request, and the run that it is about. One job may serve several runs in turn."""

    request: SlicingRequest
    checkpoint: Checkpoint


@dataclass(frozen=True)
class Question:
    """A window that is yet to be decided. Arrays have `Network.pool_shape`."""

    window: int
    rates_bps: Floats
    requested: Floats
    limits: Limits
    #: It has the rows so far.
    answer: Answer[Grant]


class SlicingJob:
    def __init__(self, network: Network, allocator: str) -> None:
        self._network = network
        self._allocator = allocator
        self._checkpoint: Checkpoint | None = None
        self._scenario = network.scenario
        self._cells = Cells(network)
        self._renew_pools()
        #: A pool whose counters do not come is taken to want what it last did.
        self._demand_bps = np.zeros(network.pool_shape)
        self._compile()

    def answer(self, order: SlicingOrder) -> Answer[Grant]:
        return self.decide(self.question(order))

    def question(self, order: SlicingOrder) -> Question:
        """Each pool learns from the window that has ended, and works out the next one's demand."""
        request, answer = order.request, Answer[Grant](None)
        start_s = request.window * self._scenario.slicing.window_s
        if order.checkpoint != self._checkpoint:
            answer.events += self._begin(order.checkpoint, start_s)
        self._take_slices(request.slices)
        rates_bps, limits = self._rates_bps(request, answer), Limits.of(request.slices)
        if seen := request.observation:
            self._demand_bps = np.where(np.isnan(seen.last_bps), self._demand_bps, seen.last_bps)
        requested = np.empty_like(rates_bps)
        for at, pool in self.pools.items():
            if seen:
                pool.learn(seen.start_s, seen.peak_bps[at], answer.events)
            requested[at] = pool.requested(rates_bps[at], self._demand_bps[at], limits)
        return Question(request.window, rates_bps, requested, limits, answer)

    def decide(self, question: Question) -> Answer[Grant]:
        answer, start_s = question.answer, question.window * self._scenario.slicing.window_s
        answer.result = self._grant(question, start_s)
        if question.window % CHECKPOINT_WINDOWS == CHECKPOINT_WINDOWS - 1:
            try:
                self.close()
            except InputError as error:
                answer.events.append(EventRow(start_s, "checkpoint", "not saved", str(error)))
        return answer

    def close(self) -> None:
        """Save what has been learned, unless a stand-in is running in its place."""
        if self._checkpoint and not self._is_stand_in:
            self._checkpoint.save(self.allocators)

    @property
    def allocators(self) -> dict[str, Allocator]:
        """By their keys in `allocators.npz`."""
        return {
            f"{self._network.stations[station].name}/{direction.label}/{name}": allocator
            for (station, direction), pool in self.pools.items()
            for name, allocator in pool.allocators.items()
        }

    @property
    def _is_stand_in(self) -> bool:
        return self._allocator != self._scenario.slicing.allocator

    def _grant(self, question: Question, start_s: float) -> Grant:
        rates_bps, requested, limits = question.rates_bps, question.requested, question.limits
        events = question.answer.events
        blocks: dict[str, Ints] = defaultdict(lambda: np.full(rates_bps.shape, NO_ANSWER))
        for at, pool in self.pools.items():
            allocation = pool.allocate(start_s, rates_bps[at], requested[at], limits, events)
            for name, given in allocation.blocks.items():
                blocks[name][at] = given
        return Grant(
            window=question.window,
            allocator=self._allocator,
            blocks=dict(blocks),
            rate_per_block_bps=rates_bps,
            requested_blocks=requested,
            max_bps=limits.max_bps,
        )

    def _take_slices(self, slices: tuple[Slice, ...]) -> None:
        before = self._scenario.slices
        if [(s.delta, s.priority) for s in slices] != [(s.delta, s.priority) for s in before]:
            self._scenario = self._scenario.model_copy(update={"slices": slices})
            for pool in self.pools.values():
                pool.retune(self._scenario)

    def _renew_pools(self) -> None:
        scenario, places = self._scenario, product(range(len(self._network.cells)), Direction)
        sizes, seed = self._network.pool_blocks.tolist(), scenario.seed * 10_000
        self.pools: dict[tuple[StationIndex, Direction], Pool] = {
            (station, direction): Pool(scenario, self._allocator, sizes[station], seed + number)
            for number, (station, direction) in enumerate(places)
        }
        if scenario.slicing.warm_start and not self._is_stand_in:
            load_states(scenario.slicing.warm_start, self.allocators)

    def _compile(self) -> None:
        """Run the built-in policies now, so that the first window meets its deadline."""
        scenario = self._scenario
        for name in (self._allocator, *scenario.slicing.shadow):
            if REGISTRY.is_builtin(scenario.policy(name)):
                allocator = new_allocator(
                    scenario, scenario.policy(name), scenario.slicing.resource_blocks, seed=0
                )
                demand = np.full(allocator.slices, float(allocator.budget))
                for _ in range(3):
                    blocks = allocator.allocate(demand, floor=0 * demand, ceiling=demand)
                    allocator.learn(demand > blocks, demand)

    def _begin(self, checkpoint: Checkpoint, start_s: float) -> list[EventRow]:
        if self._checkpoint is not None:
            self._renew_pools()
            self._demand_bps[:] = 0
        self._checkpoint = checkpoint
        return [] if self._is_stand_in else checkpoint.resume(self.allocators, start_s)

    def _rates_bps(self, request: SlicingRequest, answer: Answer[Grant]) -> Floats:
        """Each slice's rate per block: the satellite link's, or its users' in a cell if less."""
        rates_bps = np.repeat(request.rate_per_block_bps[..., None], len(request.slices), axis=-1)
        in_cells = self._cells.rates_bps(request.window, answer.cells, answer.events)
        for station, users_bps in in_cells.items():
            rates_bps[station] = np.minimum(rates_bps[station], users_bps)
        return np.maximum(rates_bps, LEAST_BLOCK_BPS)
