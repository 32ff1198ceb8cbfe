"""All of a scenario's traffic and workload files, as one stream of flows."""

import heapq
import random
from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter

from skyslice.network import Network
from skyslice.scenario.traffic import FlowList
from skyslice.workload.demand import read_demand, replay
from skyslice.workload.drawn import drawn_flows
from skyslice.workload.flow import Flow
from skyslice.workload.lists import read_flow_list


def flows(network: Network) -> Iterator[Flow]:
    """Every flow of the run, perhaps without end, in order of start. Bad input raises at once."""
    seed = network.scenario.seed
    parts = [
        _among_terminals(network, part, f"{seed} terminals {number}")
        for number, part in enumerate(drawn_flows(network))
    ]
    for number, settings in enumerate(network.scenario.workloads):
        if isinstance(settings, FlowList):
            parts.append(read_flow_list(network, number).flows())
        else:
            logged = replay(read_demand(network, number), network.scenario.slicing.window_s)
            parts.append(_among_terminals(network, logged, f"{seed} logged terminals {number}"))
    return heapq.merge(*parts, key=attrgetter("start_s"))


def _among_terminals(network: Network, part: Iterator[Flow], seed: str) -> Iterator[Flow]:
    """Give each flow a terminal at either end, drawn evenly."""
    terminals, draw = network.terminals.tolist(), random.Random(seed).randrange
    if max(terminals) == 1:
        return part
    return (
        replace(
            flow,
            source_terminal=draw(terminals[flow.source]),
            destination_terminal=draw(terminals[flow.destination]),
        )
        for flow in part
    )
