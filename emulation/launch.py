"""Starts the emulation in private namespaces, and stays outside with its control channel."""

import asyncio
import json
import resource
import ssl
import subprocess
import sys
import threading
from collections import deque
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

import numpy as np

from emulation.machine import isolation
from emulation.relay import ControllerAddress, Relay
from emulation.runs import SOCKET_NAME, runtime_folder
from skyslice.addresses import switch_name
from skyslice.clock import RunIdentity
from skyslice.errors import InputError, RunError
from skyslice.messages import ChannelState, Rows, RunSocket, Status, Stop
from skyslice.network import Network
from skyslice.record.rows import EventRow, by_table

DELAYS_FILE, ERROR_FILE = "control-delays", "error.json"
_STOP_TIMEOUT_S = 30


class Emulation:
    """A live network, from entering to leaving. `folder` is a new run's folder.

    Enter it from the main thread: the network is killed when the thread that started it ends.
    """

    def __init__(
        self,
        network: Network,
        folder: Path,
        controller: ControllerAddress,
        duration_s: float | None = None,
        prompt: bool = False,
    ) -> None:
        self.network = network
        self.folder = folder
        self.status = Status(str(folder))
        self._relay = Relay(controller, self._note_error, self.note_controller)
        self._options = {"duration_s": duration_s, "prompt": prompt}
        self.identity: RunIdentity | None = None
        self._unsent: deque[Rows] = deque()
        self._problem: InputError | None = None

    def __enter__(self) -> Self:
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65_536), most))
        with ExitStack() as stack:
            self.runtime = stack.enter_context(runtime_folder(self.folder))
            self._delays_s = np.memmap(
                self.runtime / DELAYS_FILE, float, "w+", shape=self.network.nodes
            )
            # The shell is process 1, and reaps what users' programs leave behind.
            first = ["bash", "-c", 'trap : INT; "$@"; exit $?', "skyslice"]
            sandbox = [
                sys.executable,
                "-P",
                "-m",
                "emulation",
                str(self.runtime),
                json.dumps(self._options),
            ]
            log = stack.enter_context((self.folder / "emulator.log").open("ab"))
            prompt = bool(self._options["prompt"])
            self._process = subprocess.Popen(
                [*isolation(), *first, *sandbox],
                stdin=None if prompt else subprocess.DEVNULL,
                stdout=None if prompt else log,
                stderr=None if prompt else log,
                start_new_session=not prompt,
            )
            self._thread = threading.Thread(target=asyncio.run, args=[self._attend()], daemon=True)
            self._thread.start()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if self.status.phase != "building":
                self.stop()
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(_STOP_TIMEOUT_S)
        finally:
            self._process.kill()
            self._process.wait()
            self._thread.join()
            self._stack.close()

    def connect(self) -> RunSocket:
        return RunSocket(self.runtime / SOCKET_NAME)

    def stop(self) -> None:
        with suppress(OSError), self.connect() as run:
            run.ask(Stop())

    def running(self) -> bool:
        """Whether the network is still up. Raises if it failed."""
        if self._problem:
            raise self._problem
        if self._process.poll() is None:
            return True
        if (path := self.runtime / ERROR_FILE).exists():
            bad_input, message = json.loads(path.read_text())
            raise InputError(message) if bad_input else RunError(message)
        if self._process.returncode:
            raise RunError(
                f"the emulator was killed, or failed; see {self.folder / 'emulator.log'}"
            )
        return False

    def now(self) -> float:
        """The run's clock."""
        return self.identity.now() if self.identity else 0.0

    def note_controller(self, what: str, detail: str = "") -> None:
        """Record what became of the controller."""
        self._unsent.append(Rows(by_table([EventRow(self.now(), "controller", what, detail)])))

    def _note_error(self, node: int, kind: int, code: int) -> None:
        detail = f"type {kind}, code {code}"
        event = EventRow(self.now(), "openflow_error", self.network.names[node], detail)
        self._unsent.append(Rows(by_table([event])))

    async def _attend(self) -> None:
        """Tell the network about the controller, and relay between them once its clock is set."""
        listening, relaying = False, None
        while self._process.poll() is None:
            listening = listening or await self._is_listening()
            with suppress(OSError):
                status = await asyncio.to_thread(self._report, listening)
                if status.identity and not self.identity:
                    self.identity = RunIdentity.parse(status.identity)
                self.status = status
            if self.identity and not relaying:
                names = map(switch_name, range(self.network.nodes))
                sockets = [self.runtime / name / f"{name}.mgmt" for name in names]
                relaying = asyncio.create_task(self._relay.run(sockets, self._delays_s))
            await asyncio.sleep(0.25 if self.status.ready_s is not None else 0.05)

    def _report(self, listening: bool) -> Status:
        with self.connect() as run:
            run.ask(ChannelState(listening, len(self._relay.taken)))
            for _ in range(len(self._unsent)):
                run.ask(self._unsent[0])
                self._unsent.popleft()
            return run.status()

    async def _is_listening(self) -> bool:
        try:
            (await self._relay.dial())[1].close()
        except ssl.SSLError as error:
            self._problem = InputError(f"TLS with the controller failed: {error}")
        except OSError:
            return False
        return self._problem is None
