"""Says why a probe was lost, from the contact plan and the faults."""

import math

import numpy as np

from skyslice.network import Network
from skyslice.paths import shortest_trees

#: A probe sent this long before a fault may meet it, and one this long after may find it unmended.
_BEFORE_FAULT_S, _AFTER_FAULT_S = 1.0, 5.0


class Losses:
    """The causes are `fault`, `coverage`, `handover` and `other`, in that order of precedence."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._guard_s = max(1.0, network.scenario.handover.overlap_s / 2)
        self._faulty: list[list[float]] = []
        self._reach: dict[int, np.ndarray] = {}

    def set_faulty(self, now: float, faulty: bool) -> None:
        """Say whether any fault holds from now on."""
        was = bool(self._faulty) and math.isinf(self._faulty[-1][1])
        if faulty and not was:
            self._faulty = [*self._faulty[-3:], [now, math.inf]]
        elif was and not faulty:
            self._faulty[-1][1] = now

    def connected(self, t_s: float, source: int, destination: int) -> bool:
        """Whether the contact plan has a way between two stations in that second."""
        if (second := max(0, math.floor(t_s))) not in self._reach:
            network = self._network
            trees = shortest_trees(network.graph(second), network.station_nodes, once=True)
            self._reach = {key: each for key, each in self._reach.items() if key > second - 16}
            self._reach[second] = np.isfinite(trees.delay_s[:, network.satellites :])
        return bool(self._reach[second][source, destination])

    def cause(self, t_s: float, source: int, destination: int) -> str:
        if any(
            start - _BEFORE_FAULT_S <= t_s <= end + _AFTER_FAULT_S for start, end in self._faulty
        ):
            return "fault"
        network = self._network
        start_s, end_s = t_s - self._guard_s, t_s + self._guard_s + 0.5
        seconds = range(math.floor(start_s), math.floor(end_s) + 1)
        ends = network.satellites + source, network.satellites + destination
        own = [each for each in network.plan.handovers(start_s, end_s) if each.station in ends]
        if not all(each.had_room for each in own) or not all(
            self.connected(second, source, destination) for second in seconds
        ):
            return "coverage"
        # Any link that comes or goes may move this pair's route, not only the pair's own.
        for each in network.plan.contacts(start_s, end_s):
            if start_s <= each.end_s <= end_s or max(start_s, 0) < each.start_s <= end_s:
                return "handover"
        return "other"
