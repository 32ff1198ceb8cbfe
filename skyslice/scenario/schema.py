"""The whole scenario, and its slices.

Every time in a scenario is in wall seconds since the run's clock started. `time_scale` speeds
up the orbits and nothing else.
"""

from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from skyslice.scenario.access import Access, RainSettings
from skyslice.scenario.apps import App
from skyslice.scenario.cells import CellSettings
from skyslice.scenario.chains import Chaining, ChainSettings
from skyslice.scenario.control import Control
from skyslice.scenario.faults import Fault, RandomFaults
from skyslice.scenario.links import Handover, Links
from skyslice.scenario.policies import ChosenPolicy, PolicySettings
from skyslice.scenario.radio import Radio
from skyslice.scenario.section import (
    LEAST,
    MOST,
    InputFile,
    Name,
    NonNegative,
    PlacedPath,
    Positive,
    Section,
)
from skyslice.scenario.sky import ConstellationSettings, GroundSettings
from skyslice.scenario.sla import Sla
from skyslice.scenario.traffic import ProbeSettings, Traffic, Workload

MAX_SLICES, MAX_BLOCKS = 64, 10_000
#: The one slice of a scenario that lists none.
DEFAULT_SLICE = "default"
#: The routing that the base routes give every slice, with no policy to ask.
BASE_ROUTING = "min-delay"


Blocks = Annotated[int, Field(ge=1, le=MAX_BLOCKS)]


class Slicing(Section):
    allocator: Name = "forecast"
    shadow: tuple[Name, ...] = ()
    window_s: float = Field(default=1, ge=0.5, le=3600)
    resource_blocks: Blocks = 200
    #: The stations whose pools have another number of blocks.
    pools: dict[Name, Blocks] = Field(default_factory=dict)
    warm_start: InputFile | None = None


class EmulationSettings(Section):
    #: False sends every frame through Open vSwitch at every hop.
    fast_path: bool = True
    #: Whether hosts find each other by ARP. By default they do if a run has only users' apps.
    arp: bool | None = None


class Record(Section):
    interval_s: float = Field(default=1, ge=0.1, le=60)


class Slice(Section):
    name: Name
    routing: Name = BASE_ROUTING
    delta: float = Field(default=0.01, ge=LEAST, le=1 - LEAST)
    priority: int = Field(default=0, ge=-MOST, le=MOST)
    guaranteed_mbps: NonNegative = 0.05
    max_mbps: Positive | None = None
    #: The rate that each active terminal is owed. What it offers beyond that is not demand.
    user_mbps: Positive | None = None
    congestion: Name | None = None
    chain: ChainSettings | None = None
    traffic: tuple[Traffic, ...] = ()
    sla: Sla | None = None

    @property
    def has_router(self) -> bool:
        return self.routing != BASE_ROUTING

    @property
    def has_own_routes(self) -> bool:
        """Whether routes of its own lie above the base. Its demand is then counted by pair."""
        return self.has_router or self.chain is not None

    @model_validator(mode="after")
    def _check_rates(self) -> Self:
        if self.max_mbps is not None and self.max_mbps < self.guaranteed_mbps:
            raise ValueError(
                f"max_mbps ({self.max_mbps:g}) is below guaranteed_mbps "
                f"({self.guaranteed_mbps:g}); raise the one or lower the other"
            )
        return self


class Scenario(Section):
    """A checked scenario, with a field for each key of its file. It cannot be changed."""

    format: Literal[1] = 1
    start: datetime | None = None
    seed: int = Field(default=1, ge=0, lt=2**63)
    time_scale: float = Field(default=1, ge=0.01, le=100)
    #: Where `module:Class` policies are looked for. Loading sets it to the scenario's folder.
    python_path: tuple[PlacedPath, ...] = ()
    constellation: ConstellationSettings
    ground: GroundSettings
    handover: Handover = Handover()
    links: Links = Links()
    radio: Radio = Radio()
    access: Access = Access()
    rain: RainSettings = RainSettings()
    slicing: Slicing = Slicing()
    slices: tuple[Slice, ...] = Field(
        default=(Slice(name=DEFAULT_SLICE),), min_length=1, max_length=MAX_SLICES
    )
    workloads: tuple[Workload, ...] = Field(default=(), max_length=100)
    apps: tuple[App, ...] = Field(default=(), max_length=1000)
    control: Control = Control()
    emulation: EmulationSettings = EmulationSettings()
    record: Record = Record()
    probes: ProbeSettings = ProbeSettings()
    faults: tuple[Fault, ...] = Field(default=(), max_length=10_000)
    random_faults: RandomFaults | None = None
    cells: tuple[CellSettings, ...] = ()
    chaining: Chaining = Chaining()
    policies: dict[Name, PolicySettings] = Field(default_factory=dict)

    def policy(self, name: str) -> ChosenPolicy:
        """What a name under `allocator`, `shadow`, `routing`, `placer` or `policy` stands for."""
        if (table := self.policies.get(name)) is None:
            return ChosenPolicy.of(name)
        settings = table.model_dump(
            exclude={"use", "pickled", *([] if table.weights else ["weights"])}
        )
        return ChosenPolicy(name, table.pickled or table.use or name, settings)

    @property
    def has_fast_path(self) -> bool:
        return self.emulation.fast_path and not self.control.has_routers

    @property
    def routers(self) -> dict[str, tuple[int, ...]]:
        """Each routing policy besides the base, and the slices that name it."""
        names = dict.fromkeys(each.routing for each in self.slices if each.has_router)
        return {
            name: tuple(index for index, each in enumerate(self.slices) if each.routing == name)
            for name in names
        }

    @property
    def policy_names(self) -> set[str]:
        """Every name that it gives as a policy."""
        slicing = self.slicing.allocator, *self.slicing.shadow
        routing, surfaces = (s.routing for s in self.slices), (c.policy for c in self.cells)
        senders = (place for each in self.slices for place in (each, *each.traffic))
        congestion = (name for place in senders if (name := getattr(place, "congestion", None)))
        return {*slicing, *routing, *surfaces, *congestion, self.chaining.placer}

    @property
    def queue_ranks(self) -> list[int]:
        """Each slice's queue on a link: one for each priority, and queue 0 goes first."""
        order = sorted({each.priority for each in self.slices}, reverse=True)
        return [order.index(each.priority) for each in self.slices]

    @field_validator("start")
    @classmethod
    def _in_utc(cls, start: datetime | None) -> datetime | None:
        return start and start.replace(tzinfo=start.tzinfo or UTC).astimezone(UTC)

    @field_validator("python_path")
    @classmethod
    def _each_once(cls, folders: tuple[Path, ...]) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(folders))

    @field_validator("slices")
    @classmethod
    def _distinct(cls, slices: tuple[Slice, ...]) -> tuple[Slice, ...]:
        for name, count in Counter(each.name for each in slices).items():
            if count > 1:
                raise ValueError(f"{count} slices are named {name!r}; give each its own name")
        return slices

    @model_validator(mode="after")
    def _slas_can_be_measured(self) -> Self:
        for index, each in enumerate(self.slices):
            probed = set(each.sla.objectives if each.sla else ()) - {"loss", "throughput_mbps"}
            if probed and not self.probes.slice_interval_ms:
                raise ValueError(
                    f"slices.{index}.sla: {min(probed)} is measured by probes; "
                    "set probes.slice_interval_ms above 0"
                )
        return self
