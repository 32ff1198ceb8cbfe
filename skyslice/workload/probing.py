"""How often a scenario's probes are sent, and the load that they put on the meters."""

import math
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import combinations
from typing import Self

from skyslice.network import Network
from skyslice.scenario.traffic import MOST_PROBES_PER_S, ProbeSettings
from skyslice.slices import Pair

#: A whole frame: its headers, its number, its timing and the room for its trail.
PROBE_FRAME_BYTES = 178


class ProbeKind(StrEnum):
    #: Skips the meters, so that it measures the path alone.
    PATH = "path"
    #: Is metered like any packet of its slice.
    SLICE = "slice"


@dataclass(frozen=True)
class ProbeSchedule:
    """In each interval a pair of stations gets one path probe, and one probe for each slice."""

    settings: ProbeSettings
    stations: int
    slices: int
    #: With PoPs, a cell is probed only to its own.
    pop_of: tuple[int, ...] = ()

    @classmethod
    def of(cls, network: Network) -> Self:
        slices = len(network.scenario.slices)
        return cls(network.scenario.probes, len(network.stations), slices, tuple(network.pop_of))

    @cached_property
    def pairs(self) -> list[Pair]:
        """In the order in which they are probed, round after round. An echo tests the way back."""
        ends = list(enumerate(self.pop_of)) or list(combinations(range(self.stations), 2))
        return [Pair(index, *each) for index in range(self.slices) for each in ends]

    @property
    def gaps_s(self) -> dict[ProbeKind, float]:
        """The time from one probe to the next, for each kind that is turned on."""
        pairs = self._station_pairs
        rounds = {
            ProbeKind.PATH: (self.settings.path_interval_ms, pairs),
            ProbeKind.SLICE: (self.settings.slice_interval_ms, pairs * self.slices),
        }
        return {
            kind: max(interval_ms / 1000 / probes, 1 / MOST_PROBES_PER_S)
            for kind, (interval_ms, probes) in rounds.items()
            if interval_ms and probes
        }

    @property
    def meter_bps(self) -> float:
        """What slice probes and their echoes put through each meter, on average."""
        return self._round_bits / self._round_s

    def most_idle_bps(self, window_s: float) -> float:
        """The most that a meter can be offered over one window when it carries only probes."""
        if math.isinf(self._round_s):
            return 0.0
        return (math.ceil(window_s / self._round_s) + 1) * self._round_bits / window_s

    @property
    def _station_pairs(self) -> int:
        return len(self.pop_of) or math.comb(self.stations, 2)

    @property
    def _round_bits(self) -> int:
        return 8 * PROBE_FRAME_BYTES * (1 if self.pop_of else self.stations - 1)

    @property
    def _round_s(self) -> float:
        """The time in which every pair of every slice gets a slice probe."""
        gap_s = self.gaps_s.get(ProbeKind.SLICE)
        return gap_s * self._station_pairs * self.slices if gap_s else math.inf
