"""Runs a scenario on the live network, with or without a controller of its own."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from emulation.launch import Emulation
from emulation.machine import check_machine
from emulation.relay import ControllerAddress
from skyslice.corridor import for_live, run_length_s
from skyslice.errors import InputError, RunError
from skyslice.network import Network
from skyslice.record.folder import SCENARIO_FILE, new_run_folder, release_run_folder
from skyslice.record.summary import finish_record

MOST_RESTARTS = 3


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Controller:
    """`ryu-manager` with our app and any others, on a free port. It logs in the run's folder."""

    def __init__(self, folder: Path, arguments: Sequence[str]) -> None:
        self.address = ControllerAddress(port=free_port())
        self.log = folder / "controller.log"
        self._scenario = folder / SCENARIO_FILE
        self._arguments = ["--ofp-tcp-listen-port", str(self.address.port), *arguments]

    def start(self) -> None:
        launcher = [sys.executable, "-P", "-m", "controller.launcher"]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *launcher, *self._arguments],
                env=os.environ | {"SKYSLICE_SCENARIO": str(self._scenario)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def check(self) -> None:
        """Raise if it has ended."""
        if (status := self.process.poll()) == 2:
            raise InputError(self.log.read_text().rpartition("ryu-manager: ")[2].strip())
        if status is not None:
            raise RunError(f"the controller ended with status {status}; see {self.log}")

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(15)
        self.process.kill()
        self.process.wait()


@dataclass
class LiveRun:
    emulation: Emulation
    controller: Controller | None
    restarts: int = 0

    def running(self) -> bool:
        """Whether the run goes on. A controller that dies once it is ready is started again."""
        controller, emulation = self.controller, self.emulation
        if controller and (status := controller.process.poll()) is not None:
            if emulation.status.ready_s is None or self.restarts >= MOST_RESTARTS:
                controller.check()
            self.restarts += 1
            emulation.note_controller("restarted", f"status {status}")
            controller.start()
        return self.emulation.running()

    def wait_until_ready(self) -> None:
        while self.running() and self.emulation.status.ready_s is None:
            time.sleep(0.05)


@contextmanager
def live_run(
    network: Network,
    out: Path | None = None,
    duration_s: float | None = None,
    controller: ControllerAddress | None = None,
    apps: Sequence[str] = ("controller.app",),
    prompt: bool = False,
) -> Iterator[LiveRun]:
    """Start a controller too, unless one's address is given.

    Leaving writes the summary or, if the network was never ready, frees the folder for another run.
    """
    # A controller that runs elsewhere works out the scenario's own corridor, not a wider one.
    network = for_live(network, None if controller else duration_s)
    duration_s = run_length_s(network, duration_s)
    network.plan.contacts(0, 0)  # Refuses a scenario that has no plan, before anything is made.
    check_machine(network)
    folder = new_run_folder(out, network.scenario)
    live, has_failed = None, False
    try:
        with ExitStack() as stack:
            own = None if controller else stack.enter_context(Controller(folder, apps))
            address = own.address if own else controller
            assert address
            emulation = stack.enter_context(Emulation(network, folder, address, duration_s, prompt))
            yield (live := LiveRun(emulation, own))
    except Exception:
        has_failed = True
        raise
    finally:
        if live and live.emulation.status.ready_s is not None:
            finish_record(folder)
        else:
            release_run_folder(folder, keep_logs=has_failed)
