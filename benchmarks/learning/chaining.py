"""TACA's shipped weights against `search`, on 20 chains in orbit over the built-in shells."""

import numpy as np

from benchmarks.chaining.orbit import fly, random_network
from benchmarks.options import Figures, Options
from policies.chaining.guide import GREEDY
from policies.chaining.weights import Source, save_weights


def run(options: Options) -> Figures:
    save_weights(greedy := options.out / "greedy.safetensors", Source(GREEDY, {}), {})
    placers: dict[str, dict[str, object]] = {
        "taca": {"placer": "taca"},
        "taca_without_steps": {"placer": "taca", "learning_steps": 0},
        "untrained_guide": {"placer": "taca", "weights": greedy},
        "taca_paper": {"placer": "taca-paper"},
    }
    shells = ["default"] if options.quick else ["default", "default", "iridium", "starlink"]
    windows = 5 if options.quick else 30
    ratios: dict[str, list[float]] = {name: [] for name in placers}
    figures: Figures = {f"{name}_fallbacks": 0 for name in placers}
    for seed, shell in enumerate(shells, len(shells) * options.seed):
        searched_s = np.mean(fly(random_network(shell, 20, seed), windows).delay_s)
        for name, settings in placers.items():
            flight = fly(random_network(shell, 20, seed, **settings), windows)
            ratios[name].append(float(np.mean(flight.delay_s) / searched_s))
            figures[f"{name}_fallbacks"] += flight.fallbacks
    for name, each in ratios.items():
        figures[f"{name}_delay_vs_search"] = float(np.mean(each))
        figures[f"{name}_delay_vs_search_worst"] = max(each)
    return figures
