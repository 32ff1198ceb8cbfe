"""Places a scenario's chains on its constellation, window after window."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from policies.chaining.chain import Chain, Decision, Delay
from policies.chaining.placers import LEARNERS, REGISTRY
from policies.chaining.weights import load_weights
from skyslice.errors import InputError
from skyslice.geometry.nodes import Role
from skyslice.graph import Graph
from skyslice.paths import shortest_trees

if TYPE_CHECKING:
    from policies.chaining.problem import Problem
    from skyslice.network import Network

#: Up to this many satellites are all candidates. Beyond it, each chain brings its nearest.
ALL_HOSTS = 100
SPARE_HOSTS = 2


@dataclass(frozen=True)
class PlacedChain:
    #: For each function, its satellite, and the rate that its share of the CPU can carry.
    satellites: tuple[int, ...]
    rate_bps: tuple[float, ...]
    #: The delay at `load_bps`.
    delay: Delay
    #: The load provided for: at least the plan, and less than was measured only in an overload.
    load_bps: float
    #: Whether the placer gave up, and `search` decided.
    fallback: bool = False


class ScenarioChains:
    """Imports no compiled code until it first places. `placer` replaces the scenario's."""

    def __init__(self, network: "Network", placer: str | None = None) -> None:
        self._network = network
        settings = network.scenario.chaining
        self._settings = settings.model_copy(update={"placer": placer}) if placer else settings
        self._policy = network.scenario.policy(self._settings.placer)
        #: By slice index, at the planned load.
        self.chains: dict[int, Chain] = {}
        for index, each in enumerate(network.scenario.slices):
            if (chain := each.chain) is None:
                continue
            pair = network.chained_pairs[index]
            source, destination = map(network.roles.station_node, (pair.source, pair.destination))
            bits = 8 * chain.packet_bytes
            cycles = tuple(function.cycles_per_packet for function in chain.functions)
            rate_pps = 1e6 * chain.rate_mbps / bits
            self.chains[index] = Chain(each.name, source, destination, rate_pps, bits, cycles)
            if (needed_mhz := rate_pps * max(cycles) / 1e6) >= self._settings.cpu_mhz:
                raise InputError(
                    f"slices.{index}.chain.functions.{np.argmax(cycles)}: at {chain.rate_mbps:g} "
                    f"Mbit/s it needs {needed_mhz:.4g} MHz, and a satellite's CPU has "
                    f"{self._settings.cpu_mhz:g}; lower rate_mbps or cycles_per_packet, "
                    "or raise chaining.cpu_mhz"
                )
        try:
            REGISTRY.locate(self._policy)
        except InputError as error:
            raise InputError(f"chaining.placer: {error}") from None
        if self._settings.weights and self._settings.placer in LEARNERS:
            load_weights(self._settings.weights, self.chains.values())

    @cached_property
    def _placer(self) -> Any:
        seed = self._network.scenario.seed
        return REGISTRY.create(self._policy, seed=seed, settings=self._settings)

    def place(
        self, graph: Graph, rate_bps: Mapping[int, float], current: Mapping[int, tuple[int, ...]]
    ) -> dict[int, PlacedChain]:
        """Place the chains whose stations can reach each other. All keys are slice indices.

        `rate_bps` is the measured load, and `current` where each chain's functions run now.
        """
        from policies.chaining.admission import admit, trim

        indices, planned = self.problem(graph, current)
        if planned is None:
            return {}
        problem = admit(planned, np.array([rate_bps.get(index, 0.0) for index in indices]))
        decision = self._decide(problem)
        if problem is not planned and not problem.fits(decision):
            if not planned.fits(decision):
                decision = self._decide(planned)
            problem = trim(planned, problem, decision)
        if not problem.fits(decision):
            raise InputError(self.refusal(planned, decision))
        placed = {}
        for index, chain, satellites, delay in zip(
            indices,
            problem.chains,
            problem.nodes(decision.place),
            problem.explain(decision),
            strict=True,
        ):
            carried_bps = np.divide(delay.cpu_hz, chain.cycles) * chain.packet_bits
            load_bps = chain.rate_pps * chain.packet_bits
            placed[index] = PlacedChain(
                satellites, tuple(carried_bps.tolist()), delay, load_bps, decision.fallback
            )
        return placed

    def problem(
        self, graph: Graph, current: Mapping[int, tuple[int, ...]]
    ) -> tuple[list[int], "Problem | None"]:
        """The slices whose chains have a way, and their problem at the planned load, if any."""
        from policies.chaining.problem import Problem
        from policies.chaining.substrate import Substrate

        if not self.chains:
            return [], None
        ends = sorted({end for c in self.chains.values() for end in (c.source, c.destination)})
        from_end = shortest_trees(graph, np.array(ends)).delay_s[
            :, graph.roles.span(Role.SATELLITE)
        ]
        chains: dict[int, Chain] = {}
        chosen = np.zeros(graph.satellites, dtype=bool)
        for index, chain in self.chains.items():
            through_s = from_end[ends.index(chain.source)] + from_end[ends.index(chain.destination)]
            reachable = np.argsort(through_s, kind="stable")[: np.isfinite(through_s).sum()]
            if len(reachable):
                chains[index] = replace(chain, current=tuple(current.get(index, ())))
                # Hosts that no other chain brought, so that each function could have its own.
                wanted = len(chain.cycles) + SPARE_HOSTS if len(chosen) > ALL_HOSTS else ALL_HOSTS
                chosen[reachable[~chosen[reachable]][:wanted]] = True
        if not chains:
            return [], None
        running = [node for chain in chains.values() for node in chain.current]
        chosen |= np.isin(np.arange(graph.satellites), running)
        cpu_hz = dict.fromkeys(np.flatnonzero(chosen).tolist(), 1e6 * self._settings.cpu_mhz)
        substrate = Substrate(graph, self._network.names, cpu_hz, ends)
        migration_s = self._settings.migration_ms / 1e3
        return list(chains), Problem(substrate, list(chains.values()), migration_s)

    def _decide(self, problem: "Problem") -> Decision:
        placer = self._placer
        try:
            return problem.decide(placer.place(problem))
        except InputError as error:
            raise InputError(f"placer {self._settings.placer!r}: {error}") from None

    def refusal(self, problem: "Problem", decision: Decision) -> str:
        """Why a placement does not fit: its most overloaded resource, and who uses it."""
        utilisation = problem.utilisation(decision)
        resource = int(utilisation.argmax())
        shares = problem.shares(decision)
        users = np.unique(problem.stage_chain[shares.stage[shares.resource == resource]])
        capacity = problem.tables.capacity[resource] / 1e6
        is_cpu = resource < len(problem.substrate.hosts)
        unit, key = (
            ("MHz", "chaining.cpu_mhz") if is_cpu else ("Mbit/s", "that link's rate under [links]")
        )
        placer = self._settings.placer
        other = "" if placer in ("search", "exact", *LEARNERS) else ', or try the placer "search"'
        names = ", ".join(repr(problem.chains[user].name) for user in users)
        return (
            f"the chains do not fit: as placed by {placer!r}, "
            f"{problem.substrate.describe(resource)} needs {utilisation[resource] * capacity:.4g} "
            f"{unit} for {names}, and has {capacity:g}; lower rate_mbps or raise {key}{other}"
        )
