"""Our placer: simulated annealing from the current placement, with migration in the cost.

A step moves a run of a chain's functions to one host, or exchanges the hosts of two runs. Moving
runs matters: functions that share a host save a leg, so moving one alone usually looks bad.
"""

from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from policies.chaining.chain import Decision
from policies.chaining.costs import Tables, kernel, on_hosts, on_links, total_cost
from policies.chaining.least_loaded import LeastLoaded
from policies.chaining.problem import Problem
from skyslice.arrays import Floats, Ints

#: A round has this many steps for each pair of functions, within these bounds.
STEPS_PER_PAIR, MIN_STEPS, MAX_STEPS = 25, 500, 150_000
#: Small problems get more rounds: as many as fit in this many steps, up to this many.
ALL_STEPS, MAX_ROUNDS = 40_000, 20
#: Rounds start from the best placement so far, at these temperatures in turn, and end at COLD.
#: The unit is the cost of one function.
HEATS = (0.15, 1.0, 0.4)
COLD = 0.008


class _Walk(NamedTuple):
    """Each function's host: in the best placement so far, the present one, and the one on trial."""

    best: Ints
    place: Ints
    trial: Ints
    #: What the links would gain if each chain left them. A step that loses more than that on the
    #: hosts is dropped before any path is walked.
    relief: Floats


class _Cooling(NamedTuple):
    hot: float
    cold: float
    steps: int


class Search:
    def __init__(self, seed: int = 0) -> None:
        self._seed = seed

    def place(self, problem: Problem) -> Decision:
        tables, use = problem.tables, problem.empty_use()
        functions = len(tables.demand)
        best = tables.current.copy()
        if (best < 0).any():
            best = np.where(best >= 0, best, LeastLoaded().place(problem).place)
        rng = np.random.default_rng(self._seed)
        relief = np.empty(len(tables.source))

        def cool(hot: float, cold: float, steps: int) -> None:
            walk = _Walk(best, place=best.copy(), trial=best.copy(), relief=relief)
            _anneal(tables, use, walk, _Cooling(hot, cold, steps), rng)

        steps = min(max(STEPS_PER_PAIR * functions**2, MIN_STEPS), MAX_STEPS)
        descent = max(MIN_STEPS, steps // 8)
        cool(0.0, 0.0, descent)
        # An overload's penalty says nothing about the size of ordinary differences.
        typical = min(total_cost(tables, use, best) / functions, 100 + tables.rate_pps.mean())
        lightest = tables.rate_pps.min() / tables.rate_pps.mean()
        for heat in islice(cycle(HEATS), min(max(ALL_STEPS // steps, 1), MAX_ROUNDS)):
            cool(heat * typical, COLD * typical * lightest, steps)
        cool(0.0, 0.0, descent)
        return Decision(best)


@kernel
def _pick_run(tables: Tables, place: Ints, chain: int, rng: Generator) -> tuple[int, int]:
    """The whole chain, one function, or one function with those around it on its host."""
    first, last = tables.first[chain], tables.first[chain + 1]
    kind = rng.random()
    if kind < 0.15:
        return first, last
    start = first + int(rng.random() * (last - first))
    stop = start + 1
    while 0.45 < kind < 0.85 and stop < last and place[stop] == place[start]:
        stop += 1
    while kind > 0.6 and start > first and place[start - 1] == place[start]:
        start -= 1
    return start, stop


@kernel
def _propose(tables: Tables, place: Ints, trial: Ints, rng: Generator) -> tuple[int, int]:
    """Change `trial`, which equals `place`. Returns the two chains changed, which may be one."""
    chains = len(tables.source)
    chain = int(rng.random() * chains)
    start, stop = _pick_run(tables, place, chain, rng)
    kind = rng.random()
    if kind < 0.03 and tables.current[start] >= 0:
        for function in range(start, stop):
            if tables.current[function] >= 0:
                trial[function] = tables.current[function]
        return chain, chain
    if kind < 0.2:
        host = place[
            tables.first[chain]
            + int(rng.random() * (tables.first[chain + 1] - tables.first[chain]))
        ]
    else:
        reach = tables.choices[chain] if kind > 0.85 else min(tables.choices[chain], 12)
        host = tables.ranked[chain, int(rng.random() ** 2 * reach)]
    if host == place[start] and host == place[stop - 1]:
        host = tables.ranked[chain, int(rng.random() * tables.choices[chain])]
    other = chain
    if rng.random() < 0.65:
        # Make room: a run that starts on the new host takes the old one.
        function = int(rng.random() * len(place))
        for _ in range(len(place)):
            if place[function] == host and not start <= function < stop:
                other = 0
                while tables.first[other + 1] <= function:
                    other += 1
                low, high = _pick_run(tables, place, other, rng)
                if place[low] != host:
                    low, high = function, function + 1
                back = place[start]
                if rng.random() < 0.3 or np.isinf(tables.delay_s[back, host]):
                    back = tables.ranked[
                        other, int(rng.random() ** 2 * min(tables.choices[other], 6))
                    ]
                for moved in range(low, high):
                    trial[moved] = back
                break
            function = function + 1 if function + 1 < len(place) else 0
    for function in range(start, stop):
        trial[function] = host
    return chain, other


@kernel
def _exchange_hosts(
    tables: Tables, use: Floats, old: Ints, new: Ints, one: int, other: int
) -> float:
    change = on_hosts(tables, use, old, one, -1.0) + on_hosts(tables, use, new, one, 1.0)
    if other != one:
        change += on_hosts(tables, use, old, other, -1.0) + on_hosts(tables, use, new, other, 1.0)
    return change


@kernel
def _exchange_links(
    tables: Tables, use: Floats, old: Ints, new: Ints, one: int, other: int
) -> float:
    change = on_links(tables, use, old, one, -1.0) + on_links(tables, use, new, one, 1.0)
    if other != one:
        change += on_links(tables, use, old, other, -1.0) + on_links(tables, use, new, other, 1.0)
    return change


@kernel
def _copy(source: Ints, target: Ints, start: int, stop: int) -> None:
    for function in range(start, stop):
        target[function] = source[function]


@kernel
def _anneal(tables: Tables, use: Floats, walk: _Walk, schedule: _Cooling, rng: Generator) -> None:
    """Leave the best placement seen in `walk.best`."""
    best, place, trial, relief = walk
    hot, cold, steps = schedule
    cost = lowest = total_cost(tables, use, place)
    temperature, cooling = hot, (cold / hot) ** (1 / steps) if hot > 0 else 0.0
    for step in range(steps):
        if step % (32 * len(relief)) == 0:
            # Summing afresh also sheds the rounding left by passing overloads.
            lowest = total_cost(tables, use, best)
            cost = total_cost(tables, use, place)
            for chain in range(len(relief)):
                relief[chain] = -on_links(tables, use, place, chain, -1.0)
                on_links(tables, use, place, chain, 1.0)
        temperature *= cooling
        allowed = -temperature * np.log(1 - rng.random())
        one, other = _propose(tables, place, trial, rng)
        change = _exchange_hosts(tables, use, place, trial, one, other)
        accepted = False
        if change < allowed + relief[one] + (relief[other] if other != one else 0.0):
            change += _exchange_links(tables, use, place, trial, one, other)
            accepted = change < allowed
            if not accepted:
                _exchange_links(tables, use, trial, place, one, other)
        if not accepted:
            _exchange_hosts(tables, use, trial, place, one, other)
        source, target = (trial, place) if accepted else (place, trial)
        _copy(source, target, tables.first[one], tables.first[one + 1])
        _copy(source, target, tables.first[other], tables.first[other + 1])
        if accepted:
            cost += change
            if cost < lowest * (1 - 1e-6):
                lowest = cost
                _copy(place, best, 0, len(place))
