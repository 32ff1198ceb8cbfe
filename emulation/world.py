"""What happens to the network as time passes: orbits, faults, handover hints, and their record."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from emulation.fabric import Fabric
from emulation.monitor import Monitor
from emulation.mover import Mover
from skyslice.arrays import Floats
from skyslice.faults import Faults
from skyslice.losses import Losses
from skyslice.record.planned import planned_rows
from skyslice.record.rows import Row
from skyslice.record.store import Recorder
from skyslice.scenario.faults import Fault


class World:
    """`hint` is given the address of each host whose station is handing over."""

    def __init__(
        self,
        fabric: Fabric,
        recorder: Recorder,
        control_delays_s: Floats,
        hint: Callable[[str], None] | None,
    ) -> None:
        self._fabric = fabric
        self._network = network = fabric.network
        self._recorder = recorder
        self._hint = hint if network.scenario.handover.hints else None
        self._faults = Faults(network)
        self._mover = Mover(fabric, self._faults, control_delays_s)
        self.losses = Losses(network)
        self.fade_db = self._faults.fade_db()
        self._dead: set[int] = set()
        self._daemons = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self._monitor: Monitor | None = None
        self._last_s = self._recorded_s = 0.0

    def start_recording(self, now: float) -> None:
        self._monitor = Monitor(self._fabric, now)
        self._recorded_s = now

    def stop_recording(self, now: float) -> None:
        with self._lock:
            self._record(now)
            self._monitor = None

    def advance(self, now: float) -> float:
        """Returns when to advance again."""
        with self._lock:
            next_s = self._apply(self._faults.advance(now) if self._monitor else [], now)
            if self._hint and now > self._last_s:
                for handover in self._network.plan.handovers(self._last_s, now):
                    for host in self._fabric.hosts:
                        if host.station == handover.station - self._network.satellites:
                            self._hint(host.address)
            self._last_s = max(0.0, now)
            interval_s = self._network.scenario.record.interval_s
            if now // interval_s > self._recorded_s // interval_s:
                self._record(now)
        return min(next_s, (now // interval_s + 1) * interval_s + 1e-4)

    def set_fault(self, fault: Fault, heal: bool, now: float) -> float:
        """Start or heal a fault by hand. Returns the time at which that was done."""
        with self._lock:
            self._apply((self._faults.heal if heal else self._faults.start)(fault, now), now)
        return now

    def _apply(self, events: list[Row], now: float) -> float:
        next_s = self._mover.move(now)
        if events:
            self._recorder.add(events)
            self.losses.set_faulty(now, bool(self._faults))
            self.fade_db = self._faults.fade_db()
            dead = self._faults.nodes("satellite")
            for node in dead ^ self._dead:
                switch = self._fabric.switches[node]
                self._daemons.submit(switch.crash if node in dead else switch.revive)
            self._dead = dead
        return next_s

    def _record(self, now: float) -> None:
        if self._monitor:
            planned = planned_rows(self._network, self._recorded_s, now)
            self._recorder.add(planned + self._monitor.rows(now))
            self._recorded_s = now
