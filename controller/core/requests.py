"""What the core asks of the policies, and what they answer. `controller.jobs` runs them."""

from dataclasses import dataclass, field
from typing import NamedTuple

from controller.core.grants import Grant
from skyslice.arrays import Floats, Ints
from skyslice.control.inputs import Observation
from skyslice.geometry.nodes import Node
from skyslice.graph import Graph, Path
from skyslice.scenario.schema import Slice
from skyslice.slices import Pair, SliceIndex


@dataclass(frozen=True)
class SlicingRequest:
    """Answered with a `Grant`."""

    window: int
    #: The slices as they are now: an operator may change them while the network runs.
    slices: tuple[Slice, ...]
    #: The satellite link's rate per block in that window, by station and direction.
    rate_per_block_bps: Floats
    #: The window before, if it was observed.
    observation: Observation | None


@dataclass(frozen=True)
class RoutingRequest:
    """Answered with `PairPaths`."""

    t_s: float
    #: The slices that name the policy now.
    slices: tuple[SliceIndex, ...]
    graph: Graph
    #: The stations to route between: a row of source and destination for each pair.
    pairs: Ints
    pair_bps: dict[SliceIndex, Floats]
    #: All traffic on each link, shape (links, 2).
    load_bps: Floats


@dataclass(frozen=True)
class PlacementRequest:
    """Answered with `Placements`."""

    t_s: float
    graph: Graph
    #: Each chain's measured load, and the satellites that run its functions now.
    rate_bps: dict[SliceIndex, float]
    current: dict[SliceIndex, tuple[Node, ...]]


class HashedPath(NamedTuple):
    nodes: Path
    #: How many of the pair's hash buckets take this path.
    buckets: int


class Placement(NamedTuple):
    """For each function of a chain: its satellite, and the rate that its CPU share carries."""

    satellites: tuple[Node, ...]
    rate_bps: tuple[float, ...]


#: A pair that is left out takes the base routes.
PairPaths = dict[Pair, tuple[HashedPath, ...]]
#: A chain that is left out stays where it is.
Placements = dict[SliceIndex, Placement]


@dataclass
class Requests:
    slicing: SlicingRequest | None = None
    #: By routing policy.
    routing: dict[str, RoutingRequest] = field(default_factory=dict)
    placement: PlacementRequest | None = None


@dataclass
class Answers:
    """Those that have come since the last step. They may be to earlier requests."""

    grant: Grant | None = None
    routing: dict[str, PairPaths] = field(default_factory=dict)
    placements: Placements | None = None
