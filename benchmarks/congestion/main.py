"""QLCC in the kernel's TCP, through the link layer, beside BBR, CUBIC and a hand-written rule."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from rich.console import Console

from benchmarks.congestion.dumbbell import Trial, measure
from benchmarks.options import Figures, Options
from emulation.congestion import check_available
from policies.congestion import engine
from policies.congestion.simulator import HISTORY_S, Flow, Link, Outcome, Simulation, summarise
from skyslice.arrays import Floats
from skyslice.traces import Trace, read_trace

STARLINK = Path(__file__).parents[3] / "shared" / "data" / "traces" / "starlink_leocc.csv"
#: What goes before each algorithm's keys.
PREFIXES = {"qlcc": "", "threshold": "threshold_", "bbr": "bbr_", "cubic": "cubic_"}
#: The kernel's algorithms that the simulator has too, and its names for them.
CLASSIC = {"cubic": "cubic", "reno": "newreno"}
STEP_AT_S = 6.0
#: Each key's experiment, and its part of the outcome.
KEYS = {
    "dumbbell_utilisation": ("dumbbell", "utilisation"),
    "dumbbell_delay_ms": ("dumbbell", "delay_ms"),
    "jain_four_flows": ("four", "jain"),
    "four_flows_delay_ms": ("four", "delay_ms"),
    "loss25_utilisation": ("loss25", "utilisation"),
    "delay_step_utilisation": ("step", "utilisation"),
    "hinted_step_utilisation": ("hinted", "utilisation"),
    "share_beside_cubic": ("rival", "first_share"),
    "share_after_cubic": ("late", "first_share"),
    "metered_utilisation": ("metered", "utilisation"),
    "metered_loss": ("metered", "loss"),
    "starlink_utilisation": ("starlink", "utilisation"),
    "starlink_delay_ms": ("starlink", "delay_ms"),
}
#: Trials by (experiment, algorithm).
Trials = dict[tuple[str, str], Trial]


def run(options: Options) -> Figures:
    for name in ("qlcc", "bbr", *CLASSIC):
        check_available(name)
    rng = np.random.default_rng(options.seed)
    duration_s = 30.0 if options.quick else 60.0
    batches = [(duration_s, fixed_links(rng, duration_s, options.quick))]
    if STARLINK.exists():
        batches.append((15.0 if options.quick else 120.0, starlink(rng, options.quick)))
    else:
        print(f"No starlink_ figures: the measured trace is not at {STARLINK}")
    figures: Figures = {"link_lateness_p99_ms": 0, "link_overruns": 0}
    outcomes: dict[tuple[str, str], Outcome] = {}
    histories: dict[tuple[str, str], Floats] = {}
    for seconds, trials in batches:
        with Console(stderr=True).status(f"{len(trials)} dumbbells for {seconds:g} s"):
            measured = measure(list(trials.values()), seconds, options.seed)
        figures["link_lateness_p99_ms"] = max(figures["link_lateness_p99_ms"], measured.lateness_ms)
        figures["link_overruns"] += measured.overruns
        for (key, trial), history in zip(trials.items(), measured.histories, strict=True):
            histories[key], outcomes[key] = history, summarise(history, trial.link, trial.from_s)
    for algorithm, prefix in PREFIXES.items():
        for name, (experiment, part) in KEYS.items():
            if outcome := outcomes.get((experiment, algorithm)):
                figures[prefix + name] = getattr(outcome, part)
        if algorithm != "bbr" and (outcome := outcomes.get(("starlink", algorithm))):
            bbr = outcomes["starlink", "bbr"]
            figures[f"{prefix}starlink_delay_vs_bbr"] = outcome.delay_ms / bbr.delay_ms
            figures[f"{prefix}starlink_goodput_vs_bbr"] = outcome.utilisation / bbr.utilisation
    plot(histories, options.out / "congestion.png")
    return figures | simulator_errors(batches[0][1], outcomes, duration_s, options.seed)


def fixed_links(rng: np.random.Generator, duration_s: float, quick: bool) -> Trials:
    """The paper's links, and the cases that defeat a sender which watches only delay."""
    bins = np.arange(round(duration_s / HISTORY_S) + 20) * HISTORY_S
    delay_s = np.where(bins < STEP_AT_S - HISTORY_S / 2, 0.01, 0.025)
    step = Link(trace=Trace(HISTORY_S, np.full(len(bins), 5e6), delay_s))
    starts = np.arange(4) * 2 + rng.uniform(0, 1, 4)
    trials: Trials = {}
    for name in PREFIXES:
        alone = (Flow(name, rng.uniform(0, 0.5)),)
        four = tuple(Flow(name, start) for start in starts)
        experiments = {
            "dumbbell": Trial(Link(), alone),
            "four": Trial(Link(10e6, queue_packets=1000), four, from_s=10),
            "loss25": Trial(Link(loss=0.25), alone),
            "step": Trial(step, alone, from_s=STEP_AT_S),
            "rival": Trial(Link(), (*alone, Flow("cubic", rng.uniform(0, 0.5))), from_s=10),
            "metered": Trial(Link(50e6, meter_bps=5e6), alone),
        }
        if name == "qlcc":
            experiments["hinted"] = replace(experiments["step"], hints_s=(STEP_AT_S,))
            experiments["late"] = Trial(Link(), (Flow(name, 5), Flow("cubic")), from_s=15)
        elif quick:
            experiments = {key: experiments[key] for key in ("dumbbell", "loss25")}
        trials |= {(key, name): trial for key, trial in experiments.items()}
    for name in CLASSIC:
        trials["dumbbell", name] = Trial(Link(), (Flow(name),))
        trials["loss1", name] = Trial(Link(loss=0.01), (Flow(name),))
    return trials


def starlink(rng: np.random.Generator, quick: bool) -> Trials:
    """As its authors replay it, with 500 packets of queue and 0.2% loss, from a random moment."""
    whole = read_trace(STARLINK)
    assert whole.delay_s is not None
    shift = rng.integers(len(whole.rate_bps))
    trace = Trace(whole.bin_s, np.roll(whole.rate_bps, shift), np.roll(whole.delay_s, shift))
    link = Link(queue_packets=500, loss=0.002, trace=trace)
    names = [name for name in PREFIXES if not (quick and name == "threshold")]
    return {("starlink", name): Trial(link, (Flow(name),)) for name in names}


def simulator_errors(
    trials: Trials, outcomes: Mapping[tuple[str, str], Outcome], duration_s: float, seed: int
) -> Figures:
    """How far the simulator is from the kernel on the same links: (simulated ÷ real) − 1."""
    errors = {}
    for experiment, name in trials:
        if experiment in ("dumbbell", "loss1") and name in ("qlcc", *CLASSIC):
            trial, real = trials[experiment, name], outcomes[experiment, name]
            flows = [Flow(CLASSIC.get(name, name))]
            model = Simulation(trial.link, flows, duration_s, seed=seed).run().outcome(trial.from_s)
            key = f"simulator_{name}_{experiment}"
            errors[f"{key}_utilisation_error"] = model.utilisation / real.utilisation - 1
            errors[f"{key}_delay_error"] = model.delay_ms / real.delay_ms - 1
    return errors


def plot(histories: Mapping[tuple[str, str], Floats], path: Path) -> None:
    """The first flow's goodput and delay, second by second, in each experiment."""
    experiments = list(dict.fromkeys(experiment for experiment, _ in histories))
    colours = {name: f"C{index}" for index, name in enumerate((*PREFIXES, "reno"))}
    figure, axes = plt.subplots(len(experiments), 2, figsize=(12, 2.2 * len(experiments)))
    per_second = round(1 / HISTORY_S)
    for (experiment, name), history in histories.items():
        rows = history[0, :, :-1].reshape(history.shape[1], -1, per_second).sum(axis=2)
        arrived = rows[engine.SENT] - rows[engine.DROPPED]
        delay_ms = 1e3 * rows[engine.DELAY_SUM] / np.where(arrived, arrived, np.nan)
        left, right = axes[experiments.index(experiment)]
        left.plot(rows[engine.GOODPUT], color=colours[name], label=name)
        right.semilogy(delay_ms, color=colours[name])
        left.set(title=experiment, xlabel="s", ylabel="packets/s")
        right.set(xlabel="s", ylabel="one-way delay, ms")
        left.legend(fontsize="small")
    figure.tight_layout()
    figure.savefig(path)
    plt.close(figure)
