"""The networks that routers are trained and measured on."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from skyslice.arrays import Floats, Ints
from skyslice.network import Network
from skyslice.routes import Demands
from skyslice.scenario import parse_scenario

#: The paper's Table 1. It gives no phasing, and at 0 satellites collide.
PAPER_SHELL = {
    "inclination_deg": 53,
    "satellites": 100,
    "planes": 10,
    "phasing": 1,
    "altitude_km": 550,
}
PAPER_RATE_MBPS = 100


def shell_network(
    walker: Mapping[str, Any], sites: Sequence[Sequence[float]] = ((0, 0),)
) -> Network:
    """A Walker shell with the paper's links. Sites are (lat, lon), and see down to the horizon."""
    stations = [{"name": f"site-{i}", "lat": a, "lon": b} for i, (a, b) in enumerate(sites)]
    table = {
        "constellation": {"walker": dict(walker)},
        "ground": {"stations": stations, "antennas": "unlimited", "min_elevation_deg": 0},
        "links": {"isl": {"rate_mbps": PAPER_RATE_MBPS}, "ground": {"rate_mbps": 100_000}},
    }
    return Network(parse_scenario(table))


def gravity(nodes: Ints, outgoing: Floats, incoming: Floats) -> Demands:
    """Every ordered pair, at a rate proportional to its two ends' weights; 1 bit/s in all."""
    a, b = np.nonzero(~np.eye(len(nodes), dtype=bool))
    rate = outgoing[a] * incoming[b]
    return Demands(nodes[a], nodes[b], rate / rate.sum())


def scaled(demands: Demands, factor: float) -> Demands:
    return Demands(demands.sources, demands.destinations, demands.rate_bps * factor)
