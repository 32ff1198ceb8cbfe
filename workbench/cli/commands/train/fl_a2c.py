"""`skyslice train fl-a2c`."""

import sys
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from policies.routing.fl_a2c.settings import PRICED, SEARCH_GENERATIONS, Training
from workbench.cli.options import Overrides, RayAddress, WorkerCount
from workbench.cli.training import OwnScenario, Seed, check_out, own_network, trained_on

if TYPE_CHECKING:
    from policies.evolution import Mapper
    from policies.routing.fl_a2c.trainer import Trainer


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
    generations: Annotated[
        int, typer.Option(min=0, help="Of our search, after the episodes. --paper has none.")
    ] = SEARCH_GENERATIONS,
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
    from policies.routing.fl_a2c.checkpoints import restore_checkpoint
    from policies.routing.fl_a2c.networks import save_actor
    from policies.routing.fl_a2c.polish import polish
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
    network = own or shell_network(PAPER_SHELL)
    trainer, checkpoint = Trainer(network, settings), out.with_suffix(".checkpoint.npz")
    if checkpoint.exists():
        restore_checkpoint(trainer, checkpoint)
        print(f"Resuming from {checkpoint} after episode {len(trainer.reports)}.", file=sys.stderr)
    with open_workers(workers or (None if ray else 1), ray) as pool:
        _run_episodes(trainer, checkpoint, pool.map)
        actor = trainer.merged_actor()
        if generations and not paper:
            with progress_bar("Searching", generations) as show:
                done = count(1)
                actor = polish(
                    actor, network, settings, generations, pool.map, lambda: show(next(done))
                )
    save_actor(out, actor, trained_on(context, own))
    print(f'Saved {out}. To use it, set weights = "{out}" under [policies.fl-a2c].')


def _run_episodes(trainer: "Trainer", checkpoint: Path, mapper: "Mapper") -> None:
    from policies.routing.fl_a2c.checkpoints import save_checkpoint
    from workbench.cli.progress_bar import progress_bar

    settings = trainer.settings
    with progress_bar("Training", settings.episodes) as show:
        done = count(len(trainer.reports), settings.round_slots / settings.episode_slots)
        while len(trainer.reports) < settings.episodes:
            report = trainer.run_episode(mapper, tick=lambda: show(next(done)))
            save_checkpoint(trainer, checkpoint)
            print(
                f"episode {len(trainer.reports)}/{settings.episodes}: reward {report.reward:+.3f}, "
                f"delivered {report.delivered:.1%}, learning {report.learning_j / 1e3:.1f} kJ, "
                f"uploads {report.uploads_j / 1e3:.1f} kJ",
                file=sys.stderr,
            )
