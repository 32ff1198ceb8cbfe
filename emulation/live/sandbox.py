"""A run from the inside: build the network, wait for its routes, keep it moving, and end."""

import math
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from typing import Any, assert_never

import msgspec

from emulation.live.apps import Apps
from emulation.live.fabric import Fabric
from emulation.live.function_host import FunctionHost
from emulation.live.messages import ControllerState, Start, ToSandbox
from emulation.live.prompt import show_prompt
from emulation.live.readiness import Readiness, convergence
from emulation.live.remote_rows import RemoteRows
from emulation.live.routers.routers import Routers
from emulation.live.runs import SOCKET_NAME
from emulation.live.scheduler import EventScheduler
from emulation.live.server import serve
from emulation.live.succession import Succession
from emulation.live.switches import Switches
from emulation.live.traffic.client import TrafficProcess
from policies.congestion import qlcc_names
from policies.registry import look_in
from skyslice.clock import RunIdentity
from skyslice.control.inputs import (
    FunctionsFound,
    FunctionsRunning,
    RadioStatus,
)
from skyslice.errors import InputError, RunError
from skyslice.garbage import collect_seldom
from skyslice.hosts import Host
from skyslice.network import Network
from skyslice.protocol.channel import Channel, Failed, Outbox
from skyslice.protocol.controller_requests import (
    AnyRequest,
    FromMaster,
    Hello,
    ReadRadios,
    ReadState,
    RunFunctions,
    SavedState,
    SaveState,
    SetQueueRanks,
    WriteRows,
)
from skyslice.protocol.run_socket import (
    GetStatus,
    LiveHost,
    OpenHost,
    Phase,
    SetFault,
    Status,
    Stop,
    Tap,
)
from skyslice.record.folder import SCENARIO_FILE
from skyslice.record.rows import EventRow
from skyslice.record.store import Recorder
from skyslice.scenario import load_scenario
from skyslice.scenario.faults import Fault
from skyslice.scenario.loader import parse_section
from skyslice.workload.congestion import congestion_controls
from skyslice.workload.load import peak_load

#: The clock starts this long after the controller is found, so that routes are in place by then.
LEAD_S, LEAD_PER_SWITCH_S = 2.0, 0.015
#: The controller has judged a window by this long after its end.
_JUDGED_AFTER_S = 0.7


class Sandbox:
    def __init__(self, start: Start, launcher: Outbox) -> None:
        self._runtime, self._has_arp, self._launcher = start.runtime, start.arp, launcher
        self._folder = (start.runtime / "out").resolve()
        self._network = Network(load_scenario(self._folder / SCENARIO_FILE))
        self._recorder = Recorder(self._folder, self._network.scenario, "live")
        self._recorder.note(**self._network.station_names)
        self._recorder.note(live_satellites=self._network.satellites)
        self._remote_rows = RemoteRows(self._recorder, self._network.scenario.slicing.window_s)
        self._status = Status(self._folder)
        self.ready, self.stopping = threading.Event(), threading.Event()
        self._identity: RunIdentity | None = None
        self._controller = ControllerState()
        self._hello: Hello | None = None
        self._succession = Succession()

    def listen(self, launcher: Channel) -> None:
        """Take the launcher's messages, until it is gone."""
        with suppress(OSError):
            while True:
                if isinstance(message := launcher.receive(ToSandbox), ControllerState):
                    self._controller = message
                else:
                    self._answer(message)

    def run(self, duration_s: float | None) -> None:
        with ExitStack() as stack:
            stack.callback(self._recorder.close)
            self._build(stack)
            self._set_status(phase=Phase.WAITING)
            if not self._become_ready():
                return
            ready_s, control_bytes = self._now(), self.fabric.layer.control_bytes()
            self._scheduler.start_recording(ready_s)
            self._recorder.note(ready_s=ready_s)
            self._traffic.start()
            self._apps.start(self._network.scenario.apps)
            self._set_status(phase=Phase.READY, ready_s=ready_s)
            self.ready.set()
            lasted = self._advance_until(lambda: self._now() >= ready_s + (duration_s or math.inf))
            if self._network.scenario.control.has_routers:
                bits = 8 * (self.fabric.layer.control_bytes() - control_bytes)
                self._recorder.note(figures={"routing_kbps": bits / 1e3 / (self._now() - ready_s)})
            self._end()
            # A run that has no duration is meant to be stopped.
            self._recorder.note(complete=lasted or duration_s is None)

    def _become_ready(self) -> bool:
        """Returns False if the run was stopped first."""
        nodes = self.fabric.nodes
        has_converged = convergence(nodes) if isinstance(nodes, Routers) else None
        if not self._advance_until(has_converged or (lambda: self._controller.is_listening)):
            return False
        self._start_clock()
        readiness = Readiness(self._network, self._traffic, self._has_arp, self._now())

        def is_ready() -> bool:
            nodes.check()
            return readiness.has_come(self._now(), self._controller, self._hello)

        return self._advance_until(is_ready)

    def _end(self) -> None:
        self._set_status(phase=Phase.ENDING)
        self._remote_rows.end_s = end_s = self._now()
        self._recorder.note(end_s=end_s)
        self._scheduler.stop_recording(end_s)
        self._traffic.stop()
        self._apps.stop()
        # The links keep moving while the last packets land, and the last window is judged.
        window_s = self._network.scenario.slicing.window_s
        judged_s = end_s // window_s * window_s + _JUDGED_AFTER_S
        while not self._traffic.finished.is_set() or self._apps.running() or self._now() < judged_s:
            self._scheduler.advance(self._now())
            time.sleep(0.05)
        self._check_traffic()
        self._recorder.note(planned_load=asdict(peak_load(self._network, end_s)))

    def _check_traffic(self) -> None:
        if self._traffic.has_failed:
            raise RunError(f"the traffic process failed; see {self._folder / 'emulator.log'}")

    def _build(self, stack: ExitStack) -> None:
        network = self._network
        self._traffic = TrafficProcess(network, self._recorder)
        self._congestion = {name: name for name in congestion_controls(network.scenario)}
        hints = []
        for name in qlcc_names(network.scenario):
            from emulation.congestion import KernelQlcc

            look_in(network.scenario.python_path)
            kernel = stack.enter_context(KernelQlcc(network.scenario.policy(name)))
            self._congestion[name] = kernel.name
            hints.append(kernel.hint)
        self.fabric = fabric = Fabric(network, self._runtime, self._congestion, self._has_arp)

        self._scheduler = EventScheduler(fabric, self._recorder, self._launcher.put, hints)
        stack.callback(self._scheduler.close)
        self._functions = FunctionHost(fabric, self._folder, self._recorder, self._now)
        stack.callback(self._functions.run, {})
        self._scheduler.advance(-1)
        with ThreadPoolExecutor(1) as pool:
            starting = pool.submit(self._start_nodes)
            stack.enter_context(fabric.layer)
            starting.result()
        for app in network.scenario.apps:
            fabric.open(app.host)
        self._apps = Apps(fabric.open, self._folder, self._recorder, self._now)
        self._set_status(hosts=self._listed(fabric.hosts), terminals=self._listed(fabric.terminals))
        serve(self._runtime / SOCKET_NAME, self._answer)

    def _start_nodes(self) -> None:
        if isinstance(nodes := self.fabric.nodes, Routers):
            nodes.start(self._now)
        else:
            nodes.start(self.fabric.layer, self._note_fallback)

    def _listed(self, hosts: list[Host]) -> tuple[LiveHost, ...]:
        stations, slices = self._network.stations, self._network.scenario.slices
        return tuple(
            LiveHost(each.name, stations[each.station].name, slices[each.slice].name, each.address)
            for each in hosts
        )

    def _note_fallback(self, node: int, reason: str) -> None:
        event = EventRow(max(0.0, self._now()), "fast_path_off", self._network.names[node], reason)
        self._recorder.add([event])

    def _start_clock(self) -> None:
        lead_s = LEAD_S + LEAD_PER_SWITCH_S * self._network.nodes
        socket = str(self._runtime / SOCKET_NAME)
        identity = RunIdentity.starting_in(lead_s, self._network.fingerprint, socket)
        self.fabric.layer.rewind(-identity.now())
        if isinstance(self.fabric.nodes, Switches):
            self.fabric.nodes.describe(str(identity))
        self._traffic.connect(identity, self.fabric, self._congestion, self._scheduler)
        self._recorder.note(origin_unix_s=identity.origin_unix_s)
        self._identity = identity
        self._set_status(phase=Phase.CONNECTING, identity=str(identity))

    def _advance_until(self, condition: Callable[[], bool]) -> bool:
        """Keep the links moving. Returns False if the run was stopped first."""
        while not self.stopping.is_set():
            if condition():
                return True
            self._check_traffic()
            next_s = self._scheduler.advance(self._now())
            self.stopping.wait(max(0.0, next_s - self._now()))
        return False

    def _now(self) -> float:
        return self._identity.now() if self._identity else -LEAD_S

    def _set_status(self, **changes: Any) -> None:
        self._status = msgspec.structs.replace(self._status, **changes)
        self._launcher.put(self._status)

    def _answer(self, request: AnyRequest) -> object:
        if isinstance(request, FromMaster):
            self._succession.admit(request)
        match request:
            case GetStatus():
                return self._status
            case Stop():
                self.stopping.set()
            case Hello(refusal):
                # Once the run is up, a wrong controller costs it nothing but new routes.
                self._hello = self._hello if self.ready.is_set() and refusal else request
                return FunctionsFound(self._functions.running())
            case SaveState():
                self._succession.save(request)
            case ReadState():
                kept = self._succession
                return SavedState(kept.settings, kept.grant, self._remote_rows.judged_s)
            case ReadRadios():
                return RadioStatus(self._scheduler.rain)
            case WriteRows():
                self._remote_rows.write(request)
            case RunFunctions(rates_bps):
                return FunctionsRunning(self._functions.run(rates_bps))
            case SetFault(table, heal):
                fault = parse_section(Fault, table, "fault")
                return self._scheduler.set_fault(fault, heal, self._now())
            case Tap(nodes, seconds):
                if isinstance(self.fabric.nodes, Switches):
                    self.fabric.nodes.agent.tap(nodes, seconds)
            case SetQueueRanks(ranks):
                self.fabric.set_queue_ranks(ranks)
            case OpenHost(name):
                return self.fabric.open(name, awaits_routes=self._hello is not None)
            case _:
                assert_never(request)
        return None


def main(launcher: Channel) -> None:
    """Never returns: every process of the run dies with this one."""
    signal.signal(signal.SIGINT, lambda *_: None)
    collect_seldom()
    start: Start = launcher.receive(Start)
    outbox = Outbox(launcher)

    @contextmanager
    def ending_on_error() -> Iterator[None]:
        try:
            yield
        except (InputError, RunError) as error:
            outbox.put(Failed.of(error))
            outbox.close()
            os._exit(1)
        except BaseException:
            traceback.print_exc()
            os._exit(1)

    def run() -> None:
        with ending_on_error():
            sandbox.run(start.duration_s)
        outbox.close()
        os._exit(0)

    with ending_on_error():
        sandbox = Sandbox(start, outbox)
    threading.Thread(target=sandbox.listen, args=[launcher], daemon=True).start()
    thread = threading.Thread(target=run)
    thread.start()
    if start.prompt:
        sandbox.ready.wait()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            show_prompt(sandbox.fabric)
        finally:
            sandbox.stopping.set()
    thread.join()
