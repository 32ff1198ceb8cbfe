"""The live engine: the emulated network and, if it is to run them, its controllers."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from emulation.live.controller_process import ControllerProcess
from emulation.live.controllers import Controllers, includes_ours
from emulation.live.launch import Emulation
from emulation.live.machine import check_machine
from emulation.live.relay import ControllerAddress, Endpoint
from emulation.live.runs import host_command
from policies.pickling import pickle_factories, with_saved_factories
from skyslice.control.names import OWN_APP
from skyslice.control.sites import controller_nodes
from skyslice.errors import InputError
from skyslice.network import Network
from skyslice.protocol.run_socket import SetFault
from skyslice.record.folder import write_scenario
from skyslice.surveys.corridor import for_live, run_length_s

#: The apps and flags to start controllers with, or the addresses of those that run elsewhere.
ControllerChoice = Sequence[str] | ControllerAddress | Sequence[ControllerAddress] | None
_POLL_S = 0.05


class LiveEngine:
    def __init__(
        self,
        network: Network,
        duration_s: float | None = None,
        controller: ControllerChoice = None,
        prompt: bool = False,
    ) -> None:
        chosen = [controller] if isinstance(controller, ControllerAddress) else controller
        chosen = chosen or [OWN_APP]
        if network.scenario.control.has_routers:
            if list(chosen) not in ([OWN_APP], [ControllerAddress()]):
                raise InputError(
                    "control.protocol: routers take no controller or app; leave that out, or "
                    'set it to "openflow"'
                )
            chosen = []
        self._addresses = [each for each in chosen if isinstance(each, ControllerAddress)]
        self._words = [str(each) for each in chosen if not isinstance(each, ControllerAddress)]
        if self._addresses and len(chosen) != (wanted := len(controller_nodes(network))):
            raise InputError(
                f"give an address for the controller and one for each of control.standbys: "
                f"{wanted} in all, not {len(chosen)}"
            )
        # A controller that runs elsewhere works out the scenario's own corridor, not a wider one.
        self.network = network = for_live(network, None if self._addresses else duration_s)
        self._duration_s = run_length_s(network, duration_s)
        network.plan.contacts(0, 0)  # Refuses a scenario that has no plan.
        check_machine(network)
        self._pickles = pickle_factories(network.scenario)
        self._prompt = prompt
        self._emulation: Emulation | None = None
        #: None if they run elsewhere, or the nodes are routers.
        self.controllers: Controllers | None = None

    @property
    def controller(self) -> ControllerProcess | None:
        """The first of them."""
        return self.controllers.processes[0] if self.controllers else None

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
        scenario = self.network.scenario
        if (arp := scenario.emulation.arp) is None:
            arp = bool(self._words) and not includes_ours(self._words)
        with ExitStack() as stack:
            endpoints = [Endpoint(address, rank) for rank, address in enumerate(self._addresses)]
            if self._words:
                controllers = Controllers(folder, self._words, scenario.control.standbys)
                self.controllers, endpoints = (
                    stack.enter_context(controllers),
                    controllers.endpoints,
                )
            on_faults = self.controllers.set_faults if self.controllers else lambda _: None
            emulation = Emulation(
                self.network, folder, endpoints, on_faults, self._duration_s, self._prompt, arp
            )
            self._emulation = stack.enter_context(emulation)
            yield

    def advance(self) -> bool:
        """Wait a moment. A controller that dies once the network is ready is started again."""
        time.sleep(_POLL_S)
        if self.controllers and self.has_begun:
            self.controllers.restart_the_dead(self.emulation.note_controller)
        elif self.controllers:
            self.controllers.check_start(self.emulation.relays)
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

    def fault(self, kind: str, *nodes: str, heal: bool = False, **keys: float | str) -> float:
        """Start a fault, with the keys of a `[[faults]]` table, or heal it. Returns the time."""
        with self.emulation.connect() as run:
            return run.ask(SetFault({"kind": kind, "nodes": nodes, **keys}, heal))
