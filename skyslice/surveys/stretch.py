"""How the contact plan's routes compare with those that unlimited antennas would give."""

from dataclasses import dataclass

import numpy as np

from skyslice.arrays import Floats
from skyslice.graph import Graph
from skyslice.network import Network
from skyslice.paths import shortest_trees

#: Many stations have enough pairs for a percentile in fewer moments, and each moment costs more.
MOST_MOMENTS, FEWEST_MOMENTS, _STATION_MOMENTS = 120, 12, 6000
_GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True, eq=False)
class RouteSurvey:
    """One-way delays, shape (moments, pairs of stations). They are infinite without a path."""

    planned_s: Floats
    unlimited_s: Floats

    @property
    def unreachable_pairs(self) -> int:
        """The pairs that have no path at one or more of the moments."""
        return int(np.isinf(self.planned_s).any(axis=0).sum())

    @property
    def unreachable_share(self) -> float:
        """The share of pairs and moments with no path."""
        return float(np.isinf(self.planned_s).sum() / max(1, self.planned_s.size))

    @property
    def avoidable_share(self) -> float:
        """The share of pairs and moments with no path, where unlimited antennas have one."""
        avoidable = np.isinf(self.planned_s) & np.isfinite(self.unlimited_s)
        return float(avoidable.sum() / max(1, avoidable.size))

    @property
    def stretches(self) -> Floats:
        """Delay over that with unlimited antennas, for each pair and moment that has a path."""
        joined = np.isfinite(self.planned_s) & np.isfinite(self.unlimited_s)
        return self.planned_s[joined] / self.unlimited_s[joined]


def survey_routes(network: Network, until_s: float, moments: int | None = None) -> RouteSurvey:
    """The least delay of every pair, at moments from the start of the run until `until_s`."""
    if moments is None:
        moments = min(MOST_MOMENTS, max(FEWEST_MOMENTS, _STATION_MOMENTS // len(network.stations)))
    # Multiples of the golden ratio spread evenly, and fall in step with no handover interval.
    times_s = until_s * np.sort(np.arange(1, moments + 1) * _GOLDEN_RATIO % 1)
    planned_s, unlimited_s = [], []
    for t_s in times_s.tolist():
        planned_s.append(_pair_delays_s(network, network.graph(t_s)))
        unlimited_s.append(_pair_delays_s(network, network.unlimited_graph(t_s, t_s)))
    return RouteSurvey(np.array(planned_s), np.array(unlimited_s))


def _pair_delays_s(network: Network, graph: Graph) -> Floats:
    stations = network.station_nodes
    delay_s = shortest_trees(graph, stations).delay_s[:, stations]
    return delay_s[np.triu(network.talks)]
