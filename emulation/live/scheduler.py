"""Makes each thing happen when it is due: link updates, faults, handover hints and the record."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from emulation.live.fabric import Fabric
from emulation.live.link_updater import LinkUpdater
from emulation.live.messages import ControlDelays
from emulation.live.monitor import Monitor
from emulation.losses import Losses
from policies.congestion.layout import NOTICE_S
from skyslice.errors import InputError, RunError
from skyslice.links.attenuation import load_models
from skyslice.links.faults import Faults
from skyslice.record.planned import planned_rows
from skyslice.record.rows import EventRow
from skyslice.record.store import Recorder
from skyslice.scenario.faults import Fault

#: Another thread works out the contact plan this far ahead, so that links never wait for it.
_PLANNED_AHEAD_S = 90


class EventScheduler:
    """Each of `hints` is given the address of a host that is about to hand over, and how soon."""

    def __init__(
        self,
        fabric: Fabric,
        recorder: Recorder,
        tell_relay: Callable[[ControlDelays], None],
        hints: Sequence[Callable[[str, float], None]],
    ) -> None:
        self._fabric = fabric
        self._network = network = fabric.network
        self._recorder = recorder
        self._hints = hints if network.scenario.handover.hints else ()
        self._faults = Faults(network)
        self._links = LinkUpdater(fabric, self._faults, tell_relay)
        self.losses = Losses(network, self._faults)
        self.rain = self._faults.rain()
        self._dead: set[int] = set()
        self._daemons = ThreadPoolExecutor(1)
        self._planner = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self._monitor: Monitor | None = None
        self._last_s = self._recorded_s = self._due_s = 0.0

    def start_recording(self, now: float) -> None:
        self._monitor = Monitor(self._fabric, self._links, self.losses, now)
        self._recorded_s = self._due_s = now

    def stop_recording(self, now: float) -> None:
        with self._lock:
            self._note_pause(now)
            self._record(now)
            self._monitor = None

    def close(self) -> None:
        """Wait for the satellites that are being revived, so that their events are recorded."""
        self._daemons.shutdown()
        self._planner.shutdown(cancel_futures=True)

    def notice_pause(self, now: float) -> None:
        """For a thread that may have woken from a pause before the one that advances."""
        with self._lock:
            self._note_pause(now)

    def advance(self, now: float) -> float:
        """Returns when to advance again."""
        with self._lock:
            self._note_pause(now)
            events = self._faults.advance(now) if self._monitor else []
            self._due_s = self._links.update(now)
            self._apply(events)
            if self._hints and now > self._last_s:
                self._give_hints(now)
            self._last_s = max(0.0, now)
            interval_s = self._network.scenario.record.interval_s
            if now // interval_s > self._recorded_s // interval_s:
                self._record(now)
                self._planner.submit(self._network.plan.contacts, now, now + _PLANNED_AHEAD_S)
        return min(self._due_s, (now // interval_s + 1) * interval_s + 1e-4)

    def set_fault(self, fault: Fault, heal: bool, now: float) -> float:
        """Start or heal a fault by hand. Returns the time at which that was done."""
        if fault.rain_mm_h:
            load_models("rain")  # That takes a second, for which the links must not wait.
        with self._lock:
            events = (self._faults.heal if heal else self._faults.start)(fault, now)
            self._links.update(now)
            revivals = self._apply(events)
        for revival in revivals:
            if problem := revival.result():
                raise InputError(f"{fault.nodes[0]} is still down: {problem}")
        return now

    def _give_hints(self, now: float) -> None:
        coming_s = self._changing(self._last_s + NOTICE_S, now + NOTICE_S)
        for host in (*self._fabric.hosts, *self._fabric.terminals) if coming_s else ():
            for hint in self._hints if host.station in coming_s else ():
                hint(host.address, coming_s[host.station] - now)

    def _changing(self, start_s: float, end_s: float) -> dict[int, float]:
        """When each station's links hand over, or are reconfigured, in [start_s, end_s)."""
        network, cycle = self._network, self._network.handover_cycle
        if network.scenario.access.reconfigure_every_s and cycle and cycle.next_s(start_s) < end_s:
            return dict.fromkeys(range(len(network.cells)), cycle.next_s(start_s))
        handovers = network.plan.handovers(start_s, end_s)
        return {network.roles.station_at(each.station): each.resumed_s for each in handovers}

    def _note_pause(self, now: float) -> None:
        if self._monitor:
            self._monitor.note_pause(self._due_s, now)

    def _apply(self, events: list[EventRow]) -> list[Future[str | None]]:
        """Record faults' events, and kill or revive their switches. Returns the revivals."""
        if not events:
            return []
        self.rain = self._faults.rain()
        dead = self._faults.nodes("satellite")
        for node in dead - self._dead:
            self._daemons.submit(self._fabric.crash, node)
        healing = {self._network.names[node]: node for node in self._dead - dead}
        self._dead = dead
        waiting = [
            each for each in events if each.detail == "satellite" and each.subject in healing
        ]
        self._recorder.add([each for each in events if each not in waiting])
        return [self._daemons.submit(self._revive, healing[each.subject], each) for each in waiting]

    def _revive(self, node: int, healed: EventRow) -> str | None:
        """A satellite has healed only once it forwards again. Returns why it does not."""
        try:
            self._fabric.revive(node)
        except (InputError, RunError, OSError) as error:
            with self._lock:
                if node not in self._dead:
                    self._faults.start(Fault(kind="satellite", nodes=(healed.subject,)), healed.t_s)
                    self._dead = self._dead | {node}
            self._recorder.add([healed._replace(kind="revive_failed", detail=str(error))])
            return str(error)
        self._recorder.add([healed])
        return None

    def _record(self, now: float) -> None:
        if self._monitor:
            planned = planned_rows(self._network, self._recorded_s, now)
            self._recorder.add(planned + self._monitor.rows(now))
            self._recorded_s = now
