"""The twin, with an agent as the router of some pairs."""

import math
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from controller.jobs.kinds import ROUTING
from controller.jobs.routing import RoutingJob
from emulation.fluid.flows import PairTraffic
from policies.routing import agent, make_router
from policies.routing.agent import PathChooser, Sight
from policies.routing.shortest import MinDelay
from skyslice.arrays import Floats
from skyslice.errors import InputError, suggest
from skyslice.graph import Graph
from skyslice.network import Network
from skyslice.routes import Demands, Router, Routing
from skyslice.scenario.loader import ScenarioSource
from skyslice.scenario.overrides import Overrides
from skyslice.slices import Pair
from skyslice.workload import flows
from workbench.engines import EngineName, clock_seconds, open_runnable
from workbench.learning.seats import Seats, Step
from workbench.learning.twin import PausingTwin

#: The name under which the controller asks for the agent's routes.
_POLICY = "the agent"
_NO_SIGHT = Sight([], np.zeros(agent.observation_space().shape, np.float32))


class _SharedRouter:
    """A slice's router: the agent for the pairs in its seats, and the scenario's for the rest."""

    def __init__(self, others: Router) -> None:
        self._others, self.chooser = others, PathChooser()
        #: By row of the demands.
        self.sights: dict[int, Sight] = {}
        self.actions: dict[int, Floats] = {}

    def route(self, graph: Graph, demands: Demands, load_bps: Floats) -> Routing:
        has_all = self.actions.keys() >= set(np.flatnonzero(demands.rate_bps).tolist())
        others = (MinDelay() if has_all else self._others).route(graph, demands, load_bps).paths
        return Routing(self.chooser.choose(demands, others, self.sights, self.actions))


class RoutingSeats(Seats):
    """A step is a second, or less when a link fails or heals.

    The reward is the pair's goodput, in lasers, times (least delay ÷ its delay) ^ `delay_weight`.
    """

    noun = "pairs"

    def __init__(
        self,
        scenario: ScenarioSource,
        *,
        overrides: Overrides = (),
        duration_s: float | None = None,
        slices: Sequence[str] | None = None,
        delay_weight: float = 0.5,
    ) -> None:
        network = open_runnable(scenario, [overrides, {"probes.path_interval_ms": 0}])
        settings = network.scenario
        names = [each.name for each in settings.slices]
        wanted = names if slices is None else [slices] if isinstance(slices, str) else slices
        for name in (name for name in wanted if name not in names):
            raise InputError(f"slices: no slice {name!r}; {suggest(name, names)}")
        self._usual = {
            index: settings.policy(each.routing)
            for index, each in enumerate(settings.slices)
            if each.name in wanted
        }
        routed = tuple(
            each.model_copy(update={"routing": _POLICY}) if index in self._usual else each
            for index, each in enumerate(settings.slices)
        )
        network.scenario = settings.model_copy(update={"slices": routed})
        super().__init__(network, clock_seconds(EngineName.FLUID, settings, duration_s))
        self._delay_weight, self._laser_bps = delay_weight, 1e6 * settings.links.isl.rate_mbps
        self.observation_space, self.action_space = agent.observation_space(), agent.action_space()
        pairs = (
            Pair(index, *ends)
            for index in self._usual
            for ends in np.argwhere(network.talks).tolist()
        )
        self._pairs = [pair for pair in pairs if not network.is_chained(pair)]
        if not self.worthwhile:
            raise InputError("no traffic needs routing; give a slice some, or raise duration_s")

    @property
    def most(self) -> int:
        return len(self._pairs)

    @property
    def worthwhile(self) -> int:
        return int(self._has_traffic(self._network).sum())

    def _has_traffic(self, network: Network) -> np.ndarray:
        starting = takewhile(lambda flow: flow.start_s < self._end_s, flows(network))
        used = {flow.pair for flow in starting}
        return np.array([pair in used for pair in self._pairs], bool)

    def _begin(self, network: Network, count: int, rng: np.random.Generator) -> Step:
        self._twin = PausingTwin(network, self._end_s, ROUTING, _POLICY)
        self._routers = {
            index: _SharedRouter(make_router(policy, network.scenario.seed))
            for index, policy in self._usual.items()
        }
        self._job = RoutingJob(self._twin.network, _POLICY, self._routers)
        busiest_first = np.argsort(rng.random(self.most) - self._has_traffic(network))
        self._taken = [self._pairs[index] for index in sorted(busiest_first[:count])]
        rows = {tuple(ends): row for row, ends in enumerate(self._twin.request.pairs.tolist())}
        #: Each seat's row of the demands. A pair that has no traffic in this episode may have none.
        self._rows = {
            pair: rows[ends]
            for pair in self._taken
            if (ends := (pair.source, pair.destination)) in rows
        }
        self._before: dict[Pair, PairTraffic] = {}
        keys = "slice", "source", "destination"
        infos = [dict(zip(keys, network.pair_names(pair), strict=True)) for pair in self._taken]
        return Step(self._observe(), np.zeros(count), infos)

    def _act(self, actions: Floats) -> Step:
        assert self._twin
        twin, start_s = self._twin, self._twin.engine.elapsed_s
        request = twin.request
        for pair, action in zip(self._taken, actions, strict=True):
            if pair in self._rows:
                self._routers[pair.slice].actions[self._rows[pair]] = action
        twin.answer(self._job.answer(request))
        before, self._before = self._before, twin.engine.traffic()
        step_s = twin.engine.elapsed_s - start_s
        per_s = 8 / step_s
        infos: list[dict[str, Any]] = []
        rewards = np.zeros(len(self._taken))
        for seat, pair in enumerate(self._taken):
            old, new = (each.get(pair, PairTraffic()) for each in (before, self._before))
            goodput_bps = per_s * (new.received_bytes - old.received_bytes)
            sent_bps = per_s * (new.sent_bytes - old.sent_bytes)
            infos.append(
                {
                    "step_s": step_s,
                    "sent_bps": sent_bps,
                    "goodput_bps": goodput_bps,
                    "delay_ms": 1e3 * new.delay_s,
                }
            )
            rewards[seat] = goodput_bps / self._laser_bps
            if (candidates := self._sight(pair).candidates) and not math.isnan(new.delay_s):
                least_s = request.graph.path_delay_s(candidates[0])
                rewards[seat] *= (least_s / max(new.delay_s, least_s)) ** self._delay_weight
        return Step(self._observe(), rewards, infos)

    def _observe(self) -> Floats:
        """A run that ends between two requests shows the last one again."""
        assert self._twin
        for index, router in self._routers.items() if self._twin.is_asking else ():
            if rows := [row for pair, row in self._rows.items() if pair.slice == index]:
                request = self._twin.request
                question = self._job.question(request, index)
                router.sights = router.chooser.look(request.graph, *question, rows)
        return np.array([self._sight(pair).observation for pair in self._taken])

    def _sight(self, pair: Pair) -> Sight:
        return self._routers[pair.slice].sights.get(self._rows.get(pair, -1), _NO_SIGHT)
