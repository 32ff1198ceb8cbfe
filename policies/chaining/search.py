"""Our placer: simulated annealing from the current placement, with migration in the cost.

A step moves a run of a chain's functions to one host, or exchanges the hosts of two runs. Moving
runs matters: functions that share a host save a leg, so moving one alone usually looks bad.
"""

from itertools import cycle, islice

import numpy as np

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


class Search:
    def __init__(self, seed: int = 0) -> None:
        self._seed = seed

    def place(self, problem: Problem) -> Decision:
        t, use = problem.tables, problem.empty_use()
        functions = len(t.demand)
        best = t.current.copy()
        if (best < 0).any():
            best = np.where(best >= 0, best, LeastLoaded().place(problem).place)
        state = np.random.SeedSequence(self._seed).generate_state(1, np.uint64)
        relief = np.empty(len(t.source))

        def cool(hot: float, cold: float, steps: int) -> None:
            _anneal(t, use, best, best.copy(), best.copy(), relief, state, hot, cold, steps)

        steps = min(max(STEPS_PER_PAIR * functions**2, MIN_STEPS), MAX_STEPS)
        descent = max(MIN_STEPS, steps // 8)
        cool(0.0, 0.0, descent)
        # An overload's penalty says nothing about the size of ordinary differences.
        typical = min(total_cost(t, use, best) / functions, 100 + t.rate_pps.mean())
        lightest = t.rate_pps.min() / t.rate_pps.mean()
        for heat in islice(cycle(HEATS), min(max(ALL_STEPS // steps, 1), MAX_ROUNDS)):
            cool(heat * typical, COLD * typical * lightest, steps)
        cool(0.0, 0.0, descent)
        return Decision(best)


@kernel
def _uniform(state: Ints) -> float:
    """A draw from [0, 1), by Knuth's 64-bit congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (state[0] >> np.uint64(11)) * 2.0**-53


@kernel
def _pick_run(t: Tables, place: Ints, chain: int, state: Ints) -> tuple[int, int]:
    """The whole chain, one function, or one function with those around it on its host."""
    first, last = t.first[chain], t.first[chain + 1]
    kind = _uniform(state)
    if kind < 0.15:
        return first, last
    start = first + int(_uniform(state) * (last - first))
    stop = start + 1
    while 0.45 < kind < 0.85 and stop < last and place[stop] == place[start]:
        stop += 1
    while kind > 0.6 and start > first and place[start - 1] == place[start]:
        start -= 1
    return start, stop


@kernel
def _propose(t: Tables, place: Ints, trial: Ints, state: Ints) -> tuple[int, int]:
    """Change `trial`, which equals `place`. Returns the two chains changed, which may be one."""
    chains = len(t.source)
    chain = int(_uniform(state) * chains)
    start, stop = _pick_run(t, place, chain, state)
    kind = _uniform(state)
    if kind < 0.03 and t.current[start] >= 0:
        for function in range(start, stop):
            if t.current[function] >= 0:
                trial[function] = t.current[function]
        return chain, chain
    if kind < 0.2:
        host = place[t.first[chain] + int(_uniform(state) * (t.first[chain + 1] - t.first[chain]))]
    else:
        reach = t.choices[chain] if kind > 0.85 else min(t.choices[chain], 12)
        host = t.ranked[chain, int(_uniform(state) ** 2 * reach)]
    if host == place[start] and host == place[stop - 1]:
        host = t.ranked[chain, int(_uniform(state) * t.choices[chain])]
    other = chain
    if _uniform(state) < 0.65:
        # Make room: a run that starts on the new host takes the old one.
        function = int(_uniform(state) * len(place))
        for _ in range(len(place)):
            if place[function] == host and not start <= function < stop:
                other = 0
                while t.first[other + 1] <= function:
                    other += 1
                low, high = _pick_run(t, place, other, state)
                if place[low] != host:
                    low, high = function, function + 1
                back = place[start]
                if _uniform(state) < 0.3 or np.isinf(t.delay_s[back, host]):
                    back = t.ranked[other, int(_uniform(state) ** 2 * min(t.choices[other], 6))]
                for moved in range(low, high):
                    trial[moved] = back
                break
            function = function + 1 if function + 1 < len(place) else 0
    for function in range(start, stop):
        trial[function] = host
    return chain, other


@kernel
def _exchange_hosts(t: Tables, use: Floats, old: Ints, new: Ints, one: int, other: int) -> float:
    change = on_hosts(t, use, old, one, -1.0) + on_hosts(t, use, new, one, 1.0)
    if other != one:
        change += on_hosts(t, use, old, other, -1.0) + on_hosts(t, use, new, other, 1.0)
    return change


@kernel
def _exchange_links(t: Tables, use: Floats, old: Ints, new: Ints, one: int, other: int) -> float:
    change = on_links(t, use, old, one, -1.0) + on_links(t, use, new, one, 1.0)
    if other != one:
        change += on_links(t, use, old, other, -1.0) + on_links(t, use, new, other, 1.0)
    return change


@kernel
def _copy(source: Ints, target: Ints, start: int, stop: int) -> None:
    for function in range(start, stop):
        target[function] = source[function]


@kernel
def _anneal(
    t: Tables,
    use: Floats,
    best: Ints,
    place: Ints,
    trial: Ints,
    relief: Floats,
    state: Ints,
    hot: float,
    cold: float,
    steps: int,
) -> None:
    """Cool from `hot` to `cold`, and leave the best placement seen in `best`.

    `relief` is what the links would gain if a chain left them. A step that loses more than that
    on the hosts is dropped before any path is walked.
    """
    cost = lowest = total_cost(t, use, place)
    temperature, cooling = hot, (cold / hot) ** (1 / steps) if hot > 0 else 0.0
    for step in range(steps):
        if step % (32 * len(relief)) == 0:
            # Summing afresh also sheds the rounding left by passing overloads.
            lowest = total_cost(t, use, best)
            cost = total_cost(t, use, place)
            for chain in range(len(relief)):
                relief[chain] = -on_links(t, use, place, chain, -1.0)
                on_links(t, use, place, chain, 1.0)
        temperature *= cooling
        allowed = -temperature * np.log(1 - _uniform(state))
        one, other = _propose(t, place, trial, state)
        change = _exchange_hosts(t, use, place, trial, one, other)
        accepted = False
        if change < allowed + relief[one] + (relief[other] if other != one else 0.0):
            change += _exchange_links(t, use, place, trial, one, other)
            accepted = change < allowed
            if not accepted:
                _exchange_links(t, use, trial, place, one, other)
        if not accepted:
            _exchange_hosts(t, use, trial, place, one, other)
        source, target = (trial, place) if accepted else (place, trial)
        _copy(source, target, t.first[one], t.first[one + 1])
        _copy(source, target, t.first[other], t.first[other + 1])
        if accepted:
            cost += change
            if cost < lowest * (1 - 1e-6):
                lowest = cost
                _copy(place, best, 0, len(place))
