"""The STAR-RIS paper's three results: rate against elements, algorithms, and learning rates."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sb3_contrib import TRPO

from benchmarks.options import Figures, Options
from benchmarks.starris.trials import CHECKPOINTS, PLAIN_GRADIENT, RAW, Trial
from policies.starris import REGISTRY
from skyslice.arrays import Floats

LEARNING_RATES = ("0.1", "0.001", "0.00001")
POLICIES = {
    "optimiser": "STAR-RIS, optimiser",
    "ppo": "STAR-RIS, aligned PPO",
    "reflect-only": "reflect-only, optimised",
    "random": "STAR-RIS, random",
    "off": "no surface",
}


def run(options: Options) -> Figures:
    return _against_elements(options) | _learning(options)


def _against_elements(options: Options) -> Figures:
    sizes, steps = ((16, 64), 10_000) if options.quick else ((16, 36, 64, 100, 144), 200_000)
    figures: Figures = {}
    lines: dict[str, list[float]] = {}
    for elements in sizes:
        trial = Trial(options.seed, 300, elements=elements)
        rates = {name: trial.mean(REGISTRY.create(name, seed=options.seed)) for name in POLICIES}
        rates["paper-ppo"] = trial.learning_curve(f"N = {elements}", options.seed, steps)[-1]
        for name, rate in rates.items():
            figures[f"{name.replace('-', '_')}_n{elements}"] = rate
            lines.setdefault(POLICIES.get(name, "STAR-RIS, the paper's PPO"), []).append(rate)
    curves = {label: np.array([line]) for label, line in lines.items()}
    _plot(options.out / "elements.png", "elements", np.array(sizes), curves)
    return figures


def _learning(options: Options) -> Figures:
    """The paper's design at 16 elements."""
    steps, runs = (40_000, 1) if options.quick else (300_000, 3)
    trial = Trial(options.seed, 300, elements=16)
    agents: dict[str, tuple[Any, ...]] = {
        "ppo": (RAW,),
        # TRPO takes one large step a rollout, and needs a long one to aim it.
        "trpo": (replace(RAW, rollout=2048), partial(TRPO, batch_size=256, n_critic_updates=4)),
        "pg": (RAW, PLAIN_GRADIENT),
        **{f"lr_{rate}": (replace(RAW, learning_rate=float(rate)),) for rate in LEARNING_RATES},
    }
    seeds = range(options.seed * runs, (options.seed + 1) * runs)
    curves = {
        name: np.array([trial.learning_curve(name, seed, steps, *agent) for seed in seeds])
        for name, agent in agents.items()
    }
    thousands = np.linspace(0, steps / 1000, CHECKPOINTS + 1)
    plots = {
        "algorithms.png": {"ppo": "PPO", "trpo": "TRPO", "pg": "plain policy gradient"},
        "learning-rates.png": {f"lr_{rate}": f"learning rate {rate}" for rate in LEARNING_RATES},
    }
    for file, labels in plots.items():
        shown = {label: curves[name] for name, label in labels.items()}
        _plot(options.out / file, "training steps (thousands)", thousands, shown)
    figures = {"steps": float(steps), "untrained": curves["ppo"][:, 0].mean()}
    for name, curve in curves.items():
        figures[f"{name}_at_quarter"] = curve[:, CHECKPOINTS // 4].mean()
        figures[f"{name}_final"] = curve[:, -1].mean()
        figures[f"{name}_final_range"] = np.ptp(curve[:, -1])
    return figures | {"diverged_runs": sum(np.sum(each[:, -1] == 0) for each in curves.values())}


def _plot(path: Path, across: str, x: Floats, curves: Mapping[str, Floats]) -> None:
    """Each curve's mean over its runs, with their range shaded."""
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    for label, runs in curves.items():
        axes.plot(x, runs.mean(axis=0), marker=".", label=label)
        axes.fill_between(x, runs.min(axis=0), runs.max(axis=0), alpha=0.2)
    axes.set(xlabel=across, ylabel="sum rate on unseen channels (bit/s/Hz)")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize="small")
    figure.savefig(path, dpi=110)
