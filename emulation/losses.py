"""Says why a probe was lost, from where it was last seen, the contact plan and the faults."""

import math
from collections import deque
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from skyslice.control.sites import controller_nodes
from skyslice.geometry.nodes import Node, StationIndex
from skyslice.links.faults import Faults, FaultSpan
from skyslice.network import Network
from skyslice.paths import shortest_trees
from skyslice.record.rows import LinkDrop, LossCause

#: How long after it heals a fault can still cost packets. A switch needs its rules again.
_AFTERMATH_S = {"link": 1.0, "rain": 1.0, "satellite": 5.0, "control": 5.0, "controller": 5.0}
#: A frame that is on its way may meet a fault that starts this long after it was last seen.
_FLIGHT_S = 0.2
#: A probe that is last seen this long after it was sent has been held in a queue.
_HELD_S = 1.0


@dataclass(frozen=True)
class LastSeen:
    """Where a lost probe's journey ended."""

    t_s: float
    #: The switch that it never left, or the two ends of the link that it never got across.
    nodes: tuple[Node, ...]
    #: Why that link dropped it.
    dropped: LinkDrop | None = None
    #: The path of its pair's last probe to come back. One that found no route would have taken it.
    usual_path: tuple[Node, ...] = ()


class _Lapse(NamedTuple):
    """A time in which the machine did not keep up."""

    start_s: float
    end_s: float
    #: The switch that dropped frames, or None if the whole emulator stood still.
    node: int | None


class Losses:
    """A fault counts only where the probe met it."""

    def __init__(self, network: Network, faults: Faults | None = None) -> None:
        self._network = network
        self._faults = faults
        self._guard_s = max(1.0, network.scenario.handover.overlap_s / 2)
        self._lapses: deque[_Lapse] = deque(maxlen=1000)
        self._reach: dict[int, np.ndarray] = {}

    def note_lapse(self, start_s: float, end_s: float, node: int | None = None) -> None:
        """The machine did not keep up: in one switch, or at all."""
        self._lapses.append(_Lapse(start_s, end_s, node))

    def connected(self, t_s: float, source: StationIndex, destination: StationIndex) -> bool:
        """Whether the contact plan has a way between two stations in that second."""
        if (reach := self._reach.get(second := max(0, math.floor(t_s)))) is None:
            network = self._network
            trees = shortest_trees(network.graph(second), network.station_nodes, once=True)
            reach = np.isfinite(trees.delay_s[:, network.station_nodes])
            kept = {key: each for key, each in self._reach.items() if key > second - 16}
            self._reach = kept | {second: reach}
        return bool(reach[source, destination])

    def cause(
        self,
        t_s: float,
        source: StationIndex,
        destination: StationIndex,
        last: LastSeen | None = None,
        metered: bool = False,
    ) -> LossCause:
        """Of a probe sent between two stations at `t_s`. By default it never left the first."""
        network = self._network
        ends = network.roles.station_node(source), network.roles.station_node(destination)
        last = last or LastSeen(t_s, ends[:1])
        if last.dropped == LinkDrop.LOSS:
            return LossCause.LINK
        if self._met_lapse(t_s, last):
            return LossCause.MACHINE
        recent = self._faults.recent if self._faults is not None else ()
        faults = [each for each in recent if _may_harm(each, last.t_s)]
        if network.scenario.control.has_routers:
            faults = [each for each in faults if each.kind not in ("control", "controller")]
        if any(self._met(fault, t_s, last, ends, metered) for fault in faults):
            return LossCause.FAULT
        if _is_at_station(last, ends) and self._cut_apart(faults, ends, last.t_s):
            return LossCause.FAULT
        if last.dropped == LinkDrop.QUEUE:
            return LossCause.QUEUE
        if self._had_no_controller(faults):
            return LossCause.FAULT
        start_s, end_s = t_s - self._guard_s, t_s + self._guard_s + 0.5
        seconds = range(math.floor(start_s), math.floor(end_s) + 1)
        own = [each for each in network.plan.handovers(start_s, end_s) if each.station in ends]
        if not all(each.had_room for each in own) or not all(
            self.connected(second, source, destination) for second in seconds
        ):
            return LossCause.COVERAGE
        # Any link that comes or goes may move this pair's route, not only the pair's own.
        for each in network.plan.contacts(start_s, end_s):
            if start_s <= each.end_s <= end_s or max(start_s, 0) < each.start_s <= end_s:
                return LossCause.HANDOVER
        return LossCause.OTHER

    def _met_lapse(self, sent_s: float, last: LastSeen) -> bool:
        return any(
            each.start_s - _FLIGHT_S <= last.t_s and sent_s <= each.end_s
            for each in tuple(self._lapses)
            if each.node is None or last.nodes == (each.node,)
        )

    def _met(
        self,
        fault: FaultSpan,
        sent_s: float,
        last: LastSeen,
        ends: tuple[Node, Node],
        metered: bool,
    ) -> bool:
        if fault.kind == "controller":
            return False  # No path leads through one.
        if fault.kind == "rain":
            # It takes rate from its station's links and meters, and breaks no route.
            is_squeezed = last.dropped == LinkDrop.QUEUE or (metered and len(last.nodes) == 1)
            was_held = last.t_s > sent_s + _HELD_S
            return (is_squeezed or was_held) and fault.nodes <= set(last.nodes)
        if last.dropped == LinkDrop.QUEUE:
            return False
        if fault.kind == "control":
            # Its routes cannot move while it, or a station's own satellite, cannot be told.
            return fault.nodes <= {*last.nodes, *ends, *self._neighbours(ends, last.t_s)}
        if len(last.nodes) == 2:
            return fault.nodes <= set(last.nodes)
        # It vanished in a switch: one that is dead, or that has a port without carrier.
        (node,) = last.nodes
        if node in fault.nodes:
            return True
        if fault.kind == "satellite" and fault.nodes <= self._neighbours((node,), last.t_s):
            return True
        usual_links = pairwise(last.usual_path) if _is_at_station(last, ends) else ()
        return any(fault.nodes <= set(link) for link in usual_links)

    def _had_no_controller(self, faults: list[FaultSpan]) -> bool:
        down = {node for each in faults if each.kind == "controller" for node in each.nodes}
        return bool(down) and down.issuperset(controller_nodes(self._network))

    def _cut_apart(self, faults: list[FaultSpan], ends: tuple[Node, Node], t_s: float) -> bool:
        """Whether faults took the only ways that the coming second has, so that it has no route."""
        network, second = self._network, max(0, math.ceil(t_s))
        broken = [each.nodes for each in faults if each.kind in ("link", "satellite")]
        if not broken or not self.connected(second, *map(network.roles.station_at, ends)):
            return False
        contacts = network.plan.routable(second, second)
        working = [c for c in contacts if not any(nodes <= {c.a, c.b} for nodes in broken)]
        trees = shortest_trees(network.graph_of(working, second), np.array(ends[:1]), once=True)
        return bool(np.isinf(trees.delay_s[0, ends[1]]))

    def _neighbours(self, nodes: tuple[Node, ...], t_s: float) -> set[Node]:
        """The nodes that the contact plan links to any of these, at about that time."""
        contacts = self._network.plan.contacts(t_s - self._guard_s, t_s + self._guard_s)
        return {c.b if c.a in nodes else c.a for c in contacts if c.a in nodes or c.b in nodes}


def _may_harm(fault: FaultSpan, t_s: float) -> bool:
    return fault.start_s - _FLIGHT_S <= t_s <= fault.end_s + _AFTERMATH_S[fault.kind]


def _is_at_station(last: LastSeen, ends: tuple[Node, Node]) -> bool:
    return len(last.nodes) == 1 and last.nodes[0] in ends
