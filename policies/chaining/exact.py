"""The optimum of a small problem, by branch and bound.

Chains only ever slow one another, so the best cost of the later chains on an empty network bounds
what they add to any placement of the earlier ones. The last chain is therefore solved first, then
the last two, and so on (Russian doll search).
"""

from typing import NamedTuple

import numpy as np

from policies.chaining.chain import Decision
from policies.chaining.costs import Tables, cross, kernel, run_on
from policies.chaining.problem import Problem
from skyslice.arrays import Floats, Ints
from skyslice.errors import InputError

MAX_BRANCHES = 5_000_000


class _SearchState(NamedTuple):
    #: For each function: its chain, its host in the best placement and in this branch, how many
    #: hosts have been tried for it, and the cost of the functions before it.
    owner: Ints
    best: Ints
    place: Ints
    tried: Ints
    costs: Floats
    #: For each chain, the least cost of it and the later ones on an empty network.
    optima: Floats


class Exact:
    def __init__(self, branches: int = MAX_BRANCHES) -> None:
        self._branches = branches

    def place(self, problem: Problem) -> Decision:
        tables = problem.tables
        best, place, tried = (np.zeros_like(tables.current) for _ in range(3))
        search = _SearchState(
            owner=problem.function_chain,
            best=best,
            place=place,
            tried=tried,
            costs=np.zeros(len(best) + 1),
            optima=np.zeros(len(tables.source) + 1),
        )
        left = self._branches
        for chain in reversed(range(len(tables.source))):
            left = _branch(tables, problem.empty_use(), search, chain, left)
            if not left:
                raise InputError(
                    f"{len(best)} functions on {len(problem.substrate.hosts)} hosts need more than "
                    f'{self._branches:,} branches; use the placer "search"'
                )
        return Decision(best)


@kernel
def _assign(
    tables: Tables, use: Floats, place: Ints, chain: int, function: int, sign: float
) -> float:
    """The change in cost from a function and its leg; for a chain's last, the leg out too."""
    host, end = place[function], tables.destination[chain]
    before = place[function - 1] if function > tables.first[chain] else tables.source[chain]
    change = run_on(tables, use, function, host, sign) + cross(
        tables, use, chain, before, host, sign
    )
    way_s = tables.delay_s[before, host]
    if function + 1 == tables.first[chain + 1]:
        change += cross(tables, use, chain, host, end, sign)
        way_s += tables.delay_s[host, end]
    return change + sign * tables.rate_pps[chain] * way_s


@kernel
def _branch(tables: Tables, use: Floats, search: _SearchState, start: int, left: int) -> int:
    """Solve the chains from `start` on, into `best` and `optima`. Returns the branches left."""
    owner, best, place, tried, costs, optima = search
    function = tables.first[start]
    optima[start], costs[function], tried[function] = np.inf, 0.0, 0
    while left:
        chain = owner[function]
        if tried[function]:
            _assign(tables, use, place, chain, function, -1.0)
        if tried[function] == tables.choices[chain]:
            if function == tables.first[start]:
                break
            function -= 1
            continue
        left -= 1
        place[function] = tables.ranked[chain, tried[function]]
        tried[function] += 1
        cost = costs[function] + _assign(tables, use, place, chain, function, 1.0)
        bound = cost + optima[chain + 1]
        if function + 1 < tables.first[chain + 1]:
            bound += (
                tables.rate_pps[chain] * tables.delay_s[place[function], tables.destination[chain]]
            )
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
