"""The STAR-RIS paper's three results: rate against elements, algorithms, and learning rates."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sb3_contrib import TRPO
from stable_baselines3 import A2C

from benchmarks.options import Figures, Options
from benchmarks.starris_parts.trials import CHECKPOINTS, Trial
from policies.starris import REGISTRY
from skyslice.arrays import Floats

POLICIES = {
    "optimiser": "STAR-RIS, optimiser",
    "ppo": "STAR-RIS, aligned PPO",
    "reflect-only": "reflect-only, optimised",
    "random": "STAR-RIS, random",
    "off": "no surface",
}
#: REINFORCE: one step on each fresh batch, with the batch's mean as baseline and no critic.
PLAIN_GRADIENT = partial(A2C, vf_coef=0.0, normalize_advantage=True, use_rms_prop=False)


def run(options: Options) -> Figures:
    return _against_elements(options) | _learning(options)


def _against_elements(options: Options) -> Figures:
    sizes, steps = ((16, 64), 10_000) if options.quick else ((16, 36, 64, 100, 144), 100_000)
    figures: Figures = {}
    lines: dict[str, list[float]] = {}
    for elements in sizes:
        trial = Trial(options.seed, 300, elements=elements)
        rates = {name: trial.mean(REGISTRY.create(name, seed=options.seed)) for name in POLICIES}
        hyper = trial.raw_hyperparameters()
        rates["paper-ppo"] = trial.learning_curve(f"N = {elements}", options.seed, steps, hyper)[-1]
        for name, rate in rates.items():
            figures[f"{name.replace('-', '_')}_n{elements}"] = rate
            lines.setdefault(POLICIES.get(name, "STAR-RIS, the paper's PPO"), []).append(rate)
    curves = {label: np.array([line]) for label, line in lines.items()}
    _plot(options.out / "elements.png", "elements", np.array(sizes), curves)
    return figures


def _learning(options: Options) -> Figures:
    """The paper's design at 16 elements, where it learns most."""
    steps, runs = (40_000, 1) if options.quick else (400_000, 3)
    trial = Trial(options.seed, 300, elements=16)
    hyper = trial.raw_hyperparameters()
    agents: dict[str, tuple[Any, ...]] = {
        "ppo": (hyper,),
        "trpo": (hyper, partial(TRPO, batch_size=hyper.minibatch)),
        "pg": (replace(hyper, rollout=hyper.minibatch), PLAIN_GRADIENT),
        "lr_0.1": (replace(hyper, learning_rate=0.1),),
        "lr_0.00001": (replace(hyper, learning_rate=1e-5),),
    }
    seeds = range(options.seed * runs, (options.seed + 1) * runs)
    curves = {
        name: np.array([trial.learning_curve(name, seed, steps, *agent) for seed in seeds])
        for name, agent in agents.items()
    }
    thousands = np.linspace(0, steps / 1000, CHECKPOINTS + 1)
    plots = {
        "algorithms.png": {"ppo": "PPO", "trpo": "TRPO", "pg": "plain policy gradient"},
        "learning-rates.png": {"lr_0.1": "0.1", "ppo": "0.001", "lr_0.00001": "0.00001"},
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
    axes.legend()
    figure.savefig(path, dpi=110)
