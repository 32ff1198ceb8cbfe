"""`skyslice train qlcc`."""

from pathlib import Path
from typing import Annotated

import typer

from workbench.cli.options import Overrides, RayAddress, WorkerCount
from workbench.cli.training import OwnScenario, Seed, check_out, own_network, trained_on

STEP, DECAY = 1.2, 0.003


def command(
    context: typer.Context,
    scenario: OwnScenario = None,
    out: Annotated[Path, typer.Option(help="The table's file, ending in .npz.")] = Path("qlcc.npz"),
    seed: Seed = 1,
    generations: Annotated[int, typer.Option(min=1, help="Of search, after Q-learning.")] = 400,
    links: Annotated[
        int, typer.Option(min=1, max=500, help="Of each kind, in a generation of search.")
    ] = 12,
    delay_weight: Annotated[
        float, typer.Option(min=0, max=100, help="Above 1, give up throughput for less delay.")
    ] = 1.0,
    rival: Annotated[
        bool, typer.Option("--rival", help="Tune the hand-written rule instead, as hard.")
    ] = False,
    overrides: Overrides = None,
    workers: WorkerCount = None,
    ray: RayAddress = None,
) -> None:
    """Learn QLCC's congestion control on random simulated links, and on a scenario's paths."""
    check_out(out, ".npz")

    from itertools import count

    from policies.congestion.links import Links
    from policies.congestion.tables import write_control
    from policies.congestion.training import train, tune_rival
    from policies.evolution import Budget
    from workbench.cli.progress_bar import progress_bar
    from workbench.learning.tcp_paths import tcp_paths
    from workbench.workers import open_workers

    network = own_network(scenario, overrides)
    chosen = Links(tcp_paths(network) if network else (), delay_weight)
    with open_workers(workers, ray) as pool, progress_bar("Training", generations) as show:
        done, budget = count(1), Budget(generations, links, STEP, DECAY)
        method = tune_rival if rival else train
        trained = method(chosen, budget, seed, pool.map, lambda: show(next(done)))
    write_control(out, trained.control, trained_on(context, network))
    for stage, score in trained.scores.items():
        print(f"validation score, {stage}: {score:.4f}")
    print(f'Saved the best as {out}. To use it, set weights = "{out}" under [policies.qlcc].')
