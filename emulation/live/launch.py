"""Starts the emulation in private namespaces, and stays outside with its control channel."""

import asyncio
import resource
import ssl
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from emulation.live.machine import isolation
from emulation.live.messages import ControlDelays, ControllerState, Start, ToLauncher
from emulation.live.openflow import IS_SLAVE, STALE_GENERATION
from emulation.live.relay import Endpoint, Relay
from emulation.live.runs import SOCKET_NAME, runtime_folder
from skyslice.addresses import switch_name
from skyslice.clock import RunIdentity
from skyslice.errors import InputError, RunError
from skyslice.geometry.nodes import Node
from skyslice.network import Network
from skyslice.protocol.channel import Failed, Outbox
from skyslice.protocol.children import start_child
from skyslice.protocol.controller_requests import WriteRows
from skyslice.protocol.run_socket import Phase, RunSocket, Status, Stop
from skyslice.record.rows import EventRow, by_table
from skyslice.scenario.faults import ControllerEffect

_STOP_TIMEOUT_S = 30
#: The shell is process 1 of the run, and reaps what users' programs leave behind.
_FIRST_PROCESS = "bash", "-c", 'trap : INT; "$@"; exit $?', "skyslice"


class Emulation:
    """A live network, from entering to leaving. `folder` is a new run's folder.

    Enter it from the main thread: the network is killed when the thread that started it ends.
    `on_faults` is told which controllers have a fault, at least at each change.
    """

    def __init__(
        self,
        network: Network,
        folder: Path,
        controllers: Sequence[Endpoint],
        on_faults: Callable[[Mapping[int, ControllerEffect]], None],
        duration_s: float | None,
        prompt: bool,
        arp: bool,
    ) -> None:
        self.network = network
        self.folder = folder
        self.status = Status(folder)
        self.identity: RunIdentity | None = None
        self._duration_s, self._prompt, self._arp = duration_s, prompt, arp
        self.relays = [Relay(each, self._note_error, self.note_controller) for each in controllers]
        self._on_faults = on_faults
        #: From then on, nothing else should open the record.
        self.is_leaving = False
        self._problem: InputError | RunError | None = None

    def __enter__(self) -> Self:
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65_536), most))
        with ExitStack() as stack:
            self.runtime = stack.enter_context(runtime_folder(self.folder))
            log = stack.enter_context((self.folder / "emulator.log").open("ab"))
            at_terminal = {"stdin": None, "start_new_session": False}
            self._process, self._channel = start_child(
                "emulation.live",
                under=(*isolation(), *_FIRST_PROCESS),
                **at_terminal if self._prompt else {"stdout": log, "stderr": log},
            )
            stack.callback(self._channel.close)
            self._outbox = Outbox(self._channel)
            stack.callback(self._outbox.close)
            self._outbox.put(Start(self.runtime, self._duration_s, self._prompt, self._arp))
            self._listener = threading.Thread(target=self._listen, daemon=True)
            self._relaying = threading.Thread(
                target=asyncio.run, args=[self._run_relay()], daemon=True
            )
            self._listener.start()
            self._relaying.start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.is_leaving = True
        try:
            if self.status.phase is not Phase.BUILDING:
                self.stop()
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(_STOP_TIMEOUT_S)
        finally:
            self._process.kill()
            self._process.wait()
            self._relaying.join()
            self._listener.join(_STOP_TIMEOUT_S)
            self._stack.close()

    def connect(self) -> RunSocket:
        return RunSocket(self.runtime / SOCKET_NAME)

    def stop(self) -> None:
        self._outbox.put(Stop())

    def running(self) -> bool:
        """Whether the network is still up. Raises if it failed."""
        if has_ended := self._process.poll() is not None:
            self._listener.join(_STOP_TIMEOUT_S)  # Its last message may say why.
        if self._problem:
            raise self._problem
        if has_ended and self._process.returncode:
            raise RunError(
                f"the emulator was killed, or failed; see {self.folder / 'emulator.log'}"
            )
        return not has_ended

    def now(self) -> float:
        """The run's clock."""
        return self.identity.now() if self.identity else 0.0

    def note_controller(self, what: str, detail: str = "") -> None:
        """Record what became of the controller."""
        self._record(EventRow(self.now(), "controller", what, detail))

    def _note_error(self, node: Node, kind: int, code: int) -> None:
        if self.network.scenario.control.standbys and (kind, code) in (IS_SLAVE, STALE_GENERATION):
            return  # That is how a master learns of its successor.
        detail = f"type {kind}, code {code}"
        self._record(EventRow(self.now(), "openflow_error", self.network.names[node], detail))

    def _record(self, event: EventRow) -> None:
        self._outbox.put(WriteRows(by_table([event])))

    def _listen(self) -> None:
        with suppress(OSError):
            while True:
                match message := self._channel.receive(ToLauncher):
                    case ControlDelays():
                        for relay in self.relays:
                            relay.delays = message
                        self._on_faults(message.faults)
                    case Status():
                        if message.identity and not self.identity:
                            self.identity = RunIdentity.parse(message.identity)
                        self.status = message
                    case Failed():
                        self._problem = message.error

    async def _run_relay(self) -> None:
        """Tell the sandbox about the controllers, and relay between them once the clock is set."""
        state, relaying = ControllerState(), None
        while self._process.poll() is None:
            for relay in self.relays:
                relay.is_listening = relay.is_listening or await self._is_listening(relay)
            newer = ControllerState(
                all(relay.is_listening for relay in self.relays),
                min((len(relay.taken) for relay in self.relays), default=0),
            )
            if newer != state:
                self._outbox.put(state := newer)
            if self.identity and not relaying:
                names = map(switch_name, range(self.network.nodes))
                sockets = [self.runtime / name / f"{name}.mgmt" for name in names]
                relaying = [asyncio.create_task(relay.run(sockets)) for relay in self.relays]
            await asyncio.sleep(0.25 if self.status.ready_s is not None else 0.05)

    async def _is_listening(self, relay: Relay) -> bool:
        try:
            (await relay.dial())[1].close()
        except ssl.SSLError as error:
            self._problem = InputError(f"TLS with the controller failed: {error}")
        except OSError:
            return False
        return self._problem is None
