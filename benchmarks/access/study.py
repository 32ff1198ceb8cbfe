"""CUBIC, BBR and QLCC, each downloading alone through a link of 200 Mbit/s in Victoria."""

import numpy as np

import skyslice
from benchmarks.live.runs import ready_run, sleep_until
from benchmarks.options import Figures, Options

SETTLE_S = 5


def run(options: Options) -> Figures:
    figures: Figures = {}
    seconds = 5 if options.quick else 30
    download = {
        "kind": "permutation",
        "protocol": "tcp",
        "rate_mbps": 1000,
        "direction": "downlink",
    }
    for name in ("cubic", "bbr", "qlcc"):
        scenario = {
            "extends": "starlink-access",
            "seed": options.seed,
            "probes": {"slice_interval_ms": 50},
            "slices": [{"name": "web", "max_mbps": 200, "congestion": name, "traffic": [download]}],
        }
        with ready_run(scenario, options.out) as live:
            span = (start_s := live.now() + SETTLE_S), start_s + seconds
            sleep_until(live, span[1] + 1)
        done, during = skyslice.open_run(live.folder), "t_s BETWEEN ? AND ?"
        ((total,),) = done.rows(f"SELECT total(bytes) FROM deliveries WHERE {during}", *span)
        query = f"SELECT rtt_ms FROM probes WHERE kind = 'slice' AND lost IS NULL AND {during}"
        median_ms, p95_ms = np.quantile(done.rows(query, *span), [0.5, 0.95])
        figures |= {
            f"{name}_mbps": 8e-6 * total / seconds,
            f"{name}_rtt_median_ms": median_ms,
            f"{name}_rtt_p95_ms": p95_ms,
            f"{name}_overloaded_share": done.summary["overloaded_share"],
        }
    return figures
