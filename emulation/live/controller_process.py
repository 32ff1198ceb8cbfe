"""One `ryu-manager` that a live run has started."""

import os
import socket
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from emulation.live.relay import ControllerAddress
from skyslice.control.names import STANDBY_VARIABLE
from skyslice.errors import RunError
from skyslice.protocol.channel import Channel, Failed
from skyslice.protocol.children import start_child
from skyslice.record.folder import SCENARIO_FILE


def free_port() -> int:
    """A loopback port for a server that has yet to start, and that sets SO_REUSEADDR.

    The port is left in TIME_WAIT, so for a minute the kernel gives it to nobody else.
    """
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()),
    ):
        server.accept()[0].close()
        return server.getsockname()[1]


class ControllerProcess:
    """`ryu-manager` with some apps, on a free port. It logs in the run's folder.

    `standby` is its station, if it is one of Skyslice's standbys.
    """

    def __init__(self, folder: Path, arguments: Sequence[str], standby: str = "") -> None:
        self.address = ControllerAddress(port=free_port())
        self.log = folder / "controller.log"
        # The first variable is how any Ryu app, a user's too, finds the scenario.
        self._variables = {
            "SKYSLICE_SCENARIO": str(folder / SCENARIO_FILE),
            STANDBY_VARIABLE: standby,
        }
        if standby:
            self._variables["SKYSLICE_API_PORT"] = ""  # That is the first controller's.
        self._arguments = ["--ofp-tcp-listen-port", str(self.address.port), *arguments]
        self._channel: Channel | None = None

    def start(self) -> None:
        if self._channel:
            self._channel.close()
        environment = os.environ | self._variables
        with self.log.open("ab") as log:
            self.process, self._channel = start_child(
                "controller.launcher", *self._arguments, env=environment, stdout=log, stderr=log
            )

    def check(self) -> None:
        """Raise if it has ended, with its own reason if it gave one."""
        if (status := self.process.poll()) is None:
            return
        with suppress(OSError):
            if self._channel and self._channel.has_news():
                raise self._channel.receive(Failed).error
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
        if self._channel:
            self._channel.close()
