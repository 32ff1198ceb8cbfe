"""The slicing paper's experiment (§4): Figures 3–5 and Table 2, with 95% confidence intervals."""

from collections.abc import Mapping
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from rich.console import Console
from rich.progress import track
from rich.table import Table
from scipy import stats

from benchmarks.options import Figures, Options
from benchmarks.slicing.online import AGENTS, run_agent, run_allocator
from skyslice.arrays import Floats

#: The paper's Table 2: milliseconds a window.
PAPER_MS = {"a2c": 153, "trpo": 264, "sac": 212, "td3": 258, "mbrl": 77}
METHODS = list(PAPER_MS)
#: Figures 3 and 4 show means over this many windows.
SMOOTHING = 10


def interval(samples: Floats) -> tuple[Floats, Floats]:
    """The mean over seeds (the first axis), and the half-width of Student's 95% interval."""
    return samples.mean(axis=0), stats.t.ppf(0.975, len(samples) - 1) * stats.sem(samples)


def draw(path: Path, label: str, curves: Mapping[str, Floats], smoothing: int) -> None:
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for name, runs in curves.items():
        mean, error = interval(runs.reshape(len(runs), -1, smoothing).mean(axis=2))
        windows = (np.arange(len(mean)) + 0.5) * smoothing
        axes.plot(windows, mean, label=name.upper(), linewidth=1)
        axes.fill_between(windows, np.maximum(mean - error, 0), mean + error, alpha=0.2)
    axes.set(xlabel="Slice window", ylabel=label, ylim=(0, None))
    figure.legend(loc="outside upper center", ncols=len(curves))
    figure.savefig(path, dpi=150)


def run(options: Options) -> Figures:
    repeats, windows = (2, 300) if options.quick else (10, 1500)
    console = Console(stderr=True, width=100)
    blocks, violations = ({name: np.zeros((repeats, windows)) for name in METHODS} for _ in "bv")
    rates, ms = ({name: np.zeros(repeats) for name in METHODS} for _ in "rm")
    for repeat, name in track(list(product(range(repeats), METHODS)), console=console):
        runner = run_agent if name in AGENTS else run_allocator
        episode, seconds = runner(name, 1000 * options.seed + repeat, windows)
        blocks[name][repeat] = episode.blocks.sum(axis=1)
        violations[name][repeat] = episode.violated.sum(axis=1)
        rates[name][repeat], ms[name][repeat] = episode.violated.mean(), 1e3 * seconds

    totals = {name: runs.cumsum(axis=1) for name, runs in violations.items()}
    draw(options.out / "figure3_blocks.png", "Resource blocks allocated", blocks, SMOOTHING)
    draw(options.out / "figure4_violations.png", "SLA violations a window", violations, SMOOTHING)
    draw(options.out / "figure5_cumulative.png", "Cumulative SLA violations", totals, 1)

    figures: Figures = {"seeds": repeats, "windows": windows}
    table = Table("Method", "Blocks", "Violation rate", "ms a window", "Paper's Table 2, ms")
    for name in METHODS:
        cells = []
        samples = blocks[name].mean(axis=1), rates[name], ms[name]
        for key, values in zip(("blocks", "violation_rate", "ms"), samples, strict=True):
            mean, error = map(float, interval(values))
            figures |= {f"{name}_{key}": mean, f"{name}_{key}_ci95": error}
            cells.append(f"{mean:.4g} ± {error:.2g}")
        table.add_row(name, *cells, str(PAPER_MS[name]))
    console.print(table)
    return figures
