"""A slice's `chain` of functions, and the `[chaining]` table."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from skyslice.scenario.section import InputFile, Name, PlacedPath, Section
from skyslice.scenario.traffic import PacketBytes

MAX_FUNCTIONS = 8
#: A frame that would wait longer than this for its function's share of the CPU is dropped.
FUNCTION_QUEUE_S = 0.25

Port = Annotated[int, Field(ge=1, le=65_535, strict=True)]


class FunctionSettings(Section):
    kind: Literal["firewall", "monitor", "command"]
    cycles_per_packet: float = Field(default=50_000, ge=1, le=1e12)
    #: A firewall drops the TCP and UDP packets of these ports.
    block_ports: tuple[Port, ...] = ()
    #: The program and its arguments; no shell reads them.
    command: tuple[str, ...] = ()
    #: Where a command runs: the scenario's folder, unless it names another. None for other kinds.
    directory: PlacedPath | None = Field(default=None, validate_default=True)

    @field_validator("command", mode="before")
    @classmethod
    def _argument_list(cls, command: Any) -> Any:
        if isinstance(command, str):
            raise ValueError('write a list of arguments, such as ["python3", "filter.py"]')
        return command

    @field_validator("directory", mode="before")
    @classmethod
    def _beside_scenario(cls, directory: Any, info: ValidationInfo) -> Any:
        return directory or (Path() if info.data.get("kind") == "command" else None)

    @field_validator("directory")
    @classmethod
    def _existing(cls, directory: Path | None, info: ValidationInfo) -> Path | None:
        if directory and info.data.get("kind") == "command" and not directory.is_dir():
            raise ValueError(f"there is no folder {directory}; paths are relative to the scenario")
        return directory

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        owners = {"block_ports": "firewall", "command": "command", "directory": "command"}
        for key, owner in owners.items():
            if getattr(self, key) and self.kind != owner:
                raise ValueError(f'{key} is for kind = "{owner}"; remove it from this {self.kind}')
        if self.kind == "firewall" and not self.block_ports:
            raise ValueError("a firewall needs ports to block, such as block_ports = [23]")
        if self.kind == "command" and not (self.command and self.command[0]):
            raise ValueError('name the program to run, such as command = ["python3", "filter.py"]')
        if any("\0" in argument for argument in self.command):
            raise ValueError("an argument of command holds a NUL character; remove it")
        return self


class ChainSettings(Section):
    source: Name
    destination: Name
    #: The planned load on each function, both directions together.
    rate_mbps: float = Field(default=1, ge=0.001, le=100_000)
    packet_bytes: PacketBytes = 1200
    functions: tuple[FunctionSettings, ...] = Field(min_length=1, max_length=MAX_FUNCTIONS)

    @model_validator(mode="after")
    def _check_ends(self) -> Self:
        if self.source == self.destination:
            raise ValueError(f"source and destination are both {self.source!r}; name two stations")
        return self


class Chaining(Section):
    placer: Name = "search"
    #: Each satellite's CPU. At the defaults it serves 2,000 packets a second, or 19.2 Mbit/s.
    cpu_mhz: float = Field(default=100, ge=0.001, le=1e7)
    #: The delay that moving one function has to save its chain.
    migration_ms: float = Field(default=1, ge=0, le=10_000)
    #: For `taca`: the source policy, from `skyslice train taca`.
    weights: InputFile | None = None
    #: For `taca`: the steps that it learns for in each window.
    learning_steps: int = Field(default=2000, ge=0, le=1_000_000)
