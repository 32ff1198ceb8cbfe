"""Keeps the links' peers, delays and rates true to the orbits, the settings and the faults."""

from collections.abc import Callable

import numpy as np

from emulation.conditions import LinkConditions
from emulation.live.fabric import Fabric
from emulation.live.messages import ControlDelays
from skyslice.arrays import Floats
from skyslice.contacts.contact import Contact
from skyslice.control.sites import controller_nodes
from skyslice.geometry.nodes import Node
from skyslice.links.faults import Faults
from skyslice.paths import shortest_trees

#: In this time a satellite's range changes by under a kilometre, at a time scale of 1.
TICK_S = 0.1
_READ_AHEAD_S = 2.0


class LinkUpdater:
    """Make it before the link layer is entered, and call `update` when it says."""

    def __init__(
        self, fabric: Fabric, faults: Faults, tell_relay: Callable[[ControlDelays], None]
    ) -> None:
        self._fabric, self._layer = fabric, fabric.layer
        self._network = network = fabric.network
        self._faults = faults
        self._tell_relay = tell_relay
        self._conditions = LinkConditions(network)
        fabric.layer.tables.access[:] = self._conditions.access
        self._trace_places = {
            path: fabric.layer.add_trace(trace.bin_s, trace.rate_bps, trace.delay_s)
            for path, trace in self._conditions.traces.items()
        }
        #: The contacts that have carrier, and how many of `links.changes` have been made.
        self._contacts: list[Contact] = []
        self._changes = -1
        #: The contacts to which the plan gives carrier, and until when at least they stay the same.
        self._planned: list[Contact] = []
        self._planned_until_s = 0.0
        self._set_arcs(0.0)
        self._controllers = controller_nodes(network)
        no_delays_s = np.zeros((len(self._controllers), network.nodes))
        self._control = ControlDelays(no_delays_s, frozenset(), {})
        self._control_second: int | None = None

    def update(self, now: float) -> float:
        """Returns when to update again. Before the clock starts, the sky stands still."""
        t_s = max(0.0, now)
        if t_s >= self._planned_until_s:
            self._read_plan(t_s)
        contacts = self._faults.working(self._planned)
        changes = self._network.link_rules.changes_made(t_s)
        has_changed = contacts != self._contacts or changes != self._changes
        if has_changed:
            self._contacts, self._changes = contacts, changes
            self._set_arcs(t_s)
        self._set_delays_and_rates(t_s + TICK_S / 2 * (now >= 0))
        if has_changed:
            peers = np.full(len(self._layer.ports), -1)
            peers[self._ports] = self._ports.reshape(-1, 2)[:, ::-1].ravel()
            self._layer.set_peers(peers)
        self._update_control(now)
        return min(now + TICK_S, self._planned_until_s)

    def capacity_bps(self, start_s: float, end_s: float) -> Floats:
        """What each of the link layer's ports could carry between two times."""
        ports = self._layer.ports
        capacity_bps = ports["rate_bps"].copy()
        for arc, path in self._settings.traces.items():
            traced_bps = self._conditions.traces[path].mean_rate_bps(start_s, end_s)
            port = self._ports[arc]
            capacity_bps[port] = min(traced_bps, ports["most_bps"][port])
        return capacity_bps

    def _read_plan(self, t_s: float) -> None:
        soon = self._network.plan.contacts(t_s, t_s + _READ_AHEAD_S)
        self._planned = [each for each in soon if each.has_carrier(t_s)]
        moments = (moment for each in soon for moment in (each.up_s, each.down_s) if moment > t_s)
        self._planned_until_s = min([t_s + _READ_AHEAD_S, *moments])

    def _set_arcs(self, t_s: float) -> None:
        """An arc is one direction of a contact. It has the port by which frames enter it."""
        contacts, table = self._contacts, self._layer.ports
        arcs = [arc for each in contacts for arc in ((each.a, each.b), (each.b, each.a))]
        self._arcs = np.array(arcs, np.int64).reshape(-1, 2)
        ports = [self._fabric.ports[port] for each in contacts for port in each.ports]
        self._ports = np.array(ports, np.int64)
        self._settings = settings = self._conditions.at(self._arcs, t_s)
        table["queue_packets"][ports] = settings.queue_packets
        table["loss"][ports] = settings.loss
        table["jitter_s"][ports] = settings.jitter_s
        table["access"][ports] = settings.access
        for arc, port in enumerate(ports if self._trace_places else ()):
            path = settings.traces.get(arc)
            self._layer.follow(port, self._trace_places[path] if path else None)

    def _set_delays_and_rates(self, t_s: float) -> None:
        table, ports = self._layer.ports, self._ports
        positions = self._network.sky.positions(t_s)
        light_s = self._network.sky.propagation_s(positions, *self._arcs.T)
        rain = self._conditions.in_rain(self._arcs, positions, self._faults.rain())
        table["turn_packets"][ports] = rain.turn_packets
        table["most_bps"][ports] = rain.most_bps
        table["rate_bps"][ports] = np.minimum(self._settings.rate_bps, rain.most_bps)
        table["delay_s"][ports] = light_s + self._settings.fixed_s

    def _update_control(self, now: float) -> None:
        """Tell the relay each second, and at once when a control fault starts or heals."""
        cut: frozenset[Node] = frozenset(self._faults.nodes("control"))
        faults = {
            self._controllers.index(at): how for at, how in self._faults.controllers().items()
        }
        has_changed = (cut, faults) != (self._control.cut, self._control.faults)
        if int(now) != self._control_second or has_changed:
            self._control_second = int(now)
            self._control = ControlDelays(self._control_delays_s(max(0.0, now)), cut, faults)
            self._tell_relay(self._control)

    def _control_delays_s(self, t_s: float) -> Floats:
        """From each controller's station. A node that has no path to it keeps its last delay."""
        graph = self._network.graph_of(self._contacts, t_s)
        delay_s = shortest_trees(graph, np.array(self._controllers)).delay_s
        return np.where(np.isfinite(delay_s), delay_s, self._control.one_way_s)
