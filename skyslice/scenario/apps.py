"""The `[[apps]]` tables: a user's own programs on the hosts and satellites."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from skyslice.scenario.section import Name, PlacedPath
from skyslice.scenario.traffic import Timed


def _runnable(command: str | tuple[str, ...]) -> str | tuple[str, ...]:
    if not "".join(command).strip() or "\0" in "".join(command):
        raise ValueError('write a command, such as "ping -c 3 tokyo-video"')
    return command


#: A line for `sh`, or a program and its arguments.
Command = Annotated[str | tuple[str, ...], AfterValidator(_runnable)]


def words_of(command: Command) -> tuple[str, ...]:
    return ("sh", "-c", command) if isinstance(command, str) else command


class App(Timed):
    host: Name
    command: Command
    #: Where it runs. By default beside the scenario file.
    folder: PlacedPath = Field(default=Path(), validate_default=True)
