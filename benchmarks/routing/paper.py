"""The FL-A2C paper's experiments: five learners on one budget, and the aggregation interval."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from rich.console import Console
from rich.progress import track
from rich.table import Table

from benchmarks.options import Figures, Options
from benchmarks.routing.instances import Instance, draw
from benchmarks.routing.learners import Mad2qn, Reinforce, Sarsa
from benchmarks.routing.optimum import concurrent_flow_lp
from policies.routing.fl_a2c.a2c import A2C
from policies.routing.fl_a2c.models import initial_models
from policies.routing.fl_a2c.settings import Training
from policies.routing.fl_a2c.trainer import Report, Trainer
from policies.routing.packets.features import LOCAL_FEATURES
from policies.routing.packets.forwarders import Forwarder, Greedy
from policies.routing.packets.run import simulate_packets
from policies.routing.shells import PAPER_SHELL, scaled, shell_network

#: FL-A2C's gains in per cent, by the paper's Chinese abstract: more
#: throughput, fewer hops, more bits a joule. Its English one swaps the last two baselines.
PAPER_MARGINS = {
    "sarsa": (83.7, 25.0, 55.6),
    "mad2qn": (19.8, 18.9, 42.9),
    "reinforce": (14.1, 9.1, 45.8),
}
MEASURES = ("throughput_mbps", "hops", "bits_per_j")
UNFEDERATED = {"a2c": A2C(), "sarsa": Sarsa(), "mad2qn": Mad2qn(), "reinforce": Reinforce()}


def run(options: Options) -> Figures:
    console, rng = Console(stderr=True, width=110), np.random.default_rng(options.seed)
    settings = Training(seed=options.seed, episodes=8)
    intervals, count, duration_s = [100, 400, 1600], 2, 0.6
    if options.quick:
        settings = replace(settings, episodes=2, episode_slots=200, steps=1)
        intervals, count, duration_s = [100, 400], 1, 0.15
    instances = [draw(PAPER_SHELL, rng) for _ in range(count)]
    cases = [(each, 0.9 * concurrent_flow_lp(each.graph(), each.demands)) for each in instances]
    plans = {name: (method, 0) for name, method in UNFEDERATED.items()}
    plans |= {_federated(interval): (A2C(), interval) for interval in intervals}
    network, curves, results = shell_network(PAPER_SHELL), {}, {}

    def measure(router: str | Forwarder) -> Figures:
        return _evaluate(cases, router, duration_s, options.seed)

    for name, (method, interval) in track(plans.items(), "Training", console=console):
        trainer = Trainer(network, replace(settings, aggregate_slots=interval), method)
        curves[name] = [trainer.run_episode() for _ in range(settings.episodes)]
        results[name] = measure(Greedy(trainer.models.actor.weights)) | _costs(curves[name])
        if name == "fl_a2c":
            results["fl_a2c_merged"] = measure(Greedy(trainer.merged_actor()))
    results["untrained"] = measure(
        Greedy(initial_models(1, options.seed, LOCAL_FEATURES).actor.weights)
    )
    results["shortest"], results["queue_aware"] = measure("min-delay"), measure("queue-aware")
    figures = {f"{name}_{key}": x for name, row in results.items() for key, x in row.items()}
    figures["fl_a2c_delivered_gain_over_untrained"] = (
        figures["fl_a2c_delivered"] - figures["untrained_delivered"]
    )
    _plot(curves, intervals, options.out / "training.png")
    return figures | _margins(results, console)


def _federated(interval: int) -> str:
    return "fl_a2c" if interval == Training.aggregate_slots else f"fl_a2c_every_{interval}"


def _evaluate(
    cases: list[tuple[Instance, float]], router: str | Forwarder, duration_s: float, seed: int
) -> Figures:
    totals = [
        simulate_packets(x.graph, scaled(x.demands, load), router, duration_s, seed=seed).totals()
        for x, load in cases
    ]
    mean = {key: float(np.mean([each[key] for each in totals])) for key in totals[0]}
    return {
        "delivered": mean["delivered"],
        "throughput_mbps": mean["delivered_bits"] / duration_s / 1e6,
        "hops": mean["hops"],
        "delay_ms": 1e3 * mean["delay_s"],
        "bits_per_j": mean["bits_per_j"],
    }


def _costs(reports: list[Report]) -> Figures:
    """The reward and its spread in the second half of training, and all of training's energy."""
    late = [each.reward for each in reports[len(reports) // 2 :]]
    return {
        "reward": float(np.mean(late)),
        "reward_sd": float(np.std(late)),
        "training_kj": sum(r.forwarding_j + r.learning_j + r.uploads_j for r in reports) / 1e3,
        "uploads_kj": sum(each.uploads_j for each in reports) / 1e3,
    }


def _margins(results: dict[str, Figures], console: Console) -> Figures:
    table = Table("FL-A2C against", "Throughput", "Fewer hops", "Bits a joule")
    figures, ours = {}, results["fl_a2c"]
    for name in (*PAPER_MARGINS, "a2c", "shortest", "queue_aware", "untrained"):
        cells = []
        for index, key in enumerate(MEASURES):
            gain = 100 * (ours[key] / results[name][key] - 1) * (-1 if key == "hops" else 1)
            figures[f"{key.removesuffix('_mbps')}_margin_vs_{name}_pct"] = gain
            paper = f" (paper {PAPER_MARGINS[name][index]:+.1f}%)" if name in PAPER_MARGINS else ""
            cells.append(f"{gain:+.1f}%{paper}")
        table.add_row(name, *cells)
    console.print(table)
    return figures


def _plot(curves: dict[str, list[Report]], intervals: list[int], path: Path) -> None:
    figure = Figure(figsize=(13, 4), layout="constrained")
    learners, sweep, energy = figure.subplots(1, 3)
    federated = [_federated(interval) for interval in intervals]
    for axes, names in ((learners, ["fl_a2c", *UNFEDERATED]), (sweep, federated)):
        for name in names:
            rewards = [each.reward for each in curves[name]]
            axes.plot(range(1, len(rewards) + 1), rewards, marker=".", label=name)
        axes.set(xlabel="Episode", ylabel="Mean reward of a packet")
        axes.legend()
    energy.bar(list(map(str, intervals)), [_costs(curves[n])["training_kj"] for n in federated])
    energy.set(xlabel="Slots between aggregations", ylabel="Training energy (kJ)")
    figure.savefig(path)
