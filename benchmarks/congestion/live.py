"""QLCC, BBR and CUBIC across handovers in the live constellation, and QLCC without its hints.

Each has a ground link of 5 Mbit/s to itself, in a run of its own with the same orbits.
"""

from typing import Any

import numpy as np

from benchmarks.live.runs import (
    default_shell,
    draw_until,
    query,
    random_sites,
    ready_run,
    sleep_until,
)
from benchmarks.options import Figures, Options
from skyslice.network import Network

RATE_MBPS = 5
#: A full frame carries 1,448 bytes of a stream, with a label.
_PAYLOAD_SHARE = 1448 / 1518


def run(options: Options) -> Figures:
    rng = np.random.default_rng(options.seed)
    settle_s, seconds, handovers = (1, 3, 1) if options.quick else (3, 30, 4)
    handover = {"choice": "nearest", "interval_s": 3 if options.quick else 5}

    def draw() -> dict[str, Any]:
        return default_shell(
            rng,
            time_scale=25,
            ground={"stations": random_sites(rng, "ab"), "antennas": 2},
            handover=handover,
            links={"ground": {"rate_mbps": RATE_MBPS, "queue_packets": 200}},
            slicing={"allocator": "static"},
        )

    def hands_over(network: Network) -> bool:
        planned = network.plan.handovers(settle_s + 1, settle_s + seconds)
        return len(planned) >= handovers and all(each.overlapped for each in planned)

    scenario, figures = draw_until(draw, hands_over), {}
    bulk = {"kind": "many-to-one", "destinations": ["b"], "protocol": "tcp", "rate_mbps": 100}
    for name in ("qlcc", "qlcc_no_hints", "bbr", "cubic"):
        slices = [{"name": "s", "congestion": name.partition("_")[0], "traffic": [bulk]}]
        hints = handover | {"hints": name == "qlcc"}
        with ready_run(scenario | {"slices": slices, "handover": hints}, options.out) as live:
            span = (start_s := settle_s + 0.5), start_s + seconds
            sleep_until(live, span[1])
        during = "WHERE t_s BETWEEN ? AND ?"
        folder = live.folder
        ((total,),) = query(folder, f"SELECT total(bytes) FROM deliveries {during}", *span)
        ((waited_ms,),) = query(
            folder, f"SELECT avg(rtt_ms - geometric_ms) FROM probes {during}", *span
        )
        figures[f"{name}_utilisation"] = 8e-6 * total / seconds / RATE_MBPS / _PAYLOAD_SHARE
        figures[f"{name}_queueing_ms"] = waited_ms
    return figures | {"handovers": len(query(folder, f"SELECT 1 FROM handovers {during}", *span))}
