"""Finds the pairs of stations that a simulated run uses, so that no other is routed."""

from collections.abc import Iterable
from itertools import chain, takewhile

import numpy as np

from skyslice.control.scope import Scope
from skyslice.network import Network
from skyslice.slices import Pair
from skyslice.workload import flows


def scope_of(network: Network, probed: Iterable[Pair], end_s: float) -> Scope:
    """Each pair is routed both ways, for echoes and acknowledgements."""
    stations = len(network.stations)
    sending = (flow.pair for flow in takewhile(lambda flow: flow.start_s < end_s, flows(network)))
    possible = int(network.talks.sum())
    used: set[tuple[int, int]] = set()
    for _, source, destination in chain(probed, sending):
        used |= {(source, destination), (destination, source)}
        if len(used) == possible:
            break
    talks = np.zeros((stations, stations), bool)
    talks[tuple(np.array(list(used), int).reshape(-1, 2).T)] = True
    return Scope(talks, end_s)
