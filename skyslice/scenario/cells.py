"""The `[[cells]]` tables: stations that serve their users through a STAR-RIS."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from skyslice.scenario.section import InputFile, Name, Section

MAX_ELEMENTS = 4096
MAX_ANTENNAS = 64
#: The most users times antennas: the order of the matrix behind the optimiser's bound.
MAX_LINKS = 1024
MAX_RATE = 30

Mode = Literal["energy-splitting", "mode-switching", "time-switching"]
Headcount = Annotated[int, Field(ge=0, le=MAX_LINKS)]
#: In bit/s/Hz.
Rate = Annotated[float, Field(ge=0, le=MAX_RATE)]


class SurfaceSettings(Section):
    """A base station, a surface in a wall, and their policy. The defaults are the paper's."""

    policy: Name = "optimiser"
    weights: InputFile | None = None
    elements: int = Field(default=64, ge=1, le=MAX_ELEMENTS)
    antennas: int = Field(default=4, ge=1, le=MAX_ANTENNAS)
    indoors: Headcount = 2
    outdoors: Headcount = 2
    frequency_ghz: float = Field(default=3.5, ge=0.4, le=100)
    power_dbm: float = Field(default=20, ge=-50, le=80)
    noise_dbm: float = Field(default=-107, ge=-180, le=50)
    #: What the wall takes from an indoor user's direct link. None: there is no such link.
    wall_loss_db: float | None = Field(default=None, ge=0, le=200)
    mode: Mode = "energy-splitting"
    coupled_phases: bool = False
    phase_bits: int | None = Field(default=None, ge=1, le=8)
    csi_error: float = Field(default=0, ge=0, le=0.9)
    min_rate: Rate = 0

    @property
    def power_w(self) -> float:
        return 10 ** (self.power_dbm / 10) / 1000

    @model_validator(mode="after")
    def _check_phases(self) -> Self:
        if self.coupled_phases and self.phase_bits == 1:
            raise ValueError("coupled phases differ by 90°, which takes phase_bits of 2 or more")
        return self


class SliceUsers(Section):
    """One slice's users. What is left out is as the cell says."""

    indoors: Headcount | None = None
    outdoors: Headcount | None = None
    min_rate: Rate | None = None


class CellSettings(SurfaceSettings):
    """Here `indoors` and `outdoors` count each slice's users.

    One user left with nothing would stop a whole slice. So by default some signal gets through
    the wall, and each user has a minimum rate.
    """

    station: Name
    indoors: Headcount = 1
    outdoors: Headcount = 1
    wall_loss_db: float = Field(default=20, ge=0, le=200)
    min_rate: Rate = 0.5
    users: dict[Name, SliceUsers] = Field(default_factory=dict)
