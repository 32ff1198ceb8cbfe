"""Which ports have carrier, by the contact plan and the faults, and what the controller hears."""

import math
from collections import deque
from dataclasses import dataclass

from emulation.losses import Losses
from skyslice.contacts.contact import Contact, peers_of
from skyslice.control.inputs import Input, PortStatus, RadioStatus, SwitchStatus
from skyslice.geometry.nodes import Node, Port
from skyslice.links.faults import Faults
from skyslice.network import Network
from skyslice.record.rows import EventRow

#: Faults start and heal on this grid, as they do live.
FAULT_TICKS_PER_S = 10
#: How long the controller takes to hear of a failure and to have new rules in place.
REACTION_S = 0.2
#: The contact plan is read in stretches of this length.
_BLOCK_S = 16


@dataclass(frozen=True)
class _Broken:
    #: Those that should have carrier and do not.
    ports: frozenset[Port] = frozenset()
    #: Those that the controller cannot reach.
    switches: frozenset[Node] = frozenset()


class LinkStatus:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._faults = Faults(network)
        scenario = network.scenario
        #: A second copy runs ahead, to find when the first will change.
        can_change = scenario.faults or scenario.random_faults or scenario.rain.file
        self._faults_ahead = Faults(network) if can_change else None
        self._ticks_ahead = 0
        self._fault_times: deque[float] = deque()
        self.losses = Losses(network, self._faults)
        self.rain = self._faults.rain()
        #: The node at the far end of each port that has carrier. Replaced on a change.
        self.peers: dict[Port, Node] = {}
        #: What the controller knows to be broken, and what it will hear at later times.
        self._known = _Broken()
        self._unheard: deque[tuple[float, _Broken]] = deque()
        self._inputs: list[Input] = []
        self._block: list[Contact] = []
        self._block_end_s = self._change_s = 0.0
        self._stops_s: list[float] = []

    @property
    def silent(self) -> frozenset[Node]:
        """The switches that the controller knows it cannot reach."""
        return self._known.switches

    def take_inputs(self) -> list[Input]:
        """What the controller has heard since the last call."""
        inputs, self._inputs = self._inputs, []
        return inputs

    def advance(self, now: float) -> list[EventRow]:
        """Returns the faults' events."""
        network, events = self._network, self._faults.advance(now)
        if now >= self._block_end_s:
            self._block_end_s = math.floor(now) + _BLOCK_S
            self._block = network.plan.contacts(now, self._block_end_s)
            # A link that comes or goes matters at that moment only if routes are on it then.
            stops_s = [c.up_s for c in self._block if c.up_s > c.start_s]
            stops_s += [c.down_s for c in self._block if c.down_s < c.end_s]
            self._stops_s = stops_s + [each.at_s for each in network.scenario.links.changes]
        if events:
            self.rain = self._faults.rain()
            self._inputs.append(RadioStatus(self.rain))
        if events or now >= self._change_s:
            self._rewire(now)
        known = self._known
        while self._unheard and self._unheard[0][0] <= now:
            _, known = self._unheard.popleft()
        if known is not self._known:
            self._tell_controller(known)
        return events

    def next_stop_s(self, now: float, limit_s: float) -> float:
        """The first moment after now at which a path may change, or else the limit."""
        ahead = self._faults_ahead
        while ahead is not None and (t_s := self._ticks_ahead / FAULT_TICKS_PER_S) <= limit_s:
            self._ticks_ahead += 1
            if ahead.advance(t_s):
                self._fault_times.append(t_s)
        while self._fault_times and self._fault_times[0] <= now:
            self._fault_times.popleft()
        stops_s = (*self._stops_s, *self._fault_times, *(t_s for t_s, _ in self._unheard))
        return min([limit_s, *(t_s for t_s in stops_s if t_s > now)])

    def _rewire(self, now: float) -> None:
        planned = [each for each in self._block if each.has_carrier(now)]
        working = self._faults.working(planned)
        if (peers := peers_of(working)) != self.peers:
            self.peers = peers
        moments = (t_s for each in self._block for t_s in (each.up_s, each.down_s) if t_s > now)
        self._change_s = min([self._block_end_s, *moments])
        failed = set(planned).difference(working)
        broken = _Broken(
            frozenset(port for each in failed for port in each.ports), self._faults.silent()
        )
        if broken != (self._unheard[-1][1] if self._unheard else self._known):
            self._unheard.append((round(now + REACTION_S, 6), broken))

    def _tell_controller(self, new: _Broken) -> None:
        old, self._known = self._known, new
        self._inputs += [
            SwitchStatus(node, is_silent=node in new.switches)
            for node in old.switches ^ new.switches
        ]
        self._inputs += [
            PortStatus(port, has_carrier=port not in new.ports)
            for port in old.ports | new.ports
            if port.node not in new.switches
        ]
