import os
from typing import Annotated

import typer

from workbench.cli.options import RunFolder


def command(
    host: Annotated[str, typer.Argument(help="A name from `skyslice hosts`, or a satellite.")],
    words: Annotated[list[str], typer.Argument(metavar="-- COMMAND...")],
    run: RunFolder = None,
) -> None:
    """Run a program on a host or a satellite. Its exit status is the program's."""
    from emulation.live.runs import find_run, host_command

    with find_run(run) as found:
        program = host_command(found, host, words)
    os.execvp(program[0], program)
