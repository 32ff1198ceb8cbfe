"""Real goodput of 100 TCP flows between two distant pairs of cities, on 20 Mbit/s lasers.

Every router meets the same shell, date and flows.
"""

from typing import Any

import numpy as np

import skyslice
from benchmarks.live.runs import default_shell, query, ready_run, sleep_until
from benchmarks.options import Figures, Options

CITIES = [
    {"name": "London", "lat": 51.51, "lon": -0.13},
    {"name": "Sydney", "lat": -33.87, "lon": 151.21},
    {"name": "Tokyo", "lat": 35.69, "lon": 139.69},
    {"name": "São Paulo", "lat": -23.55, "lon": -46.64},
]
FLOWS, LASER_MBPS = 100, 20
ROUTERS = ("min-delay", "ecmp", "balanced", "fl-a2c")


def draw_scenario(options: Options) -> dict[str, Any]:
    """Only the lasers limit its flows."""
    rng, flow_list = np.random.default_rng(options.seed), options.out / "flows.csv"
    lines = [
        f"{rng.uniform(0, 2):.3f},{CITIES[pair]['name']},{CITIES[pair + 1]['name']},1000000000,tcp"
        for pair in (0, 2) * (FLOWS // 2)
    ]
    flow_list.write_text("\n".join(["start,source,destination,bytes,protocol", *lines]), "utf-8")
    return default_shell(
        rng,
        ground={"stations": CITIES},
        links={
            "isl": {"rate_mbps": LASER_MBPS, "queue_packets": 200},
            "ground": {"rate_mbps": 1000},
        },
        radio={"preset": "vsat"},
        probes={"path_interval_ms": 0, "slice_interval_ms": 0},
        slicing={"allocator": "static", "resource_blocks": 2000},
        workloads=[{"kind": "flows", "file": flow_list}],
    )


def run(options: Options) -> Figures:
    settle_s, seconds = (4, 3) if options.quick else (10, 20)
    scenario = draw_scenario(options)
    goodput_mbps, fallbacks = {}, 0.0
    for router in ROUTERS:
        with ready_run(
            scenario | {"slices": [{"name": "s", "routing": router}]}, options.out
        ) as live:
            start_s = np.ceil(live.now()) + settle_s + 0.5
            sleep_until(live, start_s + seconds)
            received = "SELECT total(bytes) FROM deliveries WHERE t_s BETWEEN ? AND ?"
            ((total,),) = query(live.folder, received, start_s, start_s + seconds)
        goodput_mbps[router] = 8e-6 * total / seconds
        fallbacks += skyslice.open_run(live.folder).summary["shortest_path_fallbacks"]
    return {
        "live_goodput_vs_min_delay": goodput_mbps["balanced"] / goodput_mbps["min-delay"],
        "live_goodput_vs_ecmp": goodput_mbps["balanced"] / goodput_mbps["ecmp"],
        "fl_a2c_live_goodput_vs_balanced": goodput_mbps["fl-a2c"] / goodput_mbps["balanced"],
        "fl_a2c_live_goodput_vs_ecmp": goodput_mbps["fl-a2c"] / goodput_mbps["ecmp"],
        "fl_a2c_live_goodput_vs_min_delay": goodput_mbps["fl-a2c"] / goodput_mbps["min-delay"],
        **{f"{name.replace('-', '_')}_goodput_mbps": mbps for name, mbps in goodput_mbps.items()},
        "shortest_path_fallbacks": fallbacks,
    }
