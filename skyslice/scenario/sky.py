"""The `[constellation]` and `[ground]` tables."""

import unicodedata
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, field_validator, model_validator

from skyslice.scenario.files import DataFile, PathForm, TableForm, described, file_form
from skyslice.scenario.section import LEAST, MOST, Name, Positive, Section

MAX_SATELLITES = 50_000
MAX_STATIONS, MAX_TERMINALS = 1_000, 250
Terminals = Annotated[int, Field(ge=1, le=MAX_TERMINALS)]


class Walker(Section):
    """Circular orbits in Walker's notation i: t/p/f. A star spreads its planes over 180°."""

    inclination_deg: float = Field(ge=0, le=180)
    satellites: int = Field(ge=1, le=MAX_SATELLITES)
    planes: int = Field(ge=1, le=MAX_SATELLITES)
    phasing: int = Field(default=0, ge=0, le=MAX_SATELLITES)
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


class ShellNear(Section):
    """The shell nearest these figures; without an altitude, the largest of that inclination."""

    inclination_deg: float = Field(ge=0, le=180)
    altitude_km: Positive | None = None


def _form(value: Any) -> str:
    return "<many>" if isinstance(value, list | tuple | dict | Section) else "<one>"


def _shell_form(value: Any) -> str:
    return "<word>" if isinstance(value, str) else _form(value)


#: A shell's number, counting from the largest; or its figures; or every shell.
ShellChoice = Annotated[
    Annotated[int, Field(ge=1, le=MAX_SATELLITES), Tag("<one>")]
    | Annotated[ShellNear, Tag("<many>")]
    | Annotated[Literal["all"], Tag("<word>")],
    Discriminator(_shell_form),
]


class Corridor(Section):
    """Which satellites of a large shell get a switch in a live run without the fast path."""

    #: A network of no more satellites and stations than this runs whole.
    whole_up_to: int = Field(default=150, ge=0, le=MOST)
    horizon_s: int = Field(default=90, ge=1, le=1_000_000)
    #: How many laser hops from a route the corridor reaches. One is room for every detour.
    margin_hops: int = Field(default=1, ge=1, le=100)
    #: The corridor itself, once it has been worked out. The network has no other satellites.
    satellites: tuple[Name, ...] = Field(default=(), max_length=MAX_SATELLITES)


class ConstellationSettings(Section):
    walker: Walker | None = None
    elements: DataFile | None = None
    links: DataFile | None = None
    shell: ShellChoice = 1
    lasers: bool = True
    polar_cutoff_deg: float | None = Field(default=None, ge=LEAST, le=90)
    corridor: Corridor = Corridor()

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if (self.walker is None) == (self.elements is None):
            raise ValueError("give either walker or elements, and not both")
        if self.links and not self.elements:
            raise ValueError("links names rows of an element file, so it needs elements")
        if self.shell != 1 and (self.walker or self.links):
            raise ValueError("shell picks from an element file whose links are inferred; remove it")
        if self.links and self.elements:
            file = described(self.elements)
            if file.where or file.bad_rows == "skip":
                raise ValueError("links counts every record of elements, so none can be left out")
        if self.links and not self.lasers:
            raise ValueError("links lists lasers, but lasers is false; remove one of the two")
        return self


class Site(Section):
    """A station given by its coordinates."""

    name: Name
    lat: float = Field(ge=-90, le=90)
    lon: float = Field(ge=-180, le=360)
    elevation_m: float = Field(default=0, ge=-500, le=50_000)
    #: By default `ground.terminals`.
    terminals: Terminals | None = None
    #: By default the nearest, if there are any.
    pop: Name | None = None

    @field_validator("name")
    @classmethod
    def _no_control_characters(cls, name: str) -> str:
        if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
            raise ValueError("a name cannot hold control characters; remove them")
        return name


_Entry = Annotated[
    Annotated[Name, Tag("<one>")] | Annotated[Site, Tag("<many>")], Discriminator(_form)
]
_Entries = Annotated[tuple[_Entry, ...], Field(min_length=1, max_length=MAX_STATIONS)]


def _sites_form(value: Any) -> str:
    return "<many>" if isinstance(value, list | tuple) else file_form(value)


def _ground_sites_form(value: Any) -> str:
    return "<word>" if value == "starlink" else _sites_form(value)


_ListForm = Annotated[_Entries, Tag("<many>")]
_Sites = Annotated[PathForm | TableForm | _ListForm, Discriminator(_sites_form)]
#: As `_Sites`, or the name of the list that comes with Skyslice.
_GroundSites = Annotated[
    PathForm | TableForm | _ListForm | Annotated[Literal["starlink"], Tag("<word>")],
    Discriminator(_ground_sites_form),
]


class GroundSettings(Section):
    stations: _Sites
    gateways: _GroundSites | None = None
    pops: _GroundSites | None = None
    #: Stations, gateways and PoPs of those lists that the network is not to have.
    leave_out: tuple[Name, ...] = ()
    #: A PoP that is further than this from every listed gateway gets one of its own.
    pop_gateway_km: Positive | None = None
    gateway_antennas: int = Field(default=8, ge=2, le=32)
    #: The length of a fibre, in great circles.
    fibre_stretch: float = Field(default=1.5, ge=1, le=10)
    min_elevation_deg: float = Field(default=10, ge=0, lt=90)
    max_range_km: Positive | None = None
    antennas: Annotated[int, Field(ge=1, le=16)] | Literal["unlimited"] = 4
    relays: bool = False
    #: The users at each station that does not say how many it has.
    terminals: Terminals = 1

    @model_validator(mode="after")
    def _check_access(self) -> Self:
        if (self.gateways is None) != (self.pops is None):
            raise ValueError("gateways lead to PoPs; give both gateways and pops, or neither")
        if self.pops and (self.relays or self.antennas == "unlimited"):
            raise ValueError('with pops, leave out relays and antennas = "unlimited"')
        return self
