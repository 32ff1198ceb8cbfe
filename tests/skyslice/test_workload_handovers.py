"""The handover choices that docs/workloads.md promises."""

import numpy as np

from skyslice.links.budget import serving_satellites
from skyslice.network import Network
from skyslice.scenario import load_scenario


def test_nearest_shortens_the_ground_link():
    ranges_km = {}
    for choice in ("nearest", "longest"):
        keys = [f'handover={{choice="{choice}", interval_s=15}}', "ground.antennas=2"]
        network = Network(load_scenario("default", keys))
        ranges_km[choice] = np.mean(
            [serving_satellites(network, t, np.nan).range_km for t in range(2, 600, 7)]
        )
    assert ranges_km["nearest"] < 0.95 * ranges_km["longest"]
