"""FL-A2C against the two tuned rules, at 90% to 110% of the load that the best routing carries."""

from itertools import product

import numpy as np

from benchmarks.options import Figures, Options
from benchmarks.routing.instances import default_shell, draw
from benchmarks.routing.optimum import concurrent_flow_lp
from policies.routing.packets.run import simulate_packets
from policies.routing.shells import scaled

#: Training, and the rules' tuning, see the paper's 10 × 10 at 550 km alone.
OTHER_SHELLS = (
    {"inclination_deg": 60, "satellites": 77, "planes": 7, "phasing": 3, "altitude_km": 900},
    {"inclination_deg": 51, "satellites": 156, "planes": 13, "phasing": 5, "altitude_km": 700},
)
LOADS_PERCENT = (90, 100, 110)
RULES = ("queue-aware", "price-aware")


def run(options: Options) -> Figures:
    rng = np.random.default_rng([options.seed, 2])
    shells = [default_shell()] if options.quick else [default_shell(), *OTHER_SHELLS] * 2
    duration_s, routers = 0.5 if options.quick else 2.0, ("fl-a2c", *RULES)
    delay_s, delivered = np.empty((2, len(routers), len(shells), len(LOADS_PERCENT)))
    for (row, shell), (column, percent) in product(enumerate(shells), enumerate(LOADS_PERCENT)):
        instance, seed = draw(shell, rng), int(rng.integers(2**31))
        most = concurrent_flow_lp(instance.graph(), instance.demands)
        demands = scaled(instance.demands, percent / 100 * most)
        for index, name in enumerate(routers):
            totals = simulate_packets(instance.graph, demands, name, duration_s, seed=seed).totals()
            delay_s[index, row, column] = totals["delay_s"]
            delivered[index, row, column] = totals["delivered"]
    figures: Figures = {}
    for index, name in enumerate(each.replace("-", "_") for each in routers):
        figures[f"{name}_delay_ms"] = 1e3 * delay_s[index].mean()
        figures[f"{name}_delivered"] = delivered[index].mean()
        for measure, values in (("delay", delay_s), ("delivered", delivered)) if index else ():
            ratios, key = values[0] / values[index], f"fl_a2c_{measure}_vs_{name}"
            figures[key] = ratios.mean()
            by_load = zip(LOADS_PERCENT, ratios.mean(axis=0), strict=True)
            figures |= {f"{key}_at_{percent}": ratio for percent, ratio in by_load}
    return figures
