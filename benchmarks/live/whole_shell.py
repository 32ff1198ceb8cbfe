"""Starlink's whole first shell live, with 20 cities and 100 Mbit/s between all of their pairs."""

import time

import numpy as np
import psutil

import skyslice
from benchmarks.live.runs import default_shell, is_true, ready_run, sleep_until
from benchmarks.options import Figures, Options

CITIES = [
    *("London, GB", "New York City", "Tokyo", "São Paulo", "Nairobi", "Sydney, AU", "Mumbai"),
    *("Los Angeles, US", "Singapore", "Johannesburg", "Madrid, ES", "Mexico City", "Cairo, EG"),
    *("Seoul", "Lagos, NG", "Buenos Aires", "Toronto", "Dubai", "Jakarta", "Perth, AU"),
]
LOAD_MBPS = 100
_FROM_SUMMARY = [
    *("live_satellites", "delivered_mbps", "handovers", "handover_lost_packets", "path_probes"),
    *("rtt_error_p50_ms", "rtt_error_p99_ms", "fast_path_share", "overloaded_share", "cpu_busy"),
    *("windows_unjudged", "openflow_errors"),
]


def run(options: Options) -> Figures:
    drawn = default_shell(np.random.default_rng(options.seed))
    overrides = {
        "start": drawn["start"],
        "seed": drawn["seed"],
        "ground.stations": CITIES,
        "slices": [{"name": "all", "traffic": [{"kind": "gravity", "total_mbps": LOAD_MBPS}]}],
        "slicing.allocator": "static",
    }
    began_s = time.monotonic()
    with ready_run("starlink", options.out, overrides=overrides) as live:
        ready_s, start_s = time.monotonic() - began_s, live.now()
        sleep_until(live, end_s := start_s + (15 if options.quick else 300))
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        memory_mb = sum(each.memory_full_info().pss for each in processes) / 1e6
    summary = skyslice.open_run(live.folder).summary
    return {key: summary[key] for key in _FROM_SUMMARY} | {
        "is_true": is_true(live.folder, start_s, end_s),
        "path_probes_lost": sum(n for key, n in summary.items() if key.endswith("_lost_packets")),
        "ready_s": ready_s,
        "memory_mb": memory_mb,
    }
