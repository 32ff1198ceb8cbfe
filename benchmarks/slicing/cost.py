"""Processor time and memory of deciding and learning, through the public interface."""

from time import process_time

import numpy as np

from benchmarks.options import Figures
from benchmarks.slicing.online import run_agent, run_allocator
from benchmarks.slicing.traces import Trace
from policies.slicing import Allocator, make_allocator
from policies.slicing.env import Episode
from policies.slicing.paper_traffic import draw_traffic

LEARNERS = ("mbrl", "forecast")


def against_a2c(seeds: range) -> Figures:
    """The three take turns on each seed. The environment's own time is left out."""
    seconds = [
        [run_agent("a2c", seed, 1500)[1], *(run_allocator(n, seed, 1500)[1] for n in LEARNERS)]
        for seed in seeds
    ]
    a2c, *ours = np.median(seconds, axis=0)
    figures = {"a2c_window_us": 1e6 * a2c}
    for name, own in zip(LEARNERS, ours, strict=True):
        figures |= {f"{name}_window_us": 1e6 * own, f"{name}_speedup_vs_a2c": a2c / own}
    return figures


def _steady(seed: int, windows: int, cells: int) -> Trace:
    """The paper's steady load on five slices, several times side by side in one pool."""
    rng = np.random.default_rng(seed)
    drawn = [draw_traffic(rng, np.ones(windows), 5) for _ in range(cells)]
    requested = np.hstack([each.requested for each in drawn])
    return Trace(requested, np.hstack([each.peak for each in drawn]), 200 * cells)


def _measure(trace: Trace, allocator: Allocator) -> tuple[float, int, Episode]:
    """Seconds taken, the bytes of learned state afterwards, and the episode."""
    began = process_time()
    episode = trace.play(allocator)
    seconds = process_time() - began
    return seconds, sum(array.nbytes for array in allocator.state().values()), episode


def over_time(seed: int, windows: int) -> Figures:
    """The last tenth of a long run over its first tenth: 1 is flat."""
    whole = _steady(seed, windows, 1)
    figures: Figures = {}
    tenths = zip(np.split(whole.requested, 10), np.split(whole.peak, 10), strict=True)
    traces = [Trace(requested, peak, whole.budget) for requested, peak in tenths]
    for name in LEARNERS:
        allocator = make_allocator(name, slices=5, budget=whole.budget)
        costs = [_measure(trace, allocator) for trace in traces]
        time, memory = np.divide(costs[-1][:2], costs[0][:2])
        figures |= {f"{name}_late_vs_early_time": time, f"{name}_late_vs_early_memory": memory}
        figures[f"{name}_late_blocks"] = costs[-1][2].mean_blocks
        figures[f"{name}_late_violation_rate"] = float(costs[-1][2].violated.mean())
    return figures


def over_slices(seed: int, windows: int) -> Figures:
    """1,000 slices over 100: 10 is linear."""
    traces, figures = [_steady(seed, windows, cells) for cells in (20, 200)], {}
    for name in LEARNERS:
        few, many = (
            _measure(trace, make_allocator(name, slices=trace.peak.shape[1], budget=trace.budget))
            for trace in traces
        )
        time, memory = np.divide(many[:2], few[:2])
        figures[f"{name}_1000_vs_100_slices_time"] = time
        figures[f"{name}_1000_vs_100_slices_memory"] = memory
        figures[f"{name}_1000_slices_window_ms"] = 1e3 * many[0] / windows
    return figures
