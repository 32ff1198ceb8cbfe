"""The TACA paper's experiments on Abilene: convergence, and the effect of the arrival rate."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.chaining import cases
from benchmarks.options import Figures, Options
from policies.chaining.chain import Decision
from policies.chaining.least_loaded import LeastLoaded
from policies.chaining.problem import Problem
from policies.chaining.queues import SLOT_S, advance, empty_queues
from policies.chaining.search import Search
from skyslice.arrays import Floats

#: Mean arrivals a ms for each chain. At 1 the CPUs are 60% loaded.
RATES = (0.5, 0.75, 1.0, 1.2, 1.35)
LABELS = {
    "transfer": "TACA",
    "scratch": "actor-critic, no transfer",
    "search": "search",
    "least_loaded": "least-loaded",
}
MEASURES = {
    "backlog_packets": "Backlog (packets)",
    "delay_ms": "Delay (ms)",
    "utilisation": "CPU utilisation, all hosts",
    "peak_utilisation": "CPU load, busiest host",
}


def run(options: Options) -> Figures:
    problems = cases.draw("abilene", 20, options.seed)
    runs = cases.converge(problems, options.seed)
    _plot_convergence(runs, options.out / "convergence.png")
    figures = cases.transfer_figures(runs)

    rng = np.random.default_rng(options.seed)
    swept, slots = (problems[:7], 200) if options.quick else (problems, 400)
    results = [
        [_compare(p.at_rates(rate * p.tables.rate_pps), slots, rng) for p in swept]
        for rate in RATES
    ]
    medians = np.median(results, axis=1)
    _plot_rates(medians, options.out / "arrival-rate.png")
    for (rate, method, measure), value in np.ndenumerate(medians):
        if RATES[rate] in (1.0, RATES[-1]):
            key = f"{list(LABELS)[method]}_{list(MEASURES)[measure]}_at_{RATES[rate]:g}"
            figures[key] = value
    return figures


def _compare(problem: Problem, slots: int, rng: np.random.Generator) -> list[list[float]]:
    """Each method's measures, in the order of LABELS and MEASURES, under the same arrivals."""
    policies: list[Callable[[Floats], Decision]] = []
    for learner in cases.learners(problem, rng).values():
        learner.learn(cases.STEPS)
        policies.append(learner.decide)
    searched, balanced = Search().place(problem), LeastLoaded().place(problem)
    policies += [lambda _: searched, lambda _: balanced]
    seed = rng.integers(2**32)
    return [_simulate(problem, policy, slots, np.random.default_rng(seed)) for policy in policies]


def _simulate(
    problem: Problem, policy: Callable[[Floats], Decision], slots: int, rng: np.random.Generator
) -> list[float]:
    t, cpu_hz, queues = problem.tables, problem.substrate.cpu_hz, empty_queues(problem)
    cycles = t.demand / t.rate_pps[problem.function_chain]
    rows = []
    for _ in range(slots):
        decision, waiting = policy(queues.observation), queues.packets.copy()
        claims = problem.claims(decision)
        delay_s = advance(t, queues, decision.place, claims, problem.most_shares, rng)
        served_hz = (waiting - queues.backlog)[problem.function_stage] @ cycles / SLOT_S
        peak = (np.bincount(decision.place, t.demand, len(cpu_hz)) / cpu_hz).max()
        rows.append((queues.backlog.sum(), 1e3 * delay_s, served_hz / cpu_hz.sum(), peak))
    # The first slots only fill the stages.
    return np.mean(rows[10:], axis=0).tolist()


def _plot_convergence(runs: dict[str, cases.Runs], path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    steps = np.arange(cases.BLOCK, cases.STEPS + 1, cases.BLOCK)
    for name, each in runs.items():
        low, middle, high = np.percentile(each.curves, (25, 50, 75), axis=0)
        axes.plot(steps, middle, label=LABELS[name])
        axes.fill_between(steps, low, high, alpha=0.2)
    axes.axhline(cases.NEAR, color="grey", linestyle=":", label=f"{cases.NEAR} × the optimum")
    axes.set(xlabel="Steps on the target task", ylabel="Delay while learning / optimum")
    axes.set(yscale="log", ylim=(1, None), title="Abilene: median and quartiles of 20 cases")
    axes.legend()
    figure.savefig(path, dpi=120)


def _plot_rates(medians: Floats, path: Path) -> None:
    figure = Figure(figsize=(9, 6.5), layout="constrained")
    panels = figure.subplots(2, 2).ravel()
    for measure, (axes, label) in enumerate(zip(panels, MEASURES.values(), strict=True)):
        for method, (name, marker) in enumerate(zip(LABELS.values(), "os^x", strict=True)):
            axes.plot(RATES, medians[:, method, measure], marker=marker, label=name)
        axes.set(xlabel="Mean arrivals a chain (packets/ms)", ylabel=label)
    panels[0].set_yscale("symlog", linthresh=1)
    panels[0].set_ylim(bottom=0)
    panels[1].set_yscale("log")
    panels[0].legend()
    figure.suptitle("Abilene: medians over the cases")
    figure.savefig(path, dpi=120)
