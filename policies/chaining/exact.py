"""The optimum of a small problem, by branch and bound.

Chains only ever slow one another, so the best cost of the later chains on an empty network bounds
what they add to any placement of the earlier ones. The last chain is therefore solved first, then
the last two, and so on (Russian doll search).
"""

import numpy as np

from policies.chaining.chain import Decision
from policies.chaining.costs import Tables, cross, kernel, run_on
from policies.chaining.problem import Problem
from skyslice.arrays import Floats, Ints
from skyslice.errors import InputError

MAX_BRANCHES = 5_000_000


class Exact:
    def __init__(self, branches: int = MAX_BRANCHES) -> None:
        self._branches = branches

    def place(self, problem: Problem) -> Decision:
        t = problem.tables
        best, place, tried = (np.zeros_like(t.current) for _ in range(3))
        costs, optima = np.zeros(len(best) + 1), np.zeros(len(t.source) + 1)
        left = self._branches
        for chain in reversed(range(len(t.source))):
            use, owner = problem.empty_use(), problem.function_chain
            left = _branch(t, use, owner, chain, optima, best, place, tried, costs, left)
            if not left:
                raise InputError(
                    f"{len(best)} functions on {len(problem.substrate.hosts)} hosts need more than "
                    f'{self._branches:,} branches; use the placer "search"'
                )
        return Decision(best)


@kernel
def _assign(t: Tables, use: Floats, place: Ints, chain: int, function: int, sign: float) -> float:
    """The change in cost from a function and its leg; for a chain's last, the leg out too."""
    host, end = place[function], t.destination[chain]
    before = place[function - 1] if function > t.first[chain] else t.source[chain]
    change = run_on(t, use, function, host, sign) + cross(t, use, chain, before, host, sign)
    way_s = t.delay_s[before, host]
    if function + 1 == t.first[chain + 1]:
        change += cross(t, use, chain, host, end, sign)
        way_s += t.delay_s[host, end]
    return change + sign * t.rate_pps[chain] * way_s


@kernel
def _branch(
    t: Tables,
    use: Floats,
    owner: Ints,
    start: int,
    optima: Floats,
    best: Ints,
    place: Ints,
    tried: Ints,
    costs: Floats,
    left: int,
) -> int:
    """Solve the chains from `start` on, into `best` and `optima`. Returns the branches left."""
    function = t.first[start]
    optima[start], costs[function], tried[function] = np.inf, 0.0, 0
    while left:
        chain = owner[function]
        if tried[function]:
            _assign(t, use, place, chain, function, -1.0)
        if tried[function] == t.choices[chain]:
            if function == t.first[start]:
                break
            function -= 1
            continue
        left -= 1
        place[function] = t.ranked[chain, tried[function]]
        tried[function] += 1
        cost = costs[function] + _assign(t, use, place, chain, function, 1.0)
        bound = cost + optima[chain + 1]
        if function + 1 < t.first[chain + 1]:
            bound += t.rate_pps[chain] * t.delay_s[place[function], t.destination[chain]]
        if bound >= optima[start]:
            continue
        if function + 1 == len(place):
            optima[start] = cost
            for each in range(len(place)):
                best[each] = place[each]
        else:
            function += 1
            costs[function], tried[function] = cost, 0
    return left
