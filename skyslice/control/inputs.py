"""Everything that a controller's core can be told. Live switches and models tell it the same."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from skyslice.arrays import Floats
from skyslice.control.desired import Instance
from skyslice.geometry.nodes import Node, Port
from skyslice.links.attenuation import Rain
from skyslice.slices import Pair, SliceIndex


@dataclass(frozen=True, eq=False)
class Observation:
    """A window that has ended: the peak and the last sample of demand, and the mean offered.

    Its arrays have `Network.pool_shape`, and NaN where a station's counters did not come.
    """

    start_s: float
    peak_bps: Floats
    last_bps: Floats
    mean_bps: Floats
    dropped_bps: Floats
    #: For each slice that has its own routes, what passed from each station to each other.
    pair_bps: Mapping[SliceIndex, Floats] = field(default_factory=dict)
    port_bps: Mapping[Port, float] = field(default_factory=dict)
    #: The mean wait in each radio queue.
    queued_s: Floats = field(default_factory=lambda: np.full(1, np.nan))

    def both_ways_bps(self, pair: Pair) -> float:
        rates = self.pair_bps[pair.slice]
        return float(rates[pair.source, pair.destination] + rates[pair.destination, pair.source])


@dataclass(frozen=True)
class PortStatus:
    port: Port
    has_carrier: bool


@dataclass(frozen=True)
class SwitchStatus:
    node: Node
    #: Whether it cannot be told anything. It may still forward by the rules that it has.
    is_silent: bool


@dataclass(frozen=True, eq=False)
class RadioStatus:
    #: At the stations and gateways where it rains.
    rain: dict[Node, Rain]


@dataclass(frozen=True)
class FunctionsFound:
    """The chain functions that an earlier controller left running."""

    instances: tuple[Instance, ...]


@dataclass(frozen=True)
class FunctionsRunning:
    """The chain functions that run, now that the network has acted on what was desired."""

    instances: tuple[Instance, ...]


@dataclass(frozen=True)
class ScenarioChanged:
    """An operator has changed slices or policies, and `Network.scenario` has the new ones."""


Input = (
    Observation
    | PortStatus
    | SwitchStatus
    | RadioStatus
    | FunctionsFound
    | FunctionsRunning
    | ScenarioChanged
)
