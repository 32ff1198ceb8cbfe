"""`skyslice train starris`: trains the `ppo` surface policy."""

import os
from pathlib import Path
from typing import Annotated

import typer

from skyslice.errors import InputError, RunError
from workbench.cli.commands.starris import (
    Antennas,
    Elements,
    Indoors,
    Outdoors,
    PowerDbm,
    Seed,
    surface_settings,
)

UNSEEN_CHANNELS = 200


def command(
    context: typer.Context,
    out: Annotated[Path, typer.Option(help="The weights file.")] = Path("starris.safetensors"),
    steps: Annotated[int, typer.Option(min=1, help="Channels to learn from.")] = 200_000,
    learning_rate: Annotated[float, typer.Option(help="Adam's step size.")] = 1e-3,
    elements: Elements = None,
    antennas: Antennas = None,
    indoors: Indoors = None,
    outdoors: Outdoors = None,
    power_dbm: PowerDbm = None,
    seed: Seed = 1,
) -> None:
    """Train the STAR-RIS policy `ppo`, and score it on unseen channels."""
    settings = surface_settings(context.params)
    if not 0 < learning_rate <= 1:
        raise InputError(f"--learning-rate {learning_rate}: it must be above 0, and at most 1")
    if out.is_dir() or not (out.parent.is_dir() and os.access(out.parent, os.W_OK)):
        raise InputError(f"--out {out}: name a file in a folder that exists and can be written")

    import numpy as np

    from policies.starris import REGISTRY, Rules
    from policies.starris.env import Batch
    from policies.starris.scene import Scene
    from workbench.cli.progress_bar import progress_bar

    scene = Scene(settings)
    with progress_bar("Training", steps) as show:
        from policies.starris import training
        from policies.starris.weights import save_weights

        hyper = training.Hyperparameters(learning_rate=learning_rate)
        agent = training.make_agent(scene, "aligned", seed, hyper)
        unseen = Batch(scene, "aligned", np.random.default_rng(seed), UNSEEN_CHANNELS)
        before = training.mean_sum_rate(agent, unseen)
        if not training.learn(agent, steps, show):
            raise RunError("training diverged, and nothing was saved; lower --learning-rate")
        about = {"steps": agent.num_timesteps, "seed": seed, "learning_rate": learning_rate}
        about |= settings.model_dump(exclude_defaults=True)
        save_weights(out, training.actor_layers(agent), about)
        optimiser = REGISTRY.create("optimiser")
        draws = [unseen.channels[index] for index in range(UNSEEN_CHANNELS)]
        best = np.mean([optimiser.configure(each, Rules()).rates(each).sum() for each in draws])
    print(f"Mean sum rate on {UNSEEN_CHANNELS} unseen channels, in bit/s/Hz:")
    print(f"  untrained  {before:.2f}")
    print(f"  trained    {training.mean_sum_rate(agent, unseen):.2f}")
    print(f"  optimiser  {best:.2f}")
    print(f"Saved {out}. Use it as `weights` in a [[cells]] table, or with `starris --weights`.")
