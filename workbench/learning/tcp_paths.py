"""A scenario's paths as links of the congestion simulator, for QLCC to train on."""

from itertools import pairwise

import numpy as np

from emulation.access import NO_ACCESS, access_delay_s
from emulation.conditions import LinkConditions
from policies.congestion.links import BIN_S
from policies.congestion.simulator import FRAME_BITS, Link
from skyslice.arrays import Floats, Ints
from skyslice.errors import InputError
from skyslice.links.budget import longest_range_km, rate_per_block_bps
from skyslice.network import Network
from skyslice.paths import shortest_trees
from skyslice.scenario.schema import Slice
from skyslice.traces import Trace

#: So many pairs of stations, each over the run's first so many seconds.
MOST_PAIRS, SPAN_S = 12, 60
#: The simulator's cost grows with the rate, and a flow behaves no differently above this.
MOST_BPS = 500e6


def tcp_paths(network: Network) -> tuple[Link, ...]:
    """For each slice, the least-delay paths of some pairs of stations, as the satellites move.

    The bottleneck is the path's slowest link, the pool of blocks or the slice's `max_mbps`.
    """
    rng, conditions = np.random.default_rng(network.scenario.seed), LinkConditions(network)
    pairs = network.station_nodes[rng.permutation(np.argwhere(network.talks))[:MOST_PAIRS]]
    seconds: list[list[Floats]] = [[] for _ in pairs]
    for second in range(SPAN_S):
        graph = network.graph(second)
        trees = shortest_trees(graph, pairs[:, 1])
        for tree, source in enumerate(pairs[:, 0].tolist()):
            if path := trees.path(tree, source):
                arcs = np.array(list(pairwise(path)))
                light_s = np.array([graph.path_delay_s(hop) for hop in pairwise(path)])
                seconds[tree].append(_one_second(conditions, arcs, light_s, second))
    if not any(seconds):
        raise InputError(f"no two stations can reach each other in the first {SPAN_S} s")
    paths = [np.concatenate(each, axis=1) for each in seconds if each]
    return tuple(_link(network, each, *path) for each in network.scenario.slices for path in paths)


def _one_second(conditions: LinkConditions, arcs: Ints, light_s: Floats, second: int) -> Floats:
    """Rows of the rate, the one-way delay, the loss and the queue, with a column for each bin."""
    times_s, now = second + np.arange(0, 1, BIN_S), conditions.at(arcs, second)
    rate_bps, delay_s = (np.tile(each, (len(times_s), 1)) for each in (now.rate_bps, light_s))
    for arc, file in now.traces.items():
        trace = conditions.traces[file]
        bins = (times_s / trace.bin_s).astype(int)
        rate_bps[:, arc] = trace.rate_bps.take(bins, mode="wrap")
        if trace.delay_s is not None:
            delay_s[:, arc] = trace.delay_s.take(bins, mode="wrap")
    total_s = (delay_s + now.fixed_s + now.jitter_s / 2).sum(axis=1)
    for key in now.access[now.access != NO_ACCESS].tolist():
        total_s += [access_delay_s(conditions.access, key, t_s) for t_s in times_s.tolist()]
    loss, queue = 1 - np.prod(1 - now.loss), now.queue_packets[rate_bps.mean(axis=0).argmin()]
    return np.array(np.broadcast_arrays(rate_bps.min(axis=1), total_s, loss, queue))


def _link(
    network: Network,
    settings: Slice,
    rate_bps: Floats,
    delay_s: Floats,
    loss: Floats,
    queue: Floats,
) -> Link:
    scenario, cycle = network.scenario, network.handover_cycle
    block_bps = rate_per_block_bps(scenario.radio, np.array(longest_range_km(network))).max()
    radio_bps = min(
        block_bps * scenario.slicing.resource_blocks, 1e6 * (settings.max_mbps or np.inf)
    )
    packets = float(np.median(queue))
    if radio_bps < np.median(rate_bps):
        packets = radio_bps * scenario.radio.buffer_ms / 1e3 / FRAME_BITS
    rate_bps = np.minimum(rate_bps, min(radio_bps, MOST_BPS))
    is_told = scenario.handover.hints and scenario.access.reconfigure_every_s
    return Link(
        rate_bps=float(rate_bps.mean()),
        queue_packets=max(1, int(packets)),
        loss=float(np.median(loss)),
        trace=Trace(BIN_S, rate_bps, delay_s),
        handovers_s=(cycle.first_s, cycle.every_s) if cycle and is_told else (0, 0),
    )
