"""Lists the paths that the desired state gives each slice's packets."""

from collections.abc import Iterator, Sequence
from itertools import product, starmap
from typing import Any, NamedTuple

import numpy as np

from skyslice.contacts.contact import peers_of
from skyslice.control.desired import BUCKETS, DesiredState
from skyslice.control.forwarding import Forwarding, PacketPath
from skyslice.geometry.nodes import StationIndex
from skyslice.network import Network
from skyslice.slices import Pair, SliceIndex


class _Share(NamedTuple):
    layer: str
    buckets: int
    path: PacketPath


def list_paths(
    network: Network,
    desired: DesiredState,
    now: float,
    slices: Sequence[SliceIndex],
    sources: Sequence[StationIndex],
    destinations: Sequence[StationIndex],
) -> list[dict[str, Any]]:
    """One entry for each path. A pair that is cut off has none."""
    forwarding, positions = Forwarding(network), network.sky.positions(max(0.0, now))
    forwarding.install(desired, peers_of(network.plan.with_carrier(max(0.0, now))), now)
    found = []
    for pair in starmap(Pair, product(slices, sources, destinations)):
        names = dict(zip(Pair._fields, network.pair_names(pair), strict=True))
        for share in _shares(network, forwarding, pair):
            if share.path.arrives:
                nodes = np.array(share.path.nodes)
                figures = {
                    "layer": share.layer,
                    "weight": share.buckets / BUCKETS,
                    "delay_ms": 1e3
                    * network.sky.propagation_s(positions, nodes[:-1], nodes[1:]).sum(),
                    "nodes": [network.names[node] for node in nodes],
                }
                found.append(names | figures)
    return found


def _shares(network: Network, forwarding: Forwarding, pair: Pair) -> Iterator[_Share]:
    left, layer = BUCKETS, "chain" if network.is_chained(pair) else "overlay"
    for route, entry in forwarding.own_ingress(pair):
        left -= len(entry.buckets)
        yield _Share(layer, len(entry.buckets), forwarding.follow(route, entry))
    if left and (base := forwarding.base_ingress(pair)):
        yield _Share("base", left, forwarding.follow(*base))
