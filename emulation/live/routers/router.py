"""One router's daemons: FRR's, or a user's own."""

import os
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from emulation.live.namespaces import call, kill_programs
from emulation.live.routers import frr, kernel
from emulation.live.routers.configuration import (
    Configurations,
    host_interfaces,
    interface_name,
    link_interfaces,
)
from emulation.live.sockets import is_listening
from skyslice.addresses import node_address
from skyslice.errors import InputError, RunError
from skyslice.geometry.nodes import Node, Port
from skyslice.network import Network
from skyslice.scenario.apps import words_of

_START_S = 60
#: A cost is changed once it is this far out: 2 ms. Each change is flooded to every router.
_COST_TOLERANCE = 20
_LOG = "daemons.log"


class Router:
    """`pid` holds its network and its mounts. Its configuration and its log are in `folder`."""

    def __init__(
        self, network: Network, node: Node, pid: int, folder: Path, texts: Configurations
    ) -> None:
        self._network, self._node, self._texts = network, node, texts
        self.pid, self.name = pid, texts.names[node]
        self._folder = folder / self.name
        self._control = network.scenario.control
        self._enter = "mnexec", "-da", str(pid)
        self._lock = threading.Lock()
        self._daemons: dict[str, subprocess.Popen[bytes]] = {}
        self._costs: dict[Port, int] = {}
        kernel.prepare_router(pid)

    def set_up(self) -> None:
        """Once, when it has its interfaces."""
        self._folder.mkdir(parents=True)
        kernel.set_up(self._network, self._node, self.pid)
        if not self._control.command:
            call(*self._enter, "sh", "-ec", frr.MOUNTS, str(self._folder))

    def start(self, costs: Mapping[Port, int]) -> None:
        """FRR's daemons hear nothing until `join`."""
        with self._lock:
            kill_programs(self.pid)  # Those of a start that failed.
            text = self._texts.text(self._node, costs)
            (self._folder / frr.CONFIGURATION).write_text(text)
            self._costs = dict(costs)
            if self._control.command:
                self.join()  # A user's own may expect its interfaces to be up.
                self._daemons = {"control.command": self._spawn(words_of(self._control.command))}
                return
            self._daemons = {name: self._start_frr(name) for name in frr.daemons_for(text)}
            loaded = subprocess.run([*self._enter, *frr.LOAD], capture_output=True, text=True)
        if loaded.returncode:
            said = loaded.stderr.strip() or loaded.stdout.strip()
            raise InputError(f"FRR refused {self._folder / frr.CONFIGURATION}: {said}")

    def join(self) -> None:
        kernel.bring_up(self._network, self._node, self.pid)

    def crash(self) -> None:
        with self._lock:
            daemons, self._daemons = self._daemons, {}
            kill_programs(self.pid)
            for each in daemons.values():
                each.wait()
            kernel.take_down(self._network, self._node, self.pid)

    def check(self) -> None:
        for name, daemon in (daemons := self._daemons).items():
            if daemon.poll() is not None and daemons is self._daemons:
                raise RunError(
                    f"{name} of {self.name} ended with status {daemon.returncode}; "
                    f"see {self._folder / _LOG}"
                )

    def set_costs(self, costs: Mapping[Port, int]) -> None:
        """Of its own ports. One that is starting gets them at the next call."""
        changed = {
            port: cost
            for port, cost in costs.items()
            if port not in self._costs or abs(cost - self._costs[port]) >= _COST_TOLERANCE
        }
        if changed and self._lock.acquire(blocking=False):
            try:
                named = {interface_name(port.number): cost for port, cost in changed.items()}
                for daemon in self._daemons:
                    frr.set_costs(self.pid, daemon, named)
                self._costs |= changed
            finally:
                self._lock.release()

    def _start_frr(self, name: str) -> subprocess.Popen[bytes]:
        daemon, deadline_s = self._spawn(frr.command(name)), time.monotonic() + _START_S
        while not is_listening(frr.console(self.pid, name)):
            if daemon.poll() is not None or time.monotonic() > deadline_s:
                raise RunError(f"{name} of {self.name} did not start; see {self._folder / _LOG}")
            time.sleep(0.01)
        return daemon

    def _spawn(self, words: Sequence[str]) -> subprocess.Popen[bytes]:
        network, node = self._network, self._node
        variables = {
            "SKYSLICE_NODE": self.name,
            "SKYSLICE_ADDRESS": node_address(node),
            "SKYSLICE_LINKS": " ".join(link_interfaces(network, node)),
            "SKYSLICE_HOSTS": " ".join(host_interfaces(network, node)),
            "SKYSLICE_CONFIG": str(self._folder / frr.CONFIGURATION),
            "SKYSLICE_FOLDER": str(self._folder),
        }
        with (self._folder / _LOG).open("ab") as log:
            return subprocess.Popen(
                [*self._enter, *words],
                cwd=next(iter(network.scenario.python_path), None),
                env=os.environ | variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
