"""`skyslice train starris`: trains the `ppo` surface policy."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from skyslice.errors import InputError, RunError
from workbench.cli.commands.starris import (
    Antennas,
    Elements,
    Indoors,
    Outdoors,
    PowerDbm,
    Seed,
    flag,
    surface_settings,
)
from workbench.cli.options import Overrides
from workbench.cli.training import OwnScenario, check_out, own_network, trained_on

if TYPE_CHECKING:
    from policies.starris.scene import Scene
    from skyslice.network import Network

UNSEEN_CHANNELS = 200


def command(
    context: typer.Context,
    scenario: OwnScenario = None,
    station: Annotated[
        str | None, typer.Option(help="Whose cell, if the scenario has several.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The weights file.")] = Path("starris.safetensors"),
    steps: Annotated[int, typer.Option(min=1, help="Channels to learn from.")] = 200_000,
    learning_rate: Annotated[float, typer.Option(help="Adam's step size.")] = 1e-3,
    elements: Elements = None,
    antennas: Antennas = None,
    indoors: Indoors = None,
    outdoors: Outdoors = None,
    power_dbm: PowerDbm = None,
    seed: Seed = 1,
    overrides: Overrides = None,
) -> None:
    """Train the STAR-RIS policy `ppo`, and score it on unseen channels."""
    settings = surface_settings(context.params)
    if not 0 < learning_rate <= 1:
        raise InputError(f"--learning-rate {learning_rate}: it must be above 0, and at most 1")
    check_out(out)
    network = own_network(scenario, overrides)
    if network and (given := sorted(settings.model_fields_set)):
        raise InputError(
            f"{flag(given[0])}: the scenario's cell sets that; use --set cells.0.{given[0]}"
        )
    if station and not network:
        raise InputError("--station chooses a scenario's cell, so name a scenario")

    import numpy as np

    from policies.starris import REGISTRY, Rules
    from policies.starris.env import Batch
    from policies.starris.scene import Scene
    from workbench.cli.progress_bar import progress_bar

    scene = _scene_of(network, station) if network else Scene(settings)
    with progress_bar("Training", steps) as show:
        from policies.starris import training
        from policies.starris.weights import save_weights

        hyper = training.Hyperparameters(learning_rate=learning_rate)
        agent = training.make_agent(scene, "aligned", seed, hyper)
        unseen = Batch(scene, "aligned", np.random.default_rng(seed), UNSEEN_CHANNELS)
        before = training.mean_sum_rate(agent, unseen)
        if not training.learn(agent, steps, show):
            raise RunError("training diverged, and nothing was saved; lower --learning-rate")
        save_weights(out, training.actor_layers(agent), trained_on(context, network))
        optimiser = REGISTRY.create("optimiser")
        draws = [unseen.channels[index] for index in range(UNSEEN_CHANNELS)]
        best = np.mean([optimiser.configure(each, Rules()).rates(each).sum() for each in draws])
    print(f"Mean sum rate on {UNSEEN_CHANNELS} unseen channels, in bit/s/Hz:")
    print(f"  untrained  {before:.2f}")
    print(f"  trained    {training.mean_sum_rate(agent, unseen):.2f}")
    print(f"  optimiser  {best:.2f}")
    print(f"Saved {out}. Use it as `weights` in a [[cells]] table, or with `starris --weights`.")


def _scene_of(network: "Network", station: str | None) -> "Scene":
    from policies.starris.cell import check_cell, scene_of

    cells = {cell.station: cell for cell in network.scenario.cells}
    if not cells:
        raise InputError("the scenario has no surface to train for; add a [[cells]] table")
    if station is None and len(cells) == 1:
        (station,) = cells
    if station not in cells:
        raise InputError(f"--station: name one that has a cell: {', '.join(cells)}")
    slices = [each.name for each in network.scenario.slices]
    check_cell(cells[station].model_copy(update={"weights": None}), slices)
    return scene_of(cells[station], slices)
