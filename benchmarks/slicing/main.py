"""The allocators' blocks, violations and speed, beside their baselines.

Every run starts cold, and its first windows count. Allocators that are compared meet the same
traffic and are told the same things: each slice's request, and afterwards its peak. Only the
figures named `area_share` add that context, which `mbrl` does not read.
"""

import numpy as np
from rich.console import Console
from rich.progress import track

from benchmarks.options import Figures, Options
from benchmarks.slicing import cost, logs
from benchmarks.slicing.traces import TRACES, cold_start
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


def outcome(label: str, runs: list[Episode]) -> Figures:
    return {f"{label}_blocks": blocks(runs), f"{label}_violation_rate": rates(runs).mean()}


def matching_delta(rival: list[Episode]) -> float:
    """A δ that holds an allocator to its rival's violations, if those are fewer than δ allows."""
    return float(np.clip(rates(rival).mean(), 1 / WINDOWS, DELTA))


def paper_scenario(seeds: range) -> Figures:
    """The steady load. Fewer violations cost blocks, so `forecast` also runs at MBRL's rate."""
    env, theirs, sizes = PaperEnv(area_share=False), [], []
    for seed in seeds:
        allocator = make_allocator("mbrl", slices=env.slices, budget=env.budget)
        theirs.append(play(allocator, env, seed))
        sizes.append(allocator.policy.support_sizes)
    return {
        **outcome("mbrl", theirs),
        "mbrl_support_size": float(np.mean(sizes)),
        "mbrl_support_size_largest": np.max(sizes),
        **outcome("forecast", episodes("forecast", env, seeds)),
        **outcome("forecast_matched", episodes("forecast", env, seeds, matching_delta(theirs))),
        **outcome("headroom", episodes("headroom", env, seeds)),
    }


def on_loads(
    name: str, seeds: range, loads: tuple[str, ...] = LOADS, area_share: bool = False
) -> Figures:
    label = f"{name}_area_share" if area_share else name
    figures, every = {}, []
    for load in loads:
        # The censored load is the steady one, so it takes other seeds: no traffic counts twice.
        shift = len(seeds) * (load == "censored")
        env = PaperEnv(load, area_share=area_share)
        runs = episodes(name, env, range(seeds.start + shift, seeds.stop + shift))
        every.append(rates(runs))
        figures[f"{label}_blocks_{load}"] = blocks(runs)
        figures[f"{label}_violation_rate_{load}"] = every[-1].mean()
    figures[f"{label}_worst_violation_rate"] = np.mean(every, axis=1).max()
    figures[f"{label}_slices_within_delta"] = float(np.mean(np.array(every) <= DELTA))
    return figures


def labels_only(seeds: range) -> Figures:
    theirs = episodes("mbrl", LabelsEnv(), seeds)
    ours = episodes("forecast", LabelsEnv(), seeds, matching_delta(theirs))
    return {
        "labels_only_blocks_vs_mbrl": blocks(ours) / blocks(theirs),
        **outcome("labels_only_forecast", ours),
        **outcome("labels_only_mbrl", theirs),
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


def from_cold(seeds: range) -> Figures:
    """A pool for each seed, over the 90 windows of a default live run."""
    traces = [cold_start(np.random.default_rng(seed)) for seed in seeds]
    budget = traces[0].budget
    runs = [trace.play(make_allocator("forecast", slices=3, budget=budget)) for trace in traces]
    hindsight = float(np.mean([trace.hindsight_blocks() for trace in traces]))
    return {
        "cold_start_share_of_pool": blocks(runs) / budget,
        "cold_start_hindsight_share_of_pool": hindsight / budget,
        "cold_start_violation_rate": rates(runs).mean(),
    }


def run(options: Options) -> Figures:
    def seeds(quick: int, full: int) -> range:
        return range(1000 * options.seed, 1000 * options.seed + (quick if options.quick else full))

    load_seeds = seeds(2, 10)
    # `quantile` solves a linear programme at each fit, and takes longer than the rest together.
    quantile_loads = LOADS[:1] if options.quick else LOADS
    parts = [
        # MBRL's blocks differ by about 12 from seed to seed, so this needs the most.
        lambda: paper_scenario(seeds(30, 50)),
        lambda: on_loads("forecast", load_seeds),
        lambda: on_loads("mbrl", load_seeds),
        lambda: on_loads("quantile", load_seeds, quantile_loads),
        lambda: on_loads("headroom", load_seeds),
        lambda: on_loads("static", load_seeds),
        lambda: on_loads("forecast", load_seeds, area_share=True),
        lambda: on_loads("quantile", load_seeds, quantile_loads, area_share=True),
        lambda: labels_only(seeds(4, 20)),
        lambda: other_traffic(seeds(1, 10)),
        lambda: from_cold(seeds(120, 480)),
        lambda: logs.real_demand(options.quick),
        lambda: cost.against_a2c(seeds(3, 5)),
        lambda: cost.over_time(options.seed, 10_000 if options.quick else 100_000),
        lambda: cost.over_slices(options.seed, 30 if options.quick else 200),
    ]
    figures: Figures = {}
    for part in track(parts, console=Console(stderr=True)):
        figures |= part()
    return figures
