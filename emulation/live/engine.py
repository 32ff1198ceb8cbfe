"""The live engine: the emulated network and, unless one runs elsewhere, its controller."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from emulation.live.controller_process import OWN_APP, ControllerProcess
from emulation.live.launch import Emulation
from emulation.live.machine import check_machine
from emulation.live.relay import ControllerAddress
from emulation.live.runs import host_command
from policies.pickling import pickle_factories, with_saved_factories
from skyslice.network import Network
from skyslice.protocol.run_socket import SetFault
from skyslice.record.folder import write_scenario
from skyslice.surveys.corridor import for_live, run_length_s

MOST_RESTARTS = 3
_POLL_S = 0.05


class LiveEngine:
    """`controller` is the apps to start one with, or the address of one that runs elsewhere."""

    def __init__(
        self,
        network: Network,
        duration_s: float | None = None,
        controller: Sequence[str] | ControllerAddress | None = None,
        prompt: bool = False,
    ) -> None:
        # A controller that runs elsewhere works out the scenario's own corridor, not a wider one.
        is_elsewhere = isinstance(controller, ControllerAddress)
        self.network = network = for_live(network, None if is_elsewhere else duration_s)
        self._duration_s = run_length_s(network, duration_s)
        network.plan.contacts(0, 0)  # Refuses a scenario that has no plan.
        check_machine(network)
        self._pickles = pickle_factories(network.scenario)
        self._wanted_controller, self._prompt = controller or [OWN_APP], prompt
        self._emulation: Emulation | None = None
        self._restarts = 0
        #: None if it runs elsewhere.
        self.controller: ControllerProcess | None = None

    @property
    def emulation(self) -> Emulation:
        assert self._emulation, "the engine has not been started"
        return self._emulation

    @property
    def folder(self) -> Path:
        return self.emulation.folder

    @property
    def has_begun(self) -> bool:
        return self._emulation is not None and self._emulation.status.ready_s is not None

    @property
    def elapsed_s(self) -> float:
        ready_s = self.emulation.status.ready_s
        return 0.0 if ready_s is None else self.now() - ready_s

    @contextmanager
    def started(self, folder: Path) -> Iterator[None]:
        if self._pickles:
            write_scenario(
                folder, with_saved_factories(self.network.scenario, self._pickles, folder)
            )
        with ExitStack() as stack:
            if not isinstance(address := self._wanted_controller, ControllerAddress):
                self.controller = stack.enter_context(ControllerProcess(folder, address))
                address = self.controller.address
            emulation = Emulation(self.network, folder, address, self._duration_s, self._prompt)
            self._emulation = stack.enter_context(emulation)
            yield

    def advance(self) -> bool:
        """Wait a moment. A controller that dies once the network is ready is started again."""
        time.sleep(_POLL_S)
        controller = self.controller
        if controller and (status := controller.process.poll()) is not None:
            if not self.has_begun or self._restarts >= MOST_RESTARTS:
                controller.check()
            self._restarts += 1
            self.emulation.note_controller("restarted", f"status {status}")
            controller.start()
        return self.emulation.running()

    def wait_until_ready(self) -> None:
        while self.advance() and not self.has_begun:
            pass

    def now(self) -> float:
        """The run's clock."""
        return self.emulation.now()

    def command(self, host: str, *words: object) -> list[str]:
        """What to give `subprocess` to run a program on a host."""
        with self.emulation.connect() as run:
            return host_command(run, host, [str(word) for word in words])

    def fault(self, kind: str, *nodes: str, heal: bool = False, **keys: float) -> float:
        """Start a fault, with the keys of a `[[faults]]` table, or heal it. Returns the time."""
        with self.emulation.connect() as run:
            return run.ask(SetFault({"kind": kind, "nodes": nodes, **keys}, heal))
