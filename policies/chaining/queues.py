"""The model over time: an action's meaning, and what one slot does to the queues.

An action has a row of scores for each function and one for each chain, a score for each of the
chain's `SLOTS` nearest hosts; then a log claim for each stage. A function goes where its own score
and its chain's add up highest.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from policies.chaining.costs import Tables, kernel
from policies.chaining.problem import Problem
from policies.chaining.shares import split
from policies.chaining.weights import SLOTS, entries
from skyslice.arrays import Floats, Ints

#: Δ.
SLOT_S = 0.01
#: A claim is exp(CLAIM_SCALE · action), so that a unit of exploration moves a share by little.
CLAIM_SCALE = 0.15
#: With less spare rate than this share of its arrivals, a queue's delay follows its tangent.
MIN_SPARE = 0.02


class Queues(NamedTuple):
    """The state, and what the last slot did. Packets are counted as a fluid."""

    #: By stage: its chain, Q, the part of Q that the last slot could not serve, and μ.
    chain: Ints
    packets: Floats
    backlog: Floats
    service_pps: Floats
    #: By chain: packets that came in and went out in the last slot.
    arrived: Floats
    delivered: Floats
    #: φ without its leading 1: each chain's arrivals over their mean, less 1; each stage's backlog.
    observation: Floats


def empty_queues(problem: Problem) -> Queues:
    stages, chains = len(problem.stage_chain), len(problem.chains)
    sizes = (stages, stages, stages, chains, chains, chains + stages)
    return Queues(problem.stage_chain, *(np.zeros(size) for size in sizes))


def action_size(problem: Problem) -> int:
    return sum(map(entries, problem.chains))


@kernel
def decode(tables: Tables, action: Floats, place: Ints, claims: Floats) -> None:
    """Fill `place` and `claims` from an action."""
    for chain in range(len(tables.source)):
        shared = (len(place) + chain) * SLOTS
        for function in range(tables.first[chain], tables.first[chain + 1]):
            highest = -np.inf
            for slot in range(min(SLOTS, tables.choices[chain])):
                score = action[function * SLOTS + slot] + action[shared + slot]
                if score > highest:
                    highest, place[function] = score, tables.ranked[chain, slot]
    for stage in range(len(claims)):
        log_claim = CLAIM_SCALE * action[len(action) - len(claims) + stage]
        claims[stage] = np.exp(min(max(log_claim, -5.0), 5.0))


@njit(cache=True, error_model="numpy")
def advance(
    tables: Tables, q: Queues, place: Ints, claims: Floats, most: int, rng: np.random.Generator
) -> float:
    """One slot of Q′ = max(Q − μΔ, 0) + arrivals, where a stage receives what the last one served.

    Returns τ, the mean delay of this decision: propagation, each share's M/M/1 delay, and the time
    to clear the backlog. It stays finite in an overload, and grows with it.
    """
    shares = split(tables, place, claims, most)
    cost = 0.0
    for stage in range(len(q.chain)):
        q.service_pps[stage] = np.inf
    for row in range(len(shares.stage)):
        stage, served = shares.stage[row], shares.share[row] / shares.demand[row]
        q.service_pps[stage] = min(q.service_pps[stage], served * tables.rate_pps[q.chain[stage]])
        spare = served - 1
        cost += 1 / spare if spare > MIN_SPARE else (2 - spare / MIN_SPARE) / MIN_SPARE
    stage = 0
    for chain in range(len(tables.source)):
        rate_pps, at = tables.rate_pps[chain], tables.source[chain]
        for function in range(tables.first[chain], tables.first[chain + 1]):
            cost += rate_pps * tables.delay_s[at, place[function]]
            at = place[function]
        cost += rate_pps * tables.delay_s[at, tables.destination[chain]]
        passing = q.arrived[chain] = float(rng.poisson(rate_pps * SLOT_S))
        q.observation[chain] = min(passing / (rate_pps * SLOT_S) - 1, 1.0)
        while stage < len(q.chain) and q.chain[stage] == chain:
            left = q.backlog[stage] = max(q.packets[stage] - q.service_pps[stage] * SLOT_S, 0.0)
            q.packets[stage], passing = left + passing, q.packets[stage] - left
            q.observation[len(tables.source) + stage] = left / (left + rate_pps * SLOT_S)
            cost += rate_pps * left / q.service_pps[stage]
            stage += 1
        q.delivered[chain] = passing
    return cost / tables.rate_pps.sum()
