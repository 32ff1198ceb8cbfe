"""Keeps the link layer's peers and delays true to the orbits and faults."""

from pathlib import Path

import numpy as np

from emulation.fabric import Fabric
from emulation.links.layer import TracePlace
from skyslice.arrays import Floats
from skyslice.contacts.contact import Contact
from skyslice.faults import Faults
from skyslice.linkbudget import rain_limits
from skyslice.network import light_time_s
from skyslice.paths import shortest_trees
from skyslice.traces import read_trace

#: In this time a satellite's range changes by under a kilometre, at a time scale of 1.
TICK_S = 0.1


class Mover:
    """Make it before the link layer is entered, and call `move` when it says."""

    def __init__(self, fabric: Fabric, faults: Faults, control_delays_s: Floats) -> None:
        self._fabric = fabric
        self._network = network = fabric.network
        self._faults = faults
        self._control_delays_s = control_delays_s
        self._known_control_s = np.zeros(network.nodes)
        self._traces: dict[Path, TracePlace] = {}
        for path in {change.trace for change in network.scenario.links.changes if change.trace}:
            trace = read_trace(path)
            self._traces[path] = fabric.layer.add_trace(trace.bin_s, trace.rate_bps, trace.delay_s)
        #: The contacts that have carrier.
        self.contacts: list[Contact] = []
        self._links = self._ports = np.zeros((0, 2), np.int64)
        self._changes = self._second = -1

    def move(self, now: float) -> float:
        """Returns when to move again. Before the clock starts, the sky stands still."""
        network, t_s = self._network, max(0.0, now)
        soon = network.plan.contacts(t_s, t_s + TICK_S)
        contacts = self._faults.working([c for c in soon if c.up_s <= t_s < c.down_s])
        changes = network.link_rules.changes_made(t_s)
        rewired = contacts != self.contacts or changes != self._changes
        if rewired:
            self.contacts, self._changes = contacts, changes
            self._configure(t_s)
        self._set_delays(t_s + TICK_S / 2 * (now >= 0))
        if rewired:
            peers = np.full(len(self._fabric.layer.ports), -1)
            peers[self._ports] = self._ports[:, ::-1]
            self._fabric.layer.set_peers(peers)
        if int(now) != self._second:
            self._second = int(now)
            self._measure_control(t_s)
        delays_s = self._known_control_s.copy()
        delays_s[list(self._faults.nodes("control"))] = np.nan
        self._control_delays_s[:] = delays_s
        moments = (moment for each in soon for moment in (each.up_s, each.down_s) if moment > t_s)
        return min(now + TICK_S, min(moments, default=np.inf))

    def _configure(self, t_s: float) -> None:
        layer, ports, rules = self._fabric.layer, self._fabric.ports, self._network.link_rules
        ends = [(c.a, c.b, ports[c.a, c.a_port], ports[c.b, c.b_port]) for c in self.contacts]
        self._links, self._ports = np.hsplit(np.array(ends, np.int64).reshape(-1, 4), 2)
        self._rate_bps = 1e6 * rules.setting("rate_mbps", self._links, t_s)
        for field, key, scale in (
            ("queue_packets", "queue_packets", 1),
            ("loss", "loss", 1),
            ("jitter_s", "jitter_ms", 1e-3),
        ):
            layer.ports[field][self._ports] = scale * rules.setting(key, self._links, t_s)[:, None]
        if self._traces:
            traces = rules.traces(self._links, t_s)
            for row, pair in enumerate(self._ports.tolist()):
                for port in pair:
                    layer.follow(port, self._traces[traces[row]] if row in traces else None)

    def _set_delays(self, t_s: float) -> None:
        network, table = self._network, self._fabric.layer.ports
        delay_s = light_time_s(network.sky.positions(t_s), *self._links.T)
        station = self._links[:, 1] - network.satellites
        rate_bps = np.repeat(self._rate_bps[:, None], 2, axis=1)
        fade_db = self._faults.fade_db()[station.clip(0)] * (station >= 0)
        turn_packets = np.zeros_like(self._ports)
        if (wet := fade_db > 0).any():
            faded_bps, packets = rain_limits(network.scenario, delay_s[wet], fade_db[wet])
            rate_bps[wet] = np.minimum(rate_bps[wet], faded_bps[:, ::-1])
            turn_packets[wet] = packets[:, ::-1]
        table["turn_packets"][self._ports] = turn_packets
        table["rate_bps"][self._ports] = rate_bps
        table["delay_s"][self._ports] = delay_s[:, None]

    def _measure_control(self, t_s: float) -> None:
        """The delay from the controller's station. A node that is cut off keeps its last one."""
        network = self._network
        name = network.scenario.control.station or network.stations[0].name
        root = np.array([network.node(name, "control.station")])
        delay_s = shortest_trees(network.graph_of(self.contacts, t_s), root).delay_s[0]
        self._known_control_s = np.where(np.isfinite(delay_s), delay_s, self._known_control_s)
