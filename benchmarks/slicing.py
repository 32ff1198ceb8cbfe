"""The allocators' blocks, violations and speed, beside their baselines.

Every run starts cold, and its first windows count.
"""

import numpy as np
from rich.console import Console
from rich.progress import track

from benchmarks.options import Figures, Options
from benchmarks.slicing_parts import cost
from benchmarks.slicing_parts.traces import TRACES
from policies.slicing import make_allocator
from policies.slicing.env import Episode, SlicingEnv, play
from policies.slicing.labels_env import LabelsEnv
from policies.slicing.paper_env import PaperEnv

LOADS = ("steady", "diurnal", "step", "flash", "censored", "heavy")
DELTA, WINDOWS = 0.01, 1500


def episodes(name: str, env: SlicingEnv, seeds: range, delta: float = DELTA) -> list[Episode]:
    return [
        play(make_allocator(name, slices=env.slices, budget=env.budget, delta=delta), env, seed)
        for seed in seeds
    ]


def blocks(runs: list[Episode]) -> float:
    return float(np.mean([run.mean_blocks for run in runs]))


def rates(runs: list[Episode]) -> np.ndarray:
    """One violation rate for each slice of each run."""
    return np.concatenate([run.violation_rates for run in runs])


def paper_mbrl(seeds: range) -> Figures:
    runs, sizes = [], []
    for seed in seeds:
        allocator = make_allocator("mbrl", slices=5, budget=200)
        runs.append(play(allocator, PaperEnv(area_share=False), seed))
        sizes.append(allocator.policy.support_sizes)
    return {
        "mbrl_blocks": blocks(runs),
        "mbrl_violation_rate": rates(runs).mean(),
        "mbrl_support_size": float(np.mean(sizes)),
        "mbrl_support_size_largest": np.max(sizes),
    }


def on_loads(name: str, seeds: range, loads: tuple[str, ...] = LOADS) -> Figures:
    figures, every = {}, []
    for load in loads:
        # The censored load is the steady one, so it takes other seeds: no traffic counts twice.
        shift = len(seeds) * (load == "censored")
        runs = episodes(name, PaperEnv(load), range(seeds.start + shift, seeds.stop + shift))
        every.append(rates(runs))
        figures[f"{name}_blocks_{load}"] = blocks(runs)
        figures[f"{name}_violation_rate_{load}"] = every[-1].mean()
    figures[f"{name}_worst_violation_rate"] = np.mean(every, axis=1).max()
    figures[f"{name}_slices_within_delta"] = float(np.mean(np.array(every) <= DELTA))
    return figures


def without_context(seeds: range) -> Figures:
    runs = episodes("forecast", PaperEnv(area_share=False), seeds)
    return {
        "forecast_no_context_blocks": blocks(runs),
        "forecast_no_context_violation_rate": rates(runs).mean(),
    }


def labels_only(seeds: range) -> Figures:
    """If MBRL is violated less often than δ, `forecast` is given MBRL's rate as its δ."""
    theirs = episodes("mbrl", LabelsEnv(), seeds)
    delta = float(np.clip(rates(theirs).mean(), 1 / WINDOWS, DELTA))
    ours = episodes("forecast", LabelsEnv(), seeds, delta)
    return {
        "labels_only_blocks_vs_mbrl": blocks(ours) / blocks(theirs),
        "labels_only_forecast_blocks": blocks(ours),
        "labels_only_forecast_violation_rate": rates(ours).mean(),
        "labels_only_mbrl_blocks": blocks(theirs),
        "labels_only_mbrl_violation_rate": rates(theirs).mean(),
    }


def other_traffic(seeds: range) -> Figures:
    figures: Figures = {}
    within: list[bool] = []
    for name, draw in TRACES.items():
        traces = [draw(np.random.default_rng(seed), WINDOWS) for seed in seeds]
        slices, budget, delta = traces[0].peak.shape[1], traces[0].budget, traces[0].delta
        runs = [
            trace.play(make_allocator("forecast", slices=slices, budget=budget, delta=delta))
            for trace in traces
        ]
        hindsight = float(np.mean([trace.hindsight_blocks() for trace in traces]))
        figures[f"other_{name}_blocks_vs_hindsight"] = blocks(runs) / hindsight
        figures[f"other_{name}_violations_vs_delta"] = rates(runs).mean() / delta
        within.extend(rates(runs) <= delta)
    return figures | {"other_slices_within_delta": float(np.mean(within))}


def run(options: Options) -> Figures:
    def seeds(quick: int, full: int) -> range:
        return range(1000 * options.seed, 1000 * options.seed + (quick if options.quick else full))

    parts = [
        # MBRL's blocks differ by about 12 from seed to seed, so it needs the most.
        lambda: paper_mbrl(seeds(30, 50)),
        lambda: on_loads("forecast", seeds(12, 30)),
        lambda: on_loads("mbrl", seeds(2, 10)),
        lambda: on_loads("quantile", seeds(1, 5), LOADS[:1] if options.quick else LOADS),
        lambda: on_loads("headroom", seeds(2, 10)),
        lambda: on_loads("static", seeds(2, 10)),
        lambda: without_context(seeds(2, 10)),
        lambda: labels_only(seeds(4, 20)),
        lambda: other_traffic(seeds(1, 10)),
        lambda: cost.against_a2c(seeds(3, 5)),
        lambda: cost.over_time(options.seed, 10_000 if options.quick else 100_000),
        lambda: cost.over_slices(options.seed, 30 if options.quick else 200),
    ]
    figures: Figures = {}
    for part in track(parts, console=Console(stderr=True)):
        figures |= part()
    return figures
