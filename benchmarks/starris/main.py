"""The STAR-RIS optimiser against its bound, lesser hardware and PPO, on unseen channels."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from benchmarks.options import Figures, Options
from benchmarks.starris.trials import IDEAL, PLAIN_GRADIENT, Trial
from policies.starris import REGISTRY, Answer, Cell, Channels, Rules
from policies.starris.powers import serve_nearest
from policies.starris.ppo import WEIGHT_RANGE, Alignment
from policies.starris.scene import estimate
from policies.starris.training import Hyperparameters, actor_layers, make_agent
from policies.starris.weights import save_weights
from skyslice.scenario.cells import CellSettings

HARDWARE = {
    "coupled": Rules(coupled_phases=True),
    "two_bit": Rules(phase_bits=2),
    "one_bit": Rules(phase_bits=1),
    "mode_switching": Rules("mode-switching"),
    "time_switching": Rules("time-switching"),
}
#: Scenes that the shipped weights were not trained on.
ELSEWHERE = {
    "n16": {"elements": 16},
    "n256": {"elements": 256},
    "one_user_outdoors": {"indoors": 0, "outdoors": 1},
    "12_users": {"indoors": 8, "outdoors": 4},
}


class EqualBeams:
    """The `ppo` policy's alignment with a rule in place of its network: equal strengths."""

    def configure(self, channels: Channels, rules: Rules) -> Answer:
        alignment = Alignment(channels)
        levels = np.log(alignment.strengths()) / WEIGHT_RANGE
        actions = np.stack([levels.mean() - levels, np.zeros_like(levels)], axis=-1)
        return serve_nearest(channels, rules, alignment.surface(actions))


def run(options: Options) -> Figures:
    trial = partial(Trial, options.seed, 200 if options.quick else 500)
    trials = {elements: trial(elements=elements) for elements in (16, 64, 256)}
    optimiser, ppo = REGISTRY.create("optimiser"), REGISTRY.create("ppo")
    figures = _times(trials[64], options.seed)
    for elements, each in trials.items():
        rates, bounds = each.solve(optimiser)
        figures[f"optimiser_rate_n{elements}"] = rates.mean()
        figures[f"optimiser_vs_bound_n{elements}"] = (rates / bounds).mean()
    figures["optimiser_vs_bound"] = min(figures[f"optimiser_vs_bound_n{n}"] for n in trials)

    ideal = figures["optimiser_rate_n64"]
    for name, rules in HARDWARE.items():
        figures[f"{name}_vs_ideal"] = trials[64].mean(optimiser, rules) / ideal
    figures |= _under_channel_error(trials[64], options.seed, ideal)

    agent = make_agent(trials[64].scene, "aligned", options.seed, Hyperparameters())
    save_weights(path := options.out / "untrained.safetensors", actor_layers(agent), {"steps": 0})
    trained = trials[64].solve(ppo)[0]
    untrained = trials[64].solve(REGISTRY.create("ppo", weights=path))[0]
    figures["ppo_vs_optimiser"] = trained.mean() / ideal
    figures["untrained_ppo_vs_optimiser"] = untrained.mean() / ideal
    figures["ppo_beats_untrained_share"] = (trained > untrained).mean()
    figures["equal_beams_vs_optimiser"] = trials[64].mean(EqualBeams()) / ideal
    for name, settings in ELSEWHERE.items():
        other = trial(**settings)
        figures[f"ppo_vs_optimiser_{name}"] = other.mean(ppo) / other.mean(optimiser)

    steps = figures["raw_training_steps"] = 20_000 if options.quick else 200_000
    figures |= _against_one_bound(trials[64], options.seed, steps)
    for name, algorithm in (("paper_ppo", None), ("plain_gradient", PLAIN_GRADIENT)):
        curve = trials[256].learning_curve(name, options.seed, steps, algorithm=algorithm)
        figures[f"{name}_rate_untrained"] = curve[0]
        # Its best checkpoint, so that a bad last update cannot flatter the optimiser.
        figures[f"{name}_rate"] = curve.max()
        figures[f"optimiser_vs_{name}"] = figures["optimiser_rate_n256"] / curve.max()
    return figures


def _against_one_bound(trial: Trial, seed: int, steps: int) -> Figures:
    """Each method's mean sum rate on the same channels, over the mean of their upper bounds."""
    rates, bounds = trial.solve(REGISTRY.create("optimiser"))
    means = {
        "optimiser": rates.mean(),
        "ppo": trial.mean(REGISTRY.create("ppo")),
        # Its best checkpoint, so that a bad last update cannot flatter the others.
        "paper_ppo": trial.learning_curve("paper_ppo", seed, steps).max(),
        "random": trial.mean(REGISTRY.create("random", seed=seed)),
    }
    return {f"{name}_share_of_bound": mean / bounds.mean() for name, mean in means.items()}


def _under_channel_error(trial: Trial, seed: int, ideal: float) -> Figures:
    """With a tenth of the channels unknown: the sum rate, and how often a binding promise holds."""
    optimiser, rng = REGISTRY.create("optimiser"), np.random.default_rng((seed, 3))
    owed = np.array([0, 0, 0, 9.0])
    rules = {
        "free": Rules(csi_error=0.1),
        "margin": Rules(min_rates=owed, csi_error=0.1),
        "no_margin": Rules(min_rates=owed),
    }
    sums, kept = [], {name: list[bool]() for name in ("margin", "no_margin")}
    for channels in trial.draws:
        known = estimate(channels, 0.1, rng)
        answers = {name: optimiser.configure(known, each) for name, each in rules.items()}
        sums.append(answers["free"].rates(channels).sum())
        if rules["margin"].short(answers["free"].rates(known)).any():
            for name, outcomes in kept.items():
                if not answers[name].unmet:
                    outcomes.append(not rules[name].short(answers[name].rates(channels)).any())
    figures = {f"min_rate_kept_{name}": float(np.mean(each)) for name, each in kept.items()}
    return {"csi_error_vs_ideal": float(np.mean(sums)) / ideal, **figures}


def _mean_us(call: Callable[[Any], object], inputs: Sequence[Any]) -> float:
    start = time.perf_counter()
    for each in inputs:
        call(each)
    return (time.perf_counter() - start) / len(inputs) * 1e6


def _times(trial: Trial, seed: int) -> Figures:
    """Microseconds an answer, one channel at a time: the best of five interleaved passes."""
    optimiser, ppo = (
        partial(REGISTRY.create(name).configure, rules=IDEAL) for name in ("optimiser", "ppo")
    )
    paper = make_agent(trial.scene, "raw", seed, Hyperparameters())
    cell = Cell(CellSettings(station="bench"), ["a", "b", "c"], seed)
    jobs: dict[str, tuple[Callable[[Any], object], Any]] = {
        "optimiser_us": (optimiser, trial.draws),
        "ppo_us": (ppo, trial.draws),
        "paper_ppo_us": (partial(paper.predict, deterministic=True), trial.batch.observations),
        "cell_step_us": (cell.step, range(100)),
    }
    for elements in (256, 1024, 4096):
        jobs[f"optimiser_us_n{elements}"] = (optimiser, Trial(seed, 30, elements=elements).draws)
    passes = [[_mean_us(*job) for job in jobs.values()] for _ in range(5)]
    figures = dict(zip(jobs, np.min(passes, axis=0), strict=True))
    faster_ppo = min(figures["ppo_us"], figures["paper_ppo_us"])
    return {"optimiser_time_vs_ppo_inference": figures["optimiser_us"] / faster_ppo, **figures}
