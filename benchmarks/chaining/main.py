"""The placers against the optimum and the baseline, and the time that a window's placing takes."""

import time

import numpy as np

from benchmarks.chaining.cases import against_optimum, converge, draw, transfer_figures
from benchmarks.chaining.orbit import fly, random_network
from benchmarks.options import Figures, Options
from policies.chaining.exact import Exact
from policies.chaining.least_loaded import LeastLoaded
from policies.chaining.search import Search


def run(options: Options) -> Figures:
    cases = 150 if options.quick else 500
    problems = draw("abilene", cases, options.seed)
    search = Search(options.seed)
    gaps = [p.delay_s(search.place(p)) / p.delay_s(Exact().place(p)) - 1 for p in problems]
    figures: Figures = {"search_mean_gap": float(np.mean(gaps)), "search_worst_gap": max(gaps)}
    figures |= against_optimum(problems[:20] if options.quick else problems, options.seed)
    took_s = []
    for suffix, duplex in (("", False), ("_duplex", True)):
        ratios = []
        for problem in draw("germany50", cases, options.seed, duplex):
            start = time.perf_counter()
            decision = search.place(problem)
            took_s.append(time.perf_counter() - start)
            ratios.append(problem.delay_s(decision) / problem.delay_s(LeastLoaded().place(problem)))
        figures[f"search_delay_vs_least_loaded{suffix}"] = float(np.median(ratios))
    figures["place_20_chains_ms"] = 1e3 * float(np.median(took_s))
    figures |= transfer_figures(converge(problems[:20], options.seed))
    return figures | _in_orbit(options)


def _in_orbit(options: Options) -> Figures:
    """Twenty chains through the controller's own call, with paths and explanations included."""
    windows = 30 if options.quick else 120
    networks = {
        "orbit_search": random_network("default", 20, options.seed),
        "orbit_free_migration": random_network("default", 20, options.seed, migration_ms=0),
        "orbit_taca": random_network("default", 20, options.seed, placer="taca"),
        "orbit_taca_paper": random_network("default", 20, options.seed, placer="taca-paper"),
        "orbit_least_loaded": random_network("default", 20, options.seed, placer="least-loaded"),
        "starlink_search": random_network("starlink", 20, options.seed),
    }
    flights = {name: fly(network, windows) for name, network in networks.items()}
    figures: Figures = {"orbit_taca_fallbacks": flights["orbit_taca"].fallbacks}
    for name, flight in flights.items():
        figures[f"{name}_delay_ms"] = 1e3 * float(np.mean(flight.delay_s))
        figures[f"{name}_moves_per_window"] = flight.moves / len(flight.took_s)
        figures[f"{name}_window_ms"] = 1e3 * float(np.median(flight.took_s))
        figures[f"{name}_worst_window_ms"] = 1e3 * max(flight.took_s)
    return figures
