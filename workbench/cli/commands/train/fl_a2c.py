"""`skyslice train fl-a2c`."""

import sys
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from policies.routing.fl_a2c.settings import PRICED, Training
from workbench.cli.options import Overrides, RayAddress, WorkerCount
from workbench.cli.training import OwnScenario, Seed, check_out, own_network, trained_on
from workbench.engines import open_network


def command(
    context: typer.Context,
    scenario: OwnScenario = None,
    out: Annotated[
        Path, typer.Option(help="The weights. A checkpoint is kept beside them.")
    ] = Path("fl-a2c.npz"),
    episodes: Annotated[
        int | None,
        typer.Option(
            min=1, help=f"[default: {PRICED.episodes}, or {Training.episodes} with --paper]"
        ),
    ] = None,
    seed: Seed = 0,
    paper: Annotated[
        bool, typer.Option("--paper", help="Train as the paper does, with nothing of ours.")
    ] = False,
    aggregate_slots: Annotated[
        int, typer.Option(min=0, help="Slots between aggregations; 0 is no federation.")
    ] = Training.aggregate_slots,
    overrides: Overrides = None,
    workers: WorkerCount = None,
    ray: RayAddress = None,
) -> None:
    """Train the federated actor-critic router. Run it again to resume, or to add episodes."""
    from policies.routing.fl_a2c.checkpoints import restore_checkpoint, save_checkpoint
    from policies.routing.fl_a2c.networks import save_actor
    from policies.routing.fl_a2c.trainer import Trainer
    from policies.routing.shells import PAPER_SHELL, shell_network
    from workbench.cli.progress_bar import progress_bar
    from workbench.workers import open_workers

    check_out(out)
    own = own_network(scenario, overrides)
    usual = Training() if paper else replace(PRICED, own_traffic=0.5 if own else 0.0)
    episodes = episodes or usual.episodes
    settings = replace(usual, seed=seed, episodes=episodes, aggregate_slots=aggregate_slots)
    if not aggregate_slots:
        settings = replace(settings, shell_slots=0)
    network = (
        open_network(own.scenario, ["ground.antennas=unlimited"])
        if own
        else shell_network(PAPER_SHELL)
    )
    trainer, checkpoint = Trainer(network, settings), out.with_suffix(".checkpoint.npz")
    if checkpoint.exists():
        restore_checkpoint(trainer, checkpoint)
        print(f"Resuming from {checkpoint} after episode {len(trainer.reports)}.", file=sys.stderr)
    with (
        open_workers(workers or (None if ray else 1), ray) as pool,
        progress_bar("Training", episodes) as show,
    ):
        done = count(len(trainer.reports), settings.round_slots / settings.episode_slots)
        while len(trainer.reports) < episodes:
            report = trainer.run_episode(pool.map, tick=lambda: show(next(done)))
            save_checkpoint(trainer, checkpoint)
            print(
                f"episode {len(trainer.reports)}/{episodes}: reward {report.reward:+.3f}, "
                f"delivered {report.delivered:.1%}, learning {report.learning_j / 1e3:.1f} kJ, "
                f"uploads {report.uploads_j / 1e3:.1f} kJ",
                file=sys.stderr,
            )
    save_actor(out, trainer.merged_actor(), trained_on(context, own))
    print(f'Saved {out}. To use it, set weights = "{out}" under [policies.fl-a2c].')
