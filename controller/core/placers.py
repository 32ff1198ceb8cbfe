"""The placement job: where each chain's functions should run."""

from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass

from controller.core.jobs import Answer, gave_way
from policies.chaining import ScenarioChains
from skyslice.errors import InputError
from skyslice.graph import Graph
from skyslice.network import Network
from skyslice.record.rows import Row

SAFE_PLACER = "search"


@dataclass(frozen=True)
class PlacementRequest:
    t_s: float
    graph: Graph
    rate_bps: Mapping[int, float]
    current: Mapping[int, tuple[int, ...]]


class Placers:
    """Answers with a `PlacedChain` for each slice whose chain has a way."""

    def __init__(self, network: Network, policy: str) -> None:
        self._policy = policy
        self._chains = _placed_by(network, policy)
        self._safe = _placed_by(network, SAFE_PLACER)
        # Compile now, so that the first window meets its deadline.
        for name in {SAFE_PLACER, SAFE_PLACER if ":" in policy else policy}:
            with suppress(InputError):
                _placed_by(network, name).place(network.graph(0), {}, {})

    def __call__(self, request: PlacementRequest) -> Answer:
        rows: list[Row] = []
        for chains, safe in ((self._chains, SAFE_PLACER), (self._safe, "the last placement")):
            try:
                placed = chains.place(request.graph, request.rate_bps, request.current)
            except Exception as error:  # A user's policy may raise anything.
                rows.append(gave_way(request.t_s, self._policy, safe, error))
                continue
            if any(each.fallback for each in placed.values()):
                rows.append(gave_way(request.t_s, self._policy, SAFE_PLACER, "it found no fit"))
            return Answer(placed, rows)
        return Answer(None, rows)

    def close(self) -> None:
        """Placers keep nothing between runs."""


def _placed_by(network: Network, placer: str) -> ScenarioChains:
    network = copy(network)
    chaining = network.scenario.chaining.model_copy(update={"placer": placer})
    network.scenario = network.scenario.model_copy(update={"chaining": chaining})
    return ScenarioChains(network)
