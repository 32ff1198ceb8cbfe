"""Estimates the load that a scenario's flows put on the machine in a live run."""

import math
import os
from dataclasses import dataclass
from functools import cache
from itertools import islice, takewhile

import numpy as np

from skyslice.links.budget import longest_range_km, rate_per_block_bps
from skyslice.network import Network
from skyslice.paths import shortest_trees
from skyslice.workload.merged import flows

#: Times that a core can put a packet through Open vSwitch in a second, with delays still true.
#: Two cores carried 25 Mbit/s of 1,200-byte packets over nine switches.
SWITCHED_PER_CORE = 25e6 / (8 * 1200) * 9 / 2
#: The link loop and the senders have one thread each, so more cores than this are not counted on.
MOST_CORES = 4
#: On the fast path a packet costs a hop for each switch, and this many more to leave and reach its
#: hosts. The loop makes so many a second, if the senders have another core.
END_HOPS, OFFLOADED_HOPS_PER_S = 8, 1.5e6
#: The estimate looks no further ahead than either of these.
MOST_FLOWS, MOST_S = 50_000, 3600
#: A full segment, and half of the acknowledgement that every second one earns.
_TCP_PACKET_BYTES = 1514 / 1.5


@dataclass(frozen=True)
class Load:
    """The busiest second. A `share` of 1 is all that this machine carries faithfully."""

    t_s: float
    offered_mbps: float
    share: float


def peak_load(network: Network, until_s: float = MOST_S) -> Load:
    """TCP is taken to fill its slice. UDP beyond that is dropped, and costs only one switch."""
    until_s = min(until_s, MOST_S)
    coming = list(islice(takewhile(lambda f: f.start_s < until_s, flows(network)), MOST_FLOWS))
    if not coming:
        return Load(0, 0, 0)
    most_bps = _most_bps(network)
    graph, is_fast = network.graph(0), network.scenario.emulation.fast_path
    end_hops = END_HOPS if is_fast else 0

    @cache
    def paths_to(destination: int) -> list[int]:
        trees = shortest_trees(graph, network.station_nodes[[destination]], once=True)
        return [len(trees.path(0, node)) or 1 for node in network.station_nodes.tolist()]

    seconds = math.ceil(until_s)
    # By slice and source, in each second: UDP bits, TCP bits, UDP packets, switchings.
    senders: dict[tuple[int, int], np.ndarray] = {}
    for flow in coming:
        # What a PoP sends is limited by each of its stations' downlinks.
        limited_at = flow.source if flow.source < len(network.cells) else -1 - flow.destination
        udp, key = flow.protocol == "udp", (flow.slice, limited_at)
        rate_bps = flow.rate_bps if udp else min(flow.rate_bps, most_bps[flow.slice])
        length_s = min(min(flow.stop_s, until_s) - flow.start_s, 8 * flow.size_bytes / rate_bps)
        packets = rate_bps / 8 / (flow.packet_bytes if udp else _TCP_PACKET_BYTES)
        switched = packets * (end_hops + paths_to(flow.destination)[flow.source])
        rates = np.array([rate_bps * udp, rate_bps * (not udp), packets * udp, switched])
        if key not in senders:
            senders[key] = np.zeros((seconds + 2, 4))
        for t_s, sign in ((flow.start_s, 1), (flow.start_s + length_s, -1)):
            second, part = divmod(t_s, 1)
            senders[key][int(second)] += sign * (1 - part) * rates
            senders[key][int(second) + 1] += sign * part * rates
    offered_bps, cost = np.zeros(seconds), np.zeros(seconds)
    for (index, _), changes in senders.items():
        udp_bps, tcp_bps, packets, switched = changes.cumsum(axis=0)[:seconds].T
        passed = most_bps[index] / np.maximum(udp_bps + tcp_bps, most_bps[index])
        offered_bps += udp_bps + tcp_bps * passed
        cost += switched * passed + packets * (1 - passed) * (end_hops + 1)
    second, cores = int(cost.argmax()), len(os.sched_getaffinity(0))
    most = (
        OFFLOADED_HOPS_PER_S * min(cores, 2) / 2
        if is_fast
        else SWITCHED_PER_CORE * min(cores, MOST_CORES)
    )
    share = cost[second] / most
    return Load(second, float(offered_bps[second] / 1e6), float(share))


def _most_bps(network: Network) -> list[float]:
    """What a station can send in each slice: by its maximum, its pool and its ground link."""
    scenario = network.scenario
    uplink_bps, downlink_bps = rate_per_block_bps(
        scenario.radio, np.array(longest_range_km(network))
    )
    block_bps = max(uplink_bps, downlink_bps) if network.pop_of else uplink_bps
    rates = [scenario.links.ground.rate_mbps, *(c.rate_mbps or 0 for c in scenario.links.changes)]
    most_bps = min(float(block_bps) * network.pool_blocks.max(), 1e6 * max(rates))
    return [min(most_bps, 1e6 * (each.max_mbps or math.inf)) for each in scenario.slices]
