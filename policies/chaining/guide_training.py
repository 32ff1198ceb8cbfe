"""Trains the guide on chains in orbit: a scenario's own, or random ones over random shells."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from policies.chaining.guide import GREEDY, guided_place
from policies.chaining.problem import Problem
from policies.chaining.scenario import ScenarioChains
from policies.evolution import Budget, evolve
from skyslice.arrays import Floats
from skyslice.network import Network
from skyslice.scenario import parse_scenario

#: What a change of 1 does to each weight.
UNITS = np.array([0.0, 0.25, 0.25, 0.3, 0.3, 0.3, 0.3, 0.3, 0.1])
#: The delays keep their sign, or an overload would look like a gain.
LEAST = np.where(GREEDY > 0, 0.02, -np.inf)
EPISODES = 40
#: An overload counts as this much delay.
_WORST_S = 1.0


def flown(network: Network, times_s: Iterable[float]) -> Iterator[Problem]:
    """The problem at each wall time, with the functions where `GREEDY` last left them."""
    chains, current = ScenarioChains(network), dict[int, tuple[int, ...]]()
    for t_s in times_s:
        indices, problem = chains.problem(network.graph(t_s), current)
        if problem:
            place = problem.settle(guided_place(problem, GREEDY))
            current |= zip(indices, problem.nodes(place), strict=True)
            yield problem


def random_network(rng: np.random.Generator) -> Network:
    """A random shell, a few random sites, and chains that need 5% to 30% of 50 satellites' CPU."""
    planes, in_plane = rng.integers(6, 13, 2).tolist()
    walker = {"planes": planes, "satellites": planes * in_plane, "phasing": 1}
    shell = walker | {
        "inclination_deg": rng.uniform(45, 65),
        "altitude_km": rng.uniform(1200, 2000),
    }
    sites = [
        {"name": f"site-{number}", "lat": rng.uniform(-50, 50), "lon": rng.uniform(-180, 180)}
        for number in range(rng.integers(3, 11))
    ]
    slices, needed_mhz = [], 0.0
    for number in range(rng.integers(4, 31)):
        source, destination = (sites[index]["name"] for index in rng.permutation(len(sites))[:2])
        cycles, rate_mbps = rng.uniform(15_000, 110_000, rng.integers(1, 6)), rng.uniform(0.5, 5)
        functions = [{"kind": "monitor", "cycles_per_packet": each} for each in cycles.tolist()]
        chain = {"source": source, "destination": destination, "functions": functions}
        slices.append({"name": f"s{number}", "chain": chain | {"rate_mbps": rate_mbps}})
        needed_mhz += cycles.sum() * rate_mbps / (8 * 1200)
    antennas = int(rng.integers(2, 5))
    table = {
        "constellation": {"walker": shell},
        "ground": {"stations": sites, "min_elevation_deg": 10, "antennas": antennas},
        "handover": {"choice": "longest"},
        "links": {"isl": {"rate_mbps": float(rng.choice([40, 100, 1000]))}},
        "chaining": {"cpu_mhz": max(70, needed_mhz / 50 / rng.uniform(0.05, 0.3))},
        "slices": slices,
    }
    return Network(parse_scenario(table))


@dataclass(frozen=True, eq=False)
class _Task:
    problems: Sequence[Problem]
    start: Floats
    kinds = ("orbit",)

    def weights(self, numbers: Floats) -> Floats:
        return np.maximum(self.start + UNITS * numbers, LEAST)

    def episode(self, kind: str, rng: np.random.Generator) -> Callable[[Floats], float]:
        problem = self.problems[int(rng.integers(len(self.problems)))]
        return lambda numbers: -np.log(guided_cost_s(problem, self.weights(numbers)))


def guided_cost_s(problem: Problem, guide: Floats) -> float:
    return min(problem.cost(guided_place(problem, guide)), _WORST_S)


def train_guide(
    problems: Sequence[Problem],
    generations: int,
    seed: int,
    start: Floats = GREEDY,
    tick: Callable[[], object] = lambda: None,
) -> Floats:
    task = _Task(problems, start)
    budget = Budget(generations, EPISODES, step=0.6)
    return task.weights(evolve(task, np.zeros(len(start)), budget, seed, tick=tick))
