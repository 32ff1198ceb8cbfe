"""The `[constellation]` and `[ground]` tables."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from skyslice.scenario.section import InputFile, Name, Positive, Section

MAX_SATELLITES = 50_000
MAX_STATIONS = 1_000


class Walker(Section):
    """Circular orbits in Walker's notation i: t/p/f. A star spreads its planes over 180°."""

    inclination_deg: float = Field(ge=0, le=180)
    satellites: int = Field(ge=1, le=MAX_SATELLITES)
    planes: int = Field(ge=1)
    phasing: int = Field(default=0, ge=0)
    altitude_km: float = Field(ge=160, le=40_000)
    pattern: Literal["delta", "star"] = "delta"

    @model_validator(mode="after")
    def _check_counts(self) -> Self:
        if self.satellites % self.planes:
            raise ValueError(
                f"{self.satellites} satellites do not divide into {self.planes} planes; "
                "make satellites a multiple of planes"
            )
        if self.phasing >= self.planes:
            raise ValueError(f"phasing must be less than the {self.planes} planes")
        return self


class ConstellationSettings(Section):
    walker: Walker | None = None
    elements: InputFile | None = None
    links: InputFile | None = None
    polar_cutoff_deg: float | None = Field(default=None, gt=0, le=90)

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if (self.walker is None) == (self.elements is None):
            raise ValueError("give either walker or elements, and not both")
        if self.links and not self.elements:
            raise ValueError("links names rows of an element file, so it needs elements")
        return self


class Site(Section):
    """A station given by its coordinates."""

    name: Name
    lat: float = Field(ge=-90, le=90)
    lon: float = Field(ge=-180, le=360)
    elevation_m: float = Field(default=0, ge=-500, le=50_000)


def _form(value: Any) -> str:
    return "<many>" if isinstance(value, list | tuple | dict | Site) else "<one>"


_Entry = Annotated[
    Annotated[Name, Tag("<one>")] | Annotated[Site, Tag("<many>")], Discriminator(_form)
]
_Entries = Annotated[tuple[_Entry, ...], Field(min_length=1, max_length=MAX_STATIONS)]


class GroundSettings(Section):
    stations: Annotated[
        Annotated[InputFile, Tag("<one>")] | Annotated[_Entries, Tag("<many>")],
        Discriminator(_form),
    ]
    min_elevation_deg: float = Field(default=10, ge=0, lt=90)
    max_range_km: Positive | None = None
    antennas: Annotated[int, Field(ge=1, le=16)] | Literal["unlimited"] = 2
    relays: bool = False
