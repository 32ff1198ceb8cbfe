"""Real goodput to indoor users under each surface policy, on the same channels.

The cell has two blocks, and is sent more than they can carry.
"""

import numpy as np

from benchmarks.live.runs import default_shell, query, random_sites, ready_run, sleep_until
from benchmarks.options import Figures, Options

POLICIES = ("off", "random", "ppo", "optimiser")


def run(options: Options) -> Figures:
    rng = np.random.default_rng(options.seed)
    seconds = 3 if options.quick else 10
    flood = {"kind": "many-to-one", "sources": ["a"], "destinations": ["b"], "rate_mbps": 5}
    # The satellite link is made strong, so that the cell is what limits a block.
    strong = {"eirp_dbw_per_block": 60}
    scenario = default_shell(
        rng,
        ground={"stations": random_sites(rng, "ab")},
        radio={"uplink": strong, "downlink": strong},
        slicing={"allocator": "static", "resource_blocks": 2},
        slices=[{"name": "s", "guaranteed_mbps": 0, "traffic": [flood]}],
        probes={"path_interval_ms": 0, "slice_interval_ms": 0},
    )
    figures = {}
    for policy in POLICIES:
        cells = [{"station": "b", "policy": policy, "indoors": 2, "outdoors": 0}]
        with ready_run(scenario | {"cells": cells}, options.out) as live:
            sleep_until(live, 1.5 + seconds)
        received = "SELECT total(bytes) FROM deliveries WHERE t_s BETWEEN 1.5 AND ?"
        ((total,),) = query(live.folder, received, 1.5 + seconds)
        figures[f"{policy}_goodput_mbps"] = 8e-6 * total / seconds
    return figures
