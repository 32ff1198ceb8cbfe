"""The QLCC paper's three experiments (§4.2), in the simulator, with its claims beside them."""

import matplotlib.pyplot as plt
import numpy as np
from rich.console import Console
from rich.table import Table

from benchmarks.options import Figures, Options
from policies.congestion.simulator import Flow, Link, Outcome, Simulation
from skyslice.arrays import Floats

CLASSIC = ("newreno", "cubic", "compound")
#: `qlcc-paper` learns as it goes. The frozen one first trains on the one-flow link, and then stops.
FROZEN = "qlcc-paper-frozen"
NAMES = ("qlcc-paper", FROZEN, "qlcc", *CLASSIC)
LOSSES = (0, 1, 5, 10, 15, 20, 25, 30)
DURATION_S, TRAINING_S = 100.0, 1000.0


def run(options: Options) -> Figures:
    seeds = np.random.default_rng(options.seed).integers(1 << 31, size=3 if options.quick else 20)
    runs = [experiments(int(seed)) for seed in seeds]
    figures = {key: float(np.mean([each[key] for each in runs])) for key in runs[0]}
    figures["qlcc_paper_frozen_good_seeds"] = float(
        np.mean(
            [
                each["qlcc_paper_frozen_utilisation"] > 0.9
                and each["qlcc_paper_frozen_delay_ms"] < 15
                for each in runs
            ]
        )
    )
    Console(stderr=True).print(claims(figures))
    figure, axes = plt.subplots()
    for name in NAMES:
        values = [figures[f"{_key(name)}_loss{loss}_utilisation"] for loss in LOSSES]
        axes.plot(LOSSES, values, marker="o", label=name)
    axes.set(xlabel="random loss, %", ylabel="utilisation")
    axes.legend()
    figure.savefig(options.out / "loss.png")
    plt.close(figure)
    return figures


def experiments(seed: int) -> Figures:
    trained = Simulation(Link(), [Flow("qlcc-paper")], TRAINING_S, seed=seed).run().paper_values[0]
    figures = {}
    for name in NAMES:
        key = _key(name)
        alone = simulate(name, Link(), 1, seed, trained)
        figures[f"{key}_utilisation"], figures[f"{key}_delay_ms"] = (
            alone.utilisation,
            alone.delay_ms,
        )
        figures[f"{key}_jain"] = simulate(
            name, Link(10e6, queue_packets=1000), 4, seed, trained
        ).jain
        for loss in LOSSES:
            lossy = simulate(name, Link(loss=loss / 100), 1, seed, trained)
            figures[f"{key}_loss{loss}_utilisation"] = lossy.utilisation
    return figures


def simulate(name: str, link: Link, count: int, seed: int, trained: Floats) -> Outcome:
    starts = np.random.default_rng(seed).uniform(0, 0.1, count)
    flows = [Flow(name.removesuffix("-frozen"), start) for start in starts]
    frozen = trained if name == FROZEN else None
    return (
        Simulation(link, flows, DURATION_S, seed=seed, frozen_paper_values=frozen).run().outcome()
    )


def claims(figures: Figures) -> Table:
    table = Table("The paper's claim", "Measure", *NAMES, "Holds for qlcc-paper")

    def of(measure: str, *names: str) -> list[float]:
        return [figures[f"{_key(name)}_{measure}"] for name in names]

    def row(claim: str, measure: str, holds: bool) -> None:
        values = (f"{value:.3g}" for value in of(measure, *NAMES))
        table.add_row(claim, measure, *values, "yes" if holds else "no")

    def beats(measure: str, *names: str) -> bool:
        return of(measure, "qlcc-paper")[0] > max(of(measure, *names))

    row("More throughput than NewReno and CUBIC", "utilisation", beats("utilisation", *CLASSIC[:2]))
    row("Delay about 12.8 ms", "delay_ms", figures["qlcc_paper_delay_ms"] < 15)
    row("The others' delay is above 120 ms", "delay_ms", min(of("delay_ms", *CLASSIC)) > 120)
    row("Jain's index 1.0; the others 0.98 to 1.0", "jain", figures["qlcc_paper_jain"] >= 0.99)
    kept = figures["qlcc_paper_loss20_utilisation"] / figures["qlcc_paper_utilisation"]
    row("No fall in throughput before 25% loss", "loss20_utilisation", kept > 0.95)
    for loss in (1, 10, 30):
        measure = f"loss{loss}_utilisation"
        row(f"The most throughput at {loss}% loss", measure, beats(measure, *CLASSIC))
    return table


def _key(name: str) -> str:
    return name.replace("-", "_")
