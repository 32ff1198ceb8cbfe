"""`skyslice train allocators`."""

from pathlib import Path
from typing import Annotated

import typer

from workbench.cli.options import Overrides, ScenarioName
from workbench.cli.training import check_out, trained_on


def command(
    context: typer.Context,
    scenario: ScenarioName,
    out: Annotated[Path, typer.Option(help="What they learned.")] = Path("allocators.npz"),
    duration: Annotated[
        float | None, typer.Option(help="Scenario seconds to learn for, as for simulate.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Let a scenario's allocator and shadows learn in simulation, so that a run starts warm."""
    check_out(out)

    from controller.jobs.kinds import SLICING
    from controller.jobs.slicing import SlicingJob
    from policies.slicing import save_states
    from skyslice.errors import RunError
    from workbench.cli.progress_bar import progress_bar
    from workbench.engines import EngineName, check_duration, clock_seconds, open_runnable
    from workbench.learning.twin import PausingTwin

    check_duration(duration, "--duration")
    network = open_runnable(scenario, overrides)
    end_s = clock_seconds(EngineName.FLUID, network.scenario, duration)
    acting = network.scenario.slicing.allocator
    with progress_bar("Training", end_s) as show:
        twin = PausingTwin(network, end_s, SLICING, acting)
        job = SlicingJob(twin.network, acting)
        while not twin.is_over:
            answer = job.answer(twin.request)
            for event in (each for each in answer.events if each.kind == "fallback"):
                raise RunError(f"{event.subject} failed, and nothing was saved: {event.detail}")
            twin.answer(answer)
            show(twin.engine.elapsed_s)
    save_states(out, job.allocators, trained_on(context, network))
    print(f'Saved {out}. To use it, set warm_start = "{out}" under [slicing].')
