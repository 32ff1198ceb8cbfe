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
def split(tables: Tables, place: Ints, claims: Floats, most: int) -> Shares:
    """Share out every resource. `most` bounds the rows. An overload cuts all its users alike."""
    stages, resources, demands = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most)
    rows = stage = 0
    for chain in range(len(tables.source)):
        at, last, rate_bps = tables.source[chain], tables.first[chain + 1], tables.rate_bps[chain]
        for function in range(tables.first[chain], last + 1):
            end = place[function] if function < last else tables.destination[chain]
            link = tables.toward[end, tables.node[at]]
            if function == tables.first[chain]:
                stages[rows], resources[rows], demands[rows] = stage, tables.carrier[link], rate_bps
                rows, stage, link = rows + 1, stage + 1, tables.toward[end, tables.head[link]]
            while link >= 0:
                stages[rows], resources[rows], demands[rows] = stage, tables.carrier[link], rate_bps
                rows, link = rows + 1, tables.toward[end, tables.head[link]]
            stage += 1
            if function < last:
                stages[rows], resources[rows], demands[rows] = stage, end, tables.demand[function]
                rows, stage, at = rows + 1, stage + 1, end

    load, claimed, shares = (
        np.empty(len(tables.capacity)),
        np.empty(len(tables.capacity)),
        np.empty(rows),
    )
    for row in range(rows):
        load[resources[row]] = claimed[resources[row]] = 0.0
    for row in range(rows):
        load[resources[row]] += demands[row]
        claimed[resources[row]] += claims[stages[row]]
    for row in range(rows):
        resource = resources[row]
        slack = tables.capacity[resource] - load[resource]
        if slack > 0:
            shares[row] = demands[row] + slack * claims[stages[row]] / claimed[resource]
        else:
            shares[row] = demands[row] * tables.capacity[resource] / load[resource]
    return Shares(stages[:rows], resources[:rows], demands[:rows], shares)
