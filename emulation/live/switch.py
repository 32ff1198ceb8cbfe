"""A Mininet switch with an Open vSwitch of its own, in its own network namespace.

A shared userspace daemon polls every port of every bridge at each hop, which adds milliseconds
to a path. A daemon for each switch costs about a tenth of a millisecond a hop.
"""

import os
import socket
import subprocess
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from mininet.node import Switch

from emulation.live.namespaces import call, inside, ip, silence
from emulation.live.sockets import borrow_packet_sockets, dropped_packets, enlarge_buffer
from skyslice.errors import RunError

_START_TIMEOUT_S = 60
_RECEIVE_BYTES = 4 << 20


class OwnDaemonSwitch(Switch):
    """Its interfaces become OpenFlow ports with the numbers that Mininet has for them.

    `folder` holds its database, logs and sockets. One that `expires_promptly` removes a rule
    within 100 ms of its timeout instead of 500, which costs idle CPU.
    """

    def __init__(
        self, name: str, folder: Path, expires_promptly: bool = False, **params: Any
    ) -> None:
        super().__init__(name, **params | {"inNamespace": True})
        self.controlIntf = None
        self.folder = folder
        self._expires_promptly = expires_promptly
        self._database: subprocess.Popen[bytes] | None = None
        #: One thread crashes and revives the switch while another reads these three.
        self._lock = threading.Lock()
        self._daemon: subprocess.Popen[bytes] | None = None
        self._sockets: list[socket.socket] = []
        self._overruns = 0
        self._is_real_time = False
        folder.mkdir(parents=True)
        with inside(self.pid):
            silence()

    @property
    def management_socket(self) -> Path:
        """Where the switch accepts OpenFlow connections."""
        return self.folder / f"{self.name}.mgmt"

    def start(self, controllers: object = None) -> None:
        call("ovsdb-tool", "create", str(self.folder / "conf.db"))
        arguments = "conf.db", "--remote=punix:db.sock"
        self._database = self._spawn("ovsdb-server", *arguments, awaits="db.sock")
        options = ["n-handler-threads=1", "n-revalidator-threads=1"]
        options += ["max-revalidator=100"] * self._expires_promptly
        settings = [
            ["init"],
            ["set", "Open_vSwitch", ".", *(f"other_config:{option}" for option in options)],
            ["add-br", self.name],
            [
                *("set", "Bridge", self.name, "datapath_type=dummy", "fail_mode=secure"),
                *("protocols=OpenFlow10,OpenFlow13", f"other_config:datapath-id={self.dpid}"),
                "other_config:disable-in-band=true",
            ],
        ]
        for interface, port in self.ports.items():
            settings.append(["add-port", self.name, interface.name])
            settings.append(["set", "Interface", interface.name, f"ofport_request={port}"])
        self.vsctl("--no-wait", *(word for setting in settings for word in ("--", *setting)))
        with inside(self.pid):
            ip(f"link set {interface.name} up" for interface in self.ports)
        self.revive()

    @classmethod
    def start_all(cls, switches: Sequence["OwnDaemonSwitch"]) -> None:
        with ThreadPoolExecutor(2 * (os.cpu_count() or 1)) as pool:
            list(pool.map(cls.start, switches))

    def revive(self) -> None:
        """Start the switching daemon, with empty tables."""
        self.management_socket.unlink(missing_ok=True)
        # The dummy datapath is the userspace one without its tap, which not every account may open.
        arguments = "unix:db.sock", "--enable-dummy", "--disable-system", "--disable-system-route"
        daemon = self._spawn("ovs-vswitchd", *arguments, awaits=self.management_socket.name)
        try:
            # Its ports' sockets hold about 90 frames by default, and it does not count their drops.
            sockets = borrow_packet_sockets(daemon.pid)
        except OSError as error:
            _kill(daemon)
            raise RunError(f"ovs-vswitchd ended as it started: {error.strerror}") from None
        for each in sockets:
            enlarge_buffer(each, _RECEIVE_BYTES)
        with self._lock:
            self._daemon, self._sockets = daemon, sockets
        self.set_real_time(self._is_real_time)

    def set_real_time(self, wanted: bool) -> None:
        """Whether its frames go before the machine's other work. Only real root may ask that."""
        policy, priority = (os.SCHED_RR, 1) if wanted else (os.SCHED_OTHER, 0)
        with self._lock, suppress(PermissionError, ProcessLookupError):
            self._is_real_time = wanted
            if self._daemon:
                os.sched_setscheduler(self._daemon.pid, policy, os.sched_param(priority))

    def overruns(self) -> int:
        """Frames lost so far because the daemon did not read them in time."""
        with self._lock:
            return self._overruns + sum(map(dropped_packets, self._sockets))

    def has_died(self) -> bool:
        """Whether its daemon has ended without being told to."""
        with self._lock:
            return self._daemon is not None and self._daemon.poll() is not None

    def crash(self) -> None:
        """Kill the switching daemon, if it is running."""
        with self._lock:
            self._overruns += sum(map(dropped_packets, self._sockets))
            daemon, sockets = self._daemon, self._sockets
            self._daemon, self._sockets = None, []
        for each in sockets:
            each.close()
        _kill(daemon)

    def stop(self, deleteIntfs: bool = False) -> None:
        self.crash()
        _kill(self._database)

    def describe(self, text: str) -> None:
        """Set the description that a controller reads, of 255 bytes at most."""
        self.vsctl("set", "Bridge", self.name, f'other_config:dp-desc="{text}"')

    def vsctl(self, *arguments: str) -> str:
        database = f"--db=unix:{self.folder / 'db.sock'}"
        return call("ovs-vsctl", database, f"--timeout={_START_TIMEOUT_S}", "--retry", *arguments)

    def dpctl(self, command: str, *arguments: str) -> str:
        """Run `ovs-ofctl` on this switch; it is what Mininet's `dpctl` command calls."""
        target = f"unix:{self.management_socket}"
        return call("ovs-ofctl", "-O", "OpenFlow13", command, target, *arguments)

    def _spawn(self, program: str, *arguments: str, awaits: str) -> subprocess.Popen[bytes]:
        log = self.folder / f"{program}.log"
        environment = os.environ | dict.fromkeys(("OVS_RUNDIR", "OVS_DBDIR"), str(self.folder))
        with log.open("ab") as output:
            daemon = self.popen(
                [program, *arguments, "-vsyslog:off", "-vconsole:warn"],
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        deadline = time.monotonic() + _START_TIMEOUT_S
        while not (self.folder / awaits).exists():
            if daemon.poll() is not None or time.monotonic() > deadline:
                _kill(daemon)
                raise RunError(f"{program} did not start: {log.read_text()[-600:]}")
            time.sleep(0.005)
        return daemon


def _kill(daemon: subprocess.Popen[bytes] | None) -> None:
    if daemon:
        daemon.kill()
        daemon.wait()
