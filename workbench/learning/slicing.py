"""The twin, with an agent as the allocator of some pools."""

from collections import defaultdict
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from controller.jobs.kinds import SLICING
from controller.jobs.pools import new_allocator
from controller.jobs.slicing import SlicingJob
from policies.slicing.agent import ModelAllocator
from policies.slicing.encoding import Encoding
from skyslice.arrays import Floats
from skyslice.errors import InputError, suggest
from skyslice.network import Network
from skyslice.record.rows import WindowRow
from skyslice.scenario.loader import ScenarioSource
from skyslice.scenario.overrides import Overrides
from skyslice.scenario.policies import ChosenPolicy
from skyslice.slices import Direction
from workbench.engines import EngineName, clock_seconds, open_runnable
from workbench.learning.seats import Seats, Step
from workbench.learning.twin import PausingTwin

#: These columns of the record's `windows` are in `info`, with an entry for each slice.
INFO = ("blocks", "peak_blocks", "violated", "offered_bps", "dropped_bps", "queued_ms")


class _Puppet:
    """A model whose next action is set from outside."""

    def __init__(self, encoding: Encoding) -> None:
        self.observation_space, self.action_space = (
            encoding.observation_space,
            encoding.action_space,
        )
        self.action = np.zeros(encoding.slices + 1)

    def predict(self, observation: Floats, *, deterministic: bool) -> tuple[Floats, None]:
        return self.action, None


class SlicingSeats(Seats):
    """A step is a window. The reward is −(blocks + `penalty` × violations) over the pool's size."""

    noun = "pools"

    def __init__(
        self,
        scenario: ScenarioSource,
        *,
        overrides: Overrides = (),
        duration_s: float | None = None,
        station: str | None = None,
        direction: str | None = None,
        penalty: float = 100.0,
    ) -> None:
        # Neither shadows nor path probes change what happens.
        quiet = {"slicing.shadow": [], "probes.path_interval_ms": 0}
        network = open_runnable(scenario, [overrides, quiet])
        window_s = network.scenario.slicing.window_s
        end_s = clock_seconds(EngineName.FLUID, network.scenario, duration_s)
        super().__init__(network, round(max(1, round(end_s / window_s)) * window_s, 9))
        labels = [each.label for each in Direction]
        if direction not in (None, *labels):
            raise InputError(f"no direction {direction!r}; {suggest(str(direction), labels)}")
        every = range(len(network.cells))
        self._pools = list(
            product(
                every if station is None else [network.cell_index(station, "station")],
                [each for each in Direction if direction in (None, each.label)],
            )
        )
        self._penalty = penalty
        self._encoding = Encoding(len(network.scenario.slices), budget=1, features=0)
        self.observation_space = self._encoding.observation_space
        self.action_space = self._encoding.action_space

    @property
    def most(self) -> int:
        return len(self._pools)

    def _begin(self, network: Network, count: int, rng: np.random.Generator) -> Step:
        acting = network.scenario.slicing.allocator
        self._twin = PausingTwin(network, self._end_s, SLICING, acting)
        self._job = SlicingJob(self._twin.network, acting)
        self._taken = [self._pools[index] for index in sorted(rng.permutation(self.most)[:count])]
        self._names = [(network.cells[at].name, way.label) for at, way in self._taken]
        self._blocks = network.pool_blocks[[station for station, _ in self._taken]].tolist()
        self._agents = []
        for pool, blocks in zip(self._taken, self._blocks, strict=True):
            agent = ChosenPolicy("agent", partial(ModelAllocator, model=_Puppet(self._encoding)))
            allocator = new_allocator(network.scenario, agent, blocks, seed=0)
            self._job.pools[pool].allocators[acting] = allocator
            self._agents.append(allocator.policy)
        infos = [{"station": station, "direction": way} for station, way in self._names]
        return Step(self._observe(), np.zeros(count), infos)

    def _act(self, actions: Floats) -> Step:
        assert self._twin
        for agent, action in zip(self._agents, actions, strict=True):
            agent.model.action = action
        judged = defaultdict(list)
        for row in self._twin.answer(self._job.decide(self._question)):
            if isinstance(row, WindowRow):
                judged[row.station, row.direction].append(row)
        infos: list[dict[str, Any]] = [
            {key: np.array([getattr(row, key) for row in judged[pool]], float) for key in INFO}
            for pool in self._names
        ]
        costs = [info["blocks"].sum() + self._penalty * info["violated"].sum() for info in infos]
        return Step(self._observe(), -np.divide(costs, self._blocks), infos)

    def _observe(self) -> Floats:
        assert self._twin
        self._question = self._job.question(self._twin.request)
        seats = zip(self._agents, self._taken, strict=True)
        return np.array([agent.observe(self._question.requested[pool]) for agent, pool in seats])
