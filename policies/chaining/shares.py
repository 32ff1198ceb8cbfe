"""Splits CPUs, links and fronthaul among the stages that use them.

A chain of n functions has 2n + 2 stages: its fronthaul, then leg, function, leg, ..., leg. A
stage takes its demand from each resource that it uses, and a part of the slack in proportion to
its claim. Claims of √demand give the least mean delay.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from policies.chaining.costs import Tables
from skyslice.arrays import Floats, Ints


class Shares(NamedTuple):
    """A row for each use of a resource by a stage. Amounts are cycles or bits a second."""

    stage: Ints
    resource: Ints
    demand: Floats
    share: Floats


@njit(cache=True, error_model="numpy")
def split(t: Tables, place: Ints, claims: Floats, most: int) -> Shares:
    """Share out every resource. `most` bounds the rows. An overload cuts all its users alike."""
    stages, resources, demands = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most)
    rows = stage = 0
    for chain in range(len(t.source)):
        at, last, rate_bps = t.source[chain], t.first[chain + 1], t.rate_bps[chain]
        for function in range(t.first[chain], last + 1):
            end = place[function] if function < last else t.destination[chain]
            link = t.toward[end, t.node[at]]
            if function == t.first[chain]:
                stages[rows], resources[rows], demands[rows] = stage, t.carrier[link], rate_bps
                rows, stage, link = rows + 1, stage + 1, t.toward[end, t.head[link]]
            while link >= 0:
                stages[rows], resources[rows], demands[rows] = stage, t.carrier[link], rate_bps
                rows, link = rows + 1, t.toward[end, t.head[link]]
            stage += 1
            if function < last:
                stages[rows], resources[rows], demands[rows] = stage, end, t.demand[function]
                rows, stage, at = rows + 1, stage + 1, end

    load, claimed, shares = np.empty(len(t.capacity)), np.empty(len(t.capacity)), np.empty(rows)
    for row in range(rows):
        load[resources[row]] = claimed[resources[row]] = 0.0
    for row in range(rows):
        load[resources[row]] += demands[row]
        claimed[resources[row]] += claims[stages[row]]
    for row in range(rows):
        resource = resources[row]
        slack = t.capacity[resource] - load[resource]
        if slack > 0:
            shares[row] = demands[row] + slack * claims[stages[row]] / claimed[resource]
        else:
            shares[row] = demands[row] * t.capacity[resource] / load[resource]
    return Shares(stages[:rows], resources[:rows], demands[:rows], shares)
