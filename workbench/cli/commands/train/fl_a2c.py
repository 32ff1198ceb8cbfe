"""`skyslice train fl-a2c`."""

import sys
from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from policies.routing.fl_a2c.settings import Training
from workbench.cli.options import Overrides, RayAddress, WorkerCount
from workbench.engines import open_network


def command(
    scenario: Annotated[
        str | None,
        typer.Argument(help="Train on this scenario's constellation, not the paper's 10 x 10."),
    ] = None,
    out: Annotated[
        Path, typer.Option(help="The weights. A checkpoint is kept beside them.")
    ] = Path("fl-a2c.npz"),
    episodes: Annotated[int, typer.Option(min=1, help="Of 400 slots each.")] = Training.episodes,
    seed: Annotated[int, typer.Option(min=0, help="Equal seeds give equal weights.")] = 0,
    aggregate_slots: Annotated[
        int, typer.Option(min=0, help="Slots between aggregations; 0 is no federation.")
    ] = Training.aggregate_slots,
    overrides: Overrides = None,
    workers: WorkerCount = None,
    ray: RayAddress = None,
) -> None:
    """Train the federated actor-critic router. Run it again to resume, or to add episodes."""
    from policies.routing.fl_a2c.checkpoints import restore_checkpoint, save_checkpoint
    from policies.routing.fl_a2c.networks import WEIGHTS_VARIABLE, save_arrays
    from policies.routing.fl_a2c.trainer import Trainer
    from policies.routing.shells import PAPER_SHELL, shell_network
    from skyslice.errors import InputError
    from workbench.cli.progress_bar import progress_bar
    from workbench.workers import open_workers

    if overrides and scenario is None:
        raise InputError("--set changes a scenario, so name one, such as default")
    if out.is_dir():
        raise InputError(f"--out {out}: is a folder; name a file, such as {out / 'fl-a2c.npz'}")
    network = (
        open_network(scenario, [*(overrides or ()), "ground.antennas=unlimited"])
        if scenario
        else shell_network(PAPER_SHELL)
    )
    settings = Training(seed=seed, episodes=episodes, aggregate_slots=aggregate_slots)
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
    save_arrays(out, actor=trainer.merged_actor())
    print(f"Wrote {out}. To route by it, set {WEIGHTS_VARIABLE}={out.resolve()}")
