"""Random chains between the default scenario's cities, placed window after window."""

import time
from dataclasses import dataclass

import numpy as np

from policies.chaining import ScenarioChains
from skyslice.network import Network
from skyslice.scenario import load_scenario, parse_scenario

#: Wall seconds between windows: long enough that a short flight sees the satellites change.
STRIDE_S = 5


@dataclass(frozen=True)
class Flight:
    #: For each window: the time taken to place, and the rate-weighted mean delay.
    took_s: list[float]
    delay_s: list[float]
    moves: int
    fallbacks: int


def random_network(shell: str, chains: int, seed: int, **chaining: object) -> Network:
    """A built-in scenario's constellation, with chains of three functions and 1 to 4 Mbit/s."""
    rng = np.random.default_rng(seed)
    table = load_scenario("default").model_dump(include={"ground", "handover", "time_scale"})
    cities = [station["name"] for station in table["ground"]["stations"]]
    slices = []
    for number in range(chains):
        source, destination = rng.choice(cities, 2, replace=False).tolist()
        cycles = rng.uniform(25_000, 100_000, 3).tolist()
        functions = [{"kind": "monitor", "cycles_per_packet": each} for each in cycles]
        chain = {"source": source, "destination": destination, "functions": functions}
        slices.append({"name": f"s{number}", "chain": chain | {"rate_mbps": rng.uniform(1, 4)}})
    table |= {"constellation": load_scenario(shell).constellation, "slices": slices}
    return Network(parse_scenario(table | {"seed": seed, "chaining": chaining}))


def fly(network: Network, windows: int) -> Flight:
    """Place as the controller does. The first window, which loads the code, is not timed."""
    chains = ScenarioChains(network)
    current: dict[int, tuple[int, ...]] = {}
    took_s, delay_s, moves, fallbacks = [], [], 0, 0
    for window in range(windows + 1):
        graph = network.graph(STRIDE_S * window, STRIDE_S * window + 1)
        start = time.perf_counter()
        placed = chains.place(graph, {}, current)
        took_s.append(time.perf_counter() - start)
        totals, loads = zip(*((p.delay.total_s, p.load_bps) for p in placed.values()), strict=True)
        delay_s.append(float(np.average(totals, weights=loads)))
        fallbacks += any(each.fallback for each in placed.values())
        for index, each in placed.items():
            moves += np.not_equal(current.get(index, each.satellites), each.satellites).sum()
            current[index] = each.satellites
    return Flight(took_s[1:], delay_s[1:], int(moves), fallbacks)
