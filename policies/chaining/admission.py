"""How much measured load beyond the plan to provide for. The plan itself is never cut."""

import numpy as np

from policies.chaining.chain import Decision
from policies.chaining.problem import Problem
from skyslice.arrays import Floats

#: Load beyond the plan may take a resource up to this utilisation.
MAX_UTILISATION = 0.9
#: And all the CPUs together up to this one, below which functions of any sizes can be packed.
MAX_TOTAL_UTILISATION = 0.5


def admit(planned: Problem, measured_bps: Floats) -> Problem:
    """The problem at the measured loads, cut to what the CPUs and the direct paths can take."""
    tables, cpu_hz = planned.tables, planned.substrate.cpu_hz
    largest_hz = np.maximum.reduceat(tables.demand, tables.first[:-1])
    growth = np.minimum(
        np.fmax(measured_bps, 0) / tables.rate_bps, MAX_UTILISATION * cpu_hz.max() / largest_hz
    )
    excess = np.maximum(growth - 1, 0)
    if not excess.any():
        return planned
    direct = Decision(tables.ranked[planned.function_chain, 0])
    excess = _cut(planned, excess, direct, first_resource=len(cpu_hz))
    spare_hz = max(0.0, MAX_TOTAL_UTILISATION * cpu_hz.sum() - tables.demand.sum())
    if (excess_hz := excess[planned.function_chain] @ tables.demand) > spare_hz:
        excess *= spare_hz / excess_hz
    return planned.at_rates(tables.rate_pps * (1 + excess))


def trim(planned: Problem, admitted: Problem, decision: Decision) -> Problem:
    """The admitted problem, cut further to what one placement can take."""
    rate_pps = planned.tables.rate_pps
    excess = _cut(planned, admitted.tables.rate_pps / rate_pps - 1, decision, first_resource=0)
    return planned.at_rates(rate_pps * (1 + excess))


def _cut(planned: Problem, excess: Floats, decision: Decision, first_resource: int) -> Floats:
    """Cut each chain's excess, a multiple of its plan, as far as its tightest resource needs."""
    capacity = planned.tables.capacity
    stage, resource, demand, _ = planned.shares(decision)
    chain = planned.stage_chain[stage]
    spare = np.maximum(MAX_UTILISATION * capacity - np.bincount(resource, demand, len(capacity)), 0)
    wanted = np.bincount(resource, demand * excess[chain], len(capacity))
    granted = np.divide(spare, wanted, out=np.ones_like(spare), where=wanted > spare)
    granted[:first_resource] = 1
    part = np.ones_like(excess)
    np.minimum.at(part, chain, granted[resource])
    return excess * part
