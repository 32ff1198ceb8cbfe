"""The options that choose workers."""

from typing import Annotated

import typer

WorkerCount = Annotated[
    int | None, typer.Option("--workers", min=1, max=1024, help="How many local processes.")
]
RayAddress = Annotated[
    str | None, typer.Option("--ray", metavar="HOST:PORT", help="Use this Ray cluster's workers.")
]
