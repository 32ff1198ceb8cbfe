"""The placement job: where each chain's functions should run."""

from contextlib import suppress

from controller.core.fallbacks import gave_way
from controller.core.requests import Placement, PlacementRequest, Placements
from controller.jobs.runner import Answer
from policies.chaining import REGISTRY, ScenarioChains
from skyslice.errors import InputError
from skyslice.network import Network
from skyslice.record.rows import EventRow

SAFE_PLACER = "search"


class PlacementJob:
    def __init__(self, network: Network, policy: str) -> None:
        self._policy = policy
        self._chains = ScenarioChains(network, policy)
        self._safe = ScenarioChains(network, SAFE_PLACER)
        # Compile now, so that the first window meets its deadline.
        for name in {SAFE_PLACER, policy}:
            if REGISTRY.is_builtin(network.scenario.policy(name)):
                with suppress(InputError):
                    ScenarioChains(network, name).place(network.graph(0), {}, {})

    def answer(self, request: PlacementRequest) -> Answer[Placements]:
        events: list[EventRow] = []
        for chains, safe in ((self._chains, SAFE_PLACER), (self._safe, "the last placement")):
            try:
                placed = chains.place(request.graph, request.rate_bps, request.current)
            except Exception as error:  # A user's policy may raise anything.
                events.append(gave_way(request.t_s, self._policy, safe, error))
                continue
            if any(each.fallback for each in placed.values()):
                events.append(gave_way(request.t_s, self._policy, SAFE_PLACER, "it found no fit"))
            placements = {
                at: Placement(each.satellites, each.rate_bps) for at, each in placed.items()
            }
            return Answer(placements, events)
        return Answer({}, events)

    def close(self) -> None:
        """Placers keep nothing between runs."""
