"""The model's cost, kept up to date as chains come and go.

A cost is Σ λ·delay, so that dividing by Σλ gives the mean delay. A resource of capacity C whose
users bring demands dᵢ = λᵢwᵢ costs (Σ√dᵢ)²/(C − Σdᵢ) when it is split in the best way. `use`
holds Σd and Σ√d for each resource.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from skyslice.arrays import Floats, Ints

#: Below this share of slack a resource's cost grows linearly, so that overloads can be compared.
MIN_SLACK = 1e-4
OVERLOAD_COST = 1e10

#: Compiles a function that allocates nothing. Counting references to the arrays of `Tables` at
#: every call would take longer than the work itself.
kernel = njit(cache=True, error_model="numpy", _nrt=False)


class Tables(NamedTuple):
    """A problem as arrays.

    Terminals are the hosts, then the chains' ends. Resources are the hosts' CPUs, then both
    directions of every link.
    """

    #: By resource: cycles or bits a second; for a link, the node it leads to and the resource
    #: that carries it, which is itself unless both directions share one.
    capacity: Floats
    head: Ints
    carrier: Ints
    #: By terminal: its node, its delay to each terminal, and each node's next link towards it.
    node: Ints
    delay_s: Floats
    toward: Ints
    #: By chain. Chain c has functions first[c] to first[c + 1], and its ends are terminals.
    first: Ints
    source: Ints
    destination: Ints
    rate_pps: Floats
    rate_bps: Floats
    #: By chain: hosts by rising detour, and how many of them it can reach.
    ranked: Ints
    choices: Ints
    #: By function: cycles a second, the host that runs it now or -1, and the cost of moving it.
    demand: Floats
    current: Ints
    charge: Floats


@kernel
def resource_cost(load: float, roots: float, capacity: float) -> float:
    slack, least = capacity - load, MIN_SLACK * capacity
    if slack >= least:
        return roots * roots / slack
    return roots * roots / least + OVERLOAD_COST * (least - slack) / capacity


@kernel
def occupy(capacity: Floats, use: Floats, resource: int, demand: float, sign: float) -> float:
    """Add a demand to a resource, or with sign -1 remove it. Returns the change in cost."""
    before = resource_cost(use[resource, 0], use[resource, 1], capacity[resource])
    use[resource, 0] += sign * demand
    use[resource, 1] += sign * np.sqrt(demand)
    return resource_cost(use[resource, 0], use[resource, 1], capacity[resource]) - before


@kernel
def run_on(tables: Tables, use: Floats, function: int, host: int, sign: float) -> float:
    """The change in cost from a function's CPU and its migration."""
    moved = tables.charge[function] if host != tables.current[function] else 0.0
    return occupy(tables.capacity, use, host, tables.demand[function], sign) + sign * moved


@kernel
def cross(tables: Tables, use: Floats, chain: int, start: int, end: int, sign: float) -> float:
    """The change in cost from queueing on the links between two terminals."""
    change = 0.0
    link = tables.toward[end, tables.node[start]]
    while link >= 0:
        change += occupy(tables.capacity, use, tables.carrier[link], tables.rate_bps[chain], sign)
        link = tables.toward[end, tables.head[link]]
    return change


@kernel
def on_hosts(tables: Tables, use: Floats, place: Ints, chain: int, sign: float) -> float:
    """The change in cost from a chain's CPUs, migration and propagation: the quick part."""
    change, way_s, at = 0.0, 0.0, tables.source[chain]
    for function in range(tables.first[chain], tables.first[chain + 1]):
        change += run_on(tables, use, function, place[function], sign)
        way_s += tables.delay_s[at, place[function]]
        at = place[function]
    return change + sign * tables.rate_pps[chain] * (
        way_s + tables.delay_s[at, tables.destination[chain]]
    )


@kernel
def on_links(tables: Tables, use: Floats, place: Ints, chain: int, sign: float) -> float:
    """The change in cost from queueing on all of a chain's links: the slow part."""
    change, at = 0.0, tables.source[chain]
    for function in range(tables.first[chain], tables.first[chain + 1]):
        change += cross(tables, use, chain, at, place[function], sign)
        at = place[function]
    return change + cross(tables, use, chain, at, tables.destination[chain], sign)


@kernel
def total_cost(tables: Tables, use: Floats, place: Ints) -> float:
    """The cost of a whole placement, migration included. Fills `use` afresh."""
    for resource in range(len(use)):
        use[resource, 0] = use[resource, 1] = 0.0
    cost = 0.0
    for chain in range(len(tables.source)):
        cost += on_hosts(tables, use, place, chain, 1.0) + on_links(tables, use, place, chain, 1.0)
    return cost
