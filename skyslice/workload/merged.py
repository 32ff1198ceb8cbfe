"""All of a scenario's traffic and workload files, as one stream of flows."""

import heapq
from collections.abc import Iterator
from operator import attrgetter

from skyslice.network import Network
from skyslice.scenario.traffic import FlowList
from skyslice.workload.demand import read_demand, replay
from skyslice.workload.drawn import drawn_flows
from skyslice.workload.flow import Flow
from skyslice.workload.lists import listed_flows


def flows(network: Network) -> Iterator[Flow]:
    """Every flow of the run, perhaps without end, in order of start. Bad input raises at once."""
    parts = drawn_flows(network)
    for number, settings in enumerate(network.scenario.workloads):
        if isinstance(settings, FlowList):
            parts.append(listed_flows(network, settings))
        else:
            parts.append(replay(read_demand(network, number), network.scenario.slicing.window_s))
    return heapq.merge(*parts, key=attrgetter("start_s"))
