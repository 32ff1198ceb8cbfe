"""How an agent sees a pair's paths and splits its traffic, in training and in use alike."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path as File
from typing import NamedTuple

import numpy as np
from gymnasium.spaces import Box

from policies.models import Model, given_model
from policies.routing.repeatable import with_rounded_delays
from policies.routing.shortest import MinDelay
from policies.routing.steady import Choice, Footprint
from skyslice.arrays import Floats
from skyslice.errors import InputError
from skyslice.graph import Graph, Path
from skyslice.paths import shortest_trees
from skyslice.routes import Demands, Routing, WeightedPath

CANDIDATES = 4
#: A candidate's row: 1 if there is such a path; its delay over the least, less 1; how full others
#: keep its busiest link; the pair's rate over that of its slowest link; and the share that it had.
FEATURES = 5
EXISTS, STRETCH, OTHERS_LOAD, OWN_LOAD, LAST_SHARE = range(FEATURES)
BOUND = 10.0
#: In looking for the next candidate, a link seems this many times longer for each that uses it.
REUSE_COST = 3.0


def observation_space() -> Box:
    return Box(0, BOUND, (CANDIDATES, FEATURES), np.float32)


def action_space() -> Box:
    """A weight for each candidate. Those above 0 share the traffic; by default the first."""
    return Box(-1.0, 1.0, (CANDIDATES,), np.float32)


class Sight(NamedTuple):
    """One pair's choice. A pair that sends nothing, or has no way, has no candidates."""

    candidates: list[Path]
    observation: Floats


class PathChooser:
    """One slice's side of an agent. It remembers the paths that each pair last had."""

    def __init__(self) -> None:
        self._last: dict[tuple[int, int], list[WeightedPath]] = {}

    def look(
        self, graph: Graph, demands: Demands, load_bps: Floats, rows: Iterable[int]
    ) -> dict[int, Sight]:
        """For these rows of the demands."""
        graph, pairs = with_rounded_delays(graph), _pairs(demands)
        last = [self._last.get(pair, []) for pair in pairs]
        footprint = Footprint(graph, last)
        all_bps = load_bps.ravel() + footprint.load(demands.rate_bps, load_bps.size)
        sights = {}
        for row in rows:
            rate_bps = demands.rate_bps[row]
            candidates = _candidates(graph, *pairs[row]) if rate_bps > 0 else []
            seen, shares = np.zeros((CANDIDATES, FEATURES)), dict(last[row])
            own = footprint.demand == row
            own_bps = rate_bps * np.bincount(
                footprint.arc[own], footprint.weight[own], len(all_bps)
            )
            for features, path in zip(seen, candidates, strict=False):
                links, columns = np.array([graph.link_index[hop] for hop in pairwise(path)]).T
                arcs, link_bps = 2 * links + columns, graph.rate_bps[links]
                features[EXISTS], features[STRETCH] = 1, graph.delay_s[links].sum()
                features[OTHERS_LOAD] = ((all_bps[arcs] - own_bps[arcs]) / link_bps).max()
                features[OWN_LOAD] = rate_bps / link_bps.min()
                features[LAST_SHARE] = shares.get(path, 0)
            seen[:, STRETCH] = seen[:, STRETCH] / (seen[0, STRETCH] or 1) - 1
            sights[row] = Sight(candidates, seen.clip(0, BOUND).astype(np.float32))
        return sights

    def choose(
        self,
        demands: Demands,
        others: Choice,
        sights: Mapping[int, Sight],
        actions: Mapping[int, Floats],
    ) -> Choice:
        """`others`, with each action's split in place of its row's paths."""
        choice = list(others)
        for row, action in actions.items():
            if np.shape(action) != (CANDIDATES,) or not np.isfinite(action).all():
                raise InputError(f"an action is {CANDIDATES} finite numbers, not {action!r:.60}")
            if candidates := sights[row].candidates:
                weights = np.clip(action[: len(candidates)], 0, 1).astype(float)
                weights[0] += not weights.any()
                shares = zip(candidates, (weights / weights.sum()).tolist(), strict=True)
                choice[row] = [WeightedPath(path, share) for path, share in shares if share]
        self._last = dict(zip(_pairs(demands), choice, strict=True))
        return choice


class ModelRouter:
    """`sb3`: a model that was trained on a scenario's `skyslice/Routing-v0`, or its file."""

    def __init__(self, weights: File | None = None, model: Model | None = None) -> None:
        self._model, self._chooser = given_model(weights, model), PathChooser()
        if self._model.observation_space.shape != observation_space().shape:
            raise InputError("the model was not trained on skyslice/Routing-v0 with a scenario")

    def route(self, graph: Graph, demands: Demands, load_bps: Floats) -> Routing:
        sending = np.flatnonzero(demands.rate_bps).tolist()
        sights, actions = self._chooser.look(graph, demands, load_bps, sending), {}
        if sending:
            observations = np.array([sight.observation for sight in sights.values()])
            predicted, _ = self._model.predict(observations, deterministic=True)
            actions = dict(zip(sending, predicted, strict=True))
        shortest = MinDelay().route(graph, demands, load_bps).paths
        return Routing(self._chooser.choose(demands, shortest, sights, actions))


def _pairs(demands: Demands) -> list[tuple[int, int]]:
    return list(zip(demands.sources.tolist(), demands.destinations.tolist(), strict=True))


def _candidates(graph: Graph, source: int, destination: int) -> list[Path]:
    """The least-delay path, and then others that share few links with those before them."""
    lengths, root = graph.delay_s.copy(), np.array([destination])
    penalised, found = replace(graph, delay_s=lengths), list[Path]()
    for _ in range(CANDIDATES):
        path = shortest_trees(penalised, root, often=True).path(0, source)
        if len(path) > 1 and path not in found:
            found.append(path)
        lengths[[graph.link_index[hop][0] for hop in pairwise(path)]] *= REUSE_COST
    return found
