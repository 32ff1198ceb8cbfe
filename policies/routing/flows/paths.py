"""Each commodity's few paths, and the compiled steps that add to them and move flow among them.

An arc's price is `base + max(0, excess) * weight`, where `excess` is its flow above a threshold.
Moving flow until a commodity's paths cost the same descends a convex function of the arc flows.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from policies.routing.ports import Ports
from skyslice.arrays import Floats, Ints

#: Lengths are whole numbers, so that a path can be read back exactly. No path is as long as this.
UNREACHABLE = 2**30


def whole_lengths(lengths: Floats) -> Ints:
    """Positive integers in nearly the same proportions, that no path can overflow."""
    return (lengths * (UNREACHABLE / 2 / (lengths.sum() or 1))).astype(np.int32) + np.int32(1)


class PathSets(NamedTuple):
    #: For each commodity: its source, its destination's tree, its rate and its number of paths.
    source: Ints
    tree: Ints
    rate: Floats
    held: Ints
    #: (commodities, most paths): each path's flow, and where its arcs lie in `arcs`.
    flow: Floats
    start: Ints
    stop: Ints
    arcs: Ints
    #: One number: how much of `arcs` is taken.
    used: Ints


class Prices(NamedTuple):
    base: Floats
    weight: Floats
    excess: Floats


@njit(cache=True)
def add_shortest(ports: Ports, sets: PathSets, length: Ints, distance: Ints, first: int) -> int:
    """Give each commodity from `first` on its shortest path, unless it has one about as short.

    A commodity's first path takes all its flow, and is the only one if it has none.
    Returns the commodity at which `arcs` ran out.
    """
    out, head, down, arcs = ports.out, ports.head, ports.down, sets.arcs
    start, stop, flow = sets.start, sets.stop, sets.flow
    for each in range(first, len(sets.source)):
        node, tree, count = sets.source[each], sets.tree[each], sets.held[each]
        left = distance[node, tree]
        wanted = left < UNREACHABLE and count < (flow.shape[1] if sets.rate[each] > 0 else 1)
        for path in range(count):
            total = 0
            for at in range(start[each, path], stop[each, path]):
                total += length[arcs[at]]
            wanted &= total > 1.002 * left
        if not wanted:
            continue
        end = start[each, count] = sets.used[0]
        if end + len(out) > len(arcs):
            return each
        while left:
            arc = -1
            for port in range(out.shape[1]):
                way = out[node, port]
                if way >= 0 and distance[head[way], tree] + length[way] == left:
                    arc = way
                    break
            if arc < 0:
                arc = down[tree, node]
            arcs[end], node, left = arc, head[arc], left - length[arc]
            end += 1
        sets.used[0] = stop[each, count] = end
        flow[each, count] = 0.0 if count else sets.rate[each]
        sets.held[each] += 1
    return len(sets.source)


@njit(cache=True)
def arc_flows(sets: PathSets, size: int) -> Floats:
    total = np.zeros(size)
    for each in range(len(sets.held)):
        for path in range(sets.held[each]):
            for at in range(sets.start[each, path], sets.stop[each, path]):
                total[sets.arcs[at]] += sets.flow[each, path]
    return total


@njit(cache=True, error_model="numpy")
def _step(prices: Prices, differing: Ints, leaving: int, size: int, most: float) -> float:
    """The flow to move off the first `leaving` arcs and on to the rest: a guarded Newton search."""
    base, weight, excess = prices
    low, high, step, first_gain = 0.0, most, 0.0, 0.0
    for attempt in range(6):
        gain = slope = 0.0
        for at in range(size):
            arc, sign = differing[at], 1.0 if at < leaving else -1.0
            over = excess[arc] - sign * step
            active = weight[arc] * (over > 0)
            gain += sign * (base[arc] + active * over)
            slope += active
        if attempt == 0:
            first_gain = gain
        if first_gain <= 0 or abs(gain) < 0.05 * first_gain or (gain > 0 and step == most):
            return step
        low, high = (step, high) if gain > 0 else (low, step)
        step = min(most, step + gain / (slope + 1e-100))
        if step <= low or (step >= high and (gain < 0 or high < most)):
            step = (low + high) / 2
    return low


@njit(cache=True)
def equalise(sets: PathSets, prices: Prices, only_priced: bool) -> None:
    """Move each commodity's flow toward its cheapest path, and forget the paths left empty.

    With `only_priced`, a path that crosses no arc above its threshold keeps its flow.
    """
    base, weight, excess = prices
    start, stop, flow, arcs = sets.start, sets.stop, sets.flow, sets.arcs
    mark = np.zeros(len(base), np.int8)
    differing = np.empty(len(base) + 1, arcs.dtype)
    toll, cost = np.empty(flow.shape[1]), np.empty(flow.shape[1])
    for each in range(len(sets.held)):
        count, best = sets.held[each], 0
        if count < 2:
            continue
        for path in range(count):
            fixed = priced = 0.0
            for at in range(start[each, path], stop[each, path]):
                fixed += base[arcs[at]]
                priced += weight[arcs[at]] * max(0.0, excess[arcs[at]])
            toll[path], cost[path] = priced, fixed + priced
            if cost[path] < cost[best]:
                best = path
        for path in range(count):
            idle = flow[each, path] == 0 or (only_priced and toll[path] == 0)
            if idle or cost[path] <= 1.001 * cost[best]:
                continue
            size = 0
            for at in range(start[each, best], stop[each, best]):
                mark[arcs[at]] = 1
            for at in range(start[each, path], stop[each, path]):
                differing[size] = arcs[at]
                size += 1 - mark[arcs[at]]
                mark[arcs[at]] = 0
            leaving = size
            for at in range(start[each, best], stop[each, best]):
                differing[size] = arcs[at]
                size += mark[arcs[at]]
                mark[arcs[at]] = 0
            step = _step(prices, differing, leaving, size, flow[each, path])
            flow[each, path] -= step
            flow[each, best] += step
            for at in range(size):
                excess[differing[at]] += -step if at < leaving else step
        kept = 0
        for path in range(count):
            start[each, kept], stop[each, kept] = start[each, path], stop[each, path]
            flow[each, kept] = flow[each, path]
            kept += flow[each, path] > 0
        sets.held[each] = kept
