"""`skyslice train qlcc`."""

from pathlib import Path
from typing import Annotated

import typer

from skyslice.errors import InputError


def command(
    out: Annotated[Path, typer.Option(help="The table's file, ending in .npz.")] = Path("qlcc.npz"),
    seed: Annotated[int, typer.Option(min=0, help="Draws the links.")] = 1,
    generations: Annotated[int, typer.Option(min=1, help="Of search, after Q-learning.")] = 100,
    links: Annotated[
        int, typer.Option(min=1, max=500, help="Of each kind, in a generation of search.")
    ] = 16,
) -> None:
    """Learn QLCC's congestion-control table on random simulated links."""
    if out.suffix != ".npz" or out.is_dir() or not out.parent.is_dir():
        raise InputError(f"--out {out}: name a .npz file in a folder that exists")

    from itertools import count

    from policies.congestion.tables import write_table
    from policies.congestion.training import Settings, train
    from workbench.cli.progress_bar import progress_bar

    settings = Settings(search_generations=generations, links=links)
    with progress_bar("Training", settings.q_generations + generations) as show:
        done = count(1)
        trained = train(settings, seed, lambda: show(next(done)))
    write_table(out, trained.table)
    for stage, score in trained.scores.items():
        print(f"validation score, {stage}: {score:.4f}")
    print(f"wrote the best to {out}")
