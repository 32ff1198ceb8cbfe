"""The `[[apps]]` tables: a user's own programs on the hosts."""

from pathlib import Path

from pydantic import Field, field_validator

from skyslice.scenario.section import Name, PlacedPath
from skyslice.scenario.traffic import Timed


class App(Timed):
    host: Name
    #: A line for `sh`, or a program and its arguments.
    command: str | tuple[str, ...]
    #: Where it runs. By default beside the scenario file.
    folder: PlacedPath = Field(default=Path(), validate_default=True)

    @field_validator("command")
    @classmethod
    def _runnable(cls, command: str | tuple[str, ...]) -> str | tuple[str, ...]:
        if not "".join(command).strip() or "\0" in "".join(command):
            raise ValueError('write a command, such as "ping -c 3 tokyo-video"')
        return command
