"""Our source policy for TACA: a few weights that score a host for any function of any chain.

The paper's actor has weights for each chain, so it must be trained for each scenario, and it cannot
see what the other chains have taken. The guide places one function after another, and sees that.
"""

import numpy as np

from policies.chaining.costs import Tables, cross, kernel, on_hosts, on_links, run_on, total_cost
from policies.chaining.problem import Problem
from policies.chaining.weights import GUIDE_FEATURES
from skyslice.arrays import Floats, Ints

DETOUR, CPU_DELAY, LINK_DELAY, MOVE, FULLNESS, RIVALS, HEADWAY, ROOM_AHEAD, STAY = range(
    len(GUIDE_FEATURES)
)
#: Each function takes the host that adds the least delay now, with no thought for those to come.
GREEDY = np.array([1.0, 1, 1, 1, 0, 0, 0, 0, 0])
#: Every chain is placed again this many times, among the others as they then are.
SWEEPS = 3
#: A function looks at this many hosts: those of least detour for its chain.
NEAREST = 24
#: What a feature of 1 weighs beside the delays, and the detour at which a host counts for half.
UNIT_S, NEAR_S = 0.01, 0.004


def guided_place(problem: Problem, weights: Floats) -> Ints:
    """The best placement of any sweep."""
    tables = problem.tables
    place, use = tables.current.copy(), problem.empty_use()
    delay_s, hosts = tables.delay_s, len(problem.substrate.hosts)
    through_s = delay_s[tables.source, :hosts] + delay_s[tables.destination, :hosts]
    nearness = 1 / (1 + ((through_s - through_s.min(axis=1, keepdims=True)) / NEAR_S) ** 2)
    demand = np.bincount(problem.function_chain, tables.demand)
    # By chain and host: the share of its CPU that the other chains would like.
    wanted = nearness * (demand / nearness.sum(axis=1))[:, None] / tables.capacity[:hosts]
    rivals = wanted.sum(axis=0) - wanted
    best, least = place, np.inf
    for _ in range(SWEEPS):
        _sweep(tables, use, place, rivals, weights)
        if (cost := total_cost(tables, use, place)) < least:
            best, least = place.copy(), cost
    return best


@kernel
def _is_placed(tables: Tables, place: Ints, chain: int) -> bool:
    for function in range(tables.first[chain], tables.first[chain + 1]):
        if place[function] < 0:
            return False
    return True


@kernel
def _sweep(tables: Tables, use: Floats, place: Ints, rivals: Floats, weights: Floats) -> None:
    for resource in range(len(use)):
        use[resource, 0] = use[resource, 1] = 0.0
    for chain in range(len(tables.source)):
        if _is_placed(tables, place, chain):
            on_hosts(tables, use, place, chain, 1.0)
            on_links(tables, use, place, chain, 1.0)
    for chain in range(len(tables.source)):
        if _is_placed(tables, place, chain):
            on_hosts(tables, use, place, chain, -1.0)
            on_links(tables, use, place, chain, -1.0)
        at = tables.source[chain]
        for function in range(tables.first[chain], tables.first[chain + 1]):
            least, place[function] = np.inf, tables.ranked[chain, 0]
            for host in tables.ranked[chain, : min(NEAREST, tables.choices[chain])]:
                cost = _cost(tables, use, rivals[chain, host], weights, chain, function, at, host)
                if cost < least:
                    least, place[function] = cost, host
            run_on(tables, use, function, place[function], 1.0)
            cross(tables, use, chain, at, place[function], 1.0)
            at = place[function]
        cross(tables, use, chain, at, tables.destination[chain], 1.0)


@kernel
def _cost(
    tables: Tables,
    use: Floats,
    rivals: float,
    weights: Floats,
    chain: int,
    function: int,
    at: int,
    host: int,
) -> float:
    """What the weights make of running a function on a host, coming from the stop `at`."""
    end, delay_s, rate_pps = tables.destination[chain], tables.delay_s, tables.rate_pps[chain]
    moved = tables.charge[function] if host != tables.current[function] else 0.0
    cpu = run_on(tables, use, function, host, 1.0) - moved
    fullness = min(1.0, use[host, 0] / tables.capacity[host])
    links = cross(tables, use, chain, at, host, 1.0) + cross(tables, use, chain, host, end, 1.0)
    later, room = 0.0, 0.0
    for coming in range(function + 1, tables.first[chain + 1]):
        later += tables.demand[coming]
    for other in tables.ranked[chain, : min(NEAREST, tables.choices[chain]) if later else 0]:
        aside = (delay_s[host, other] + delay_s[other, end] - delay_s[host, end]) / NEAR_S
        room += max(0.0, tables.capacity[other] - use[other, 0]) / (1 + aside * aside)
    cross(tables, use, chain, host, end, -1.0)
    cross(tables, use, chain, at, host, -1.0)
    run_on(tables, use, function, host, -1.0)
    # A chain whose packets take much CPU gains least from each cycle that it takes from others.
    appetite = tables.demand[function] / rate_pps * tables.rate_pps.sum() / tables.demand.sum()
    headway = delay_s[at, host] / (delay_s[at, host] + delay_s[host, end])
    return (
        weights[DETOUR] * (delay_s[at, host] + delay_s[host, end])
        + (weights[CPU_DELAY] * cpu + weights[LINK_DELAY] * links + weights[MOVE] * moved)
        / rate_pps
        + UNIT_S * weights[FULLNESS] * fullness * fullness
        + UNIT_S
        * weights[RIVALS]
        * min(rivals, 2.0)
        * appetite
        * len(tables.demand)
        / len(tables.source)
        + UNIT_S * weights[HEADWAY] * headway * (later > 0)
        + UNIT_S * weights[ROOM_AHEAD] * min(later / (room + 1e-9), 3.0)
        + UNIT_S * weights[STAY] * (host == at)
    )
