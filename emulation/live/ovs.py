"""One Open vSwitch: a switching daemon and its database, with one bridge or many."""

import json
import os
import socket
import subprocess
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from itertools import dropwhile
from pathlib import Path
from typing import Any, NamedTuple

from emulation.live.namespaces import call, inside
from emulation.live.sockets import (
    borrow_packet_sockets,
    dropped_packets,
    enlarge_buffer,
    is_listening,
)
from skyslice.errors import RunError

_TIMEOUT_S = 60
_RECEIVE_BYTES = 4 << 20
_REQUESTS_AT_ONCE = 100
_NICENESS = 10


class Bridge(NamedTuple):
    name: str
    datapath_id: int
    #: The name of each OpenFlow port.
    ports: Mapping[int, str]
    #: Whether its ports are real interfaces. If not they are dummies, which pass no frames.
    has_interfaces: bool = True


class OpenVSwitch:
    """It runs in the network namespace of `pid`, or in ours. Its files and sockets are in `folder`.

    One that `expires_promptly` removes a rule within 100 ms of its timeout instead of 500, which
    costs idle CPU.
    """

    def __init__(
        self, folder: Path, pid: int | None = None, expires_promptly: bool = False
    ) -> None:
        self.folder, self.pid = folder, pid
        self._expires_promptly = expires_promptly
        self._bridges: Sequence[Bridge] = ()
        self._database: subprocess.Popen[bytes] | None = None
        #: One thread crashes and revives the daemon while another reads these three.
        self._lock = threading.Lock()
        self._daemon: subprocess.Popen[bytes] | None = None
        self._sockets: list[socket.socket] = []
        self._overruns = 0
        self._is_real_time = False

    @property
    def processes(self) -> list[int]:
        return [each.pid for each in (self._database, self._daemon) if each]

    def socket_of(self, bridge: str) -> Path:
        """Where a bridge accepts OpenFlow connections."""
        return self.folder / f"{bridge}.mgmt"

    def start(self, bridges: Sequence[Bridge]) -> None:
        self._bridges = bridges
        self.folder.mkdir(parents=True, exist_ok=True)
        call("ovsdb-tool", "create", str(self.folder / "conf.db"))
        arguments = "ovsdb-server", "conf.db", "--remote=punix:db.sock"
        self._database = self._spawn(arguments, awaited=[self.folder / "db.sock"])
        options = {
            "n-handler-threads": "1",
            "n-revalidator-threads": "1",
            "stats-update-interval": "86400000",  # Of the database, which nothing here reads.
            "max-revalidator": "100" if self._expires_promptly else "500",
        }
        handles = _references([each.name for each in bridges])
        root = insert("Open_vSwitch", "root", bridges=handles, other_config=_map(options))
        self.transact([*(row for each in bridges for row in _bridge_rows(each)), root])
        self.revive()

    def revive(self) -> None:
        """Start the switching daemon, with empty tables."""
        awaited = [self.socket_of(each.name) for each in self._bridges]
        for path in awaited:
            path.unlink(missing_ok=True)
        # The dummy datapath is the userspace one without its tap, which not every account may open.
        flags = "--enable-dummy", "--disable-system", "--disable-system-route", "--unixctl=control"
        daemon = self._spawn(("ovs-vswitchd", "unix:db.sock", *flags), awaited)
        try:
            self._watch_sockets(daemon)
        except OSError as error:
            _kill(daemon)
            raise RunError(f"ovs-vswitchd ended as it started: {error.strerror}") from None

    def use_interfaces(self, names: Sequence[str]) -> None:
        """Turn dummy ports into the interfaces of the same names. Returns once that is done."""
        self._change_ports(
            word for name in names for word in ("--", "set", "Interface", name, "type=system")
        )

    def add_port(self, bridge: str, number: int, interface: str) -> None:
        settings = "set", "Interface", interface, "type=system", f"ofport_request={number}"
        self._change_ports(("add-port", bridge, interface, "--", *settings))

    def set_dummy_carriers(self, carriers: Mapping[str, bool]) -> None:
        requests = [[name, "up" if has else "down"] for name, has in carriers.items()]
        for first in range(0, len(requests), _REQUESTS_AT_ONCE):
            self.control(
                "netdev-dummy/set-admin-state", *requests[first : first + _REQUESTS_AT_ONCE]
            )

    def describe(self, text: str) -> None:
        """Set the description that a controller reads of each bridge, of 255 bytes at most."""
        setting = f'other_config:dp-desc="{text}"'
        self._vsctl(
            word for each in self._bridges for word in ("--", "set", "Bridge", each.name, setting)
        )

    def transact(self, operations: Sequence[Mapping[str, Any]]) -> None:
        (results,) = _ask(self.folder / "db.sock", "transact", [["Open_vSwitch", *operations]])
        for result in results:
            if result and "error" in result:
                raise RunError(f"ovsdb-server refused: {result}")

    def control(self, command: str, *calls: Sequence[str]) -> list[str]:
        """What `ovs-appctl` would print for each list of arguments, without starting it."""
        return _ask(self.folder / "control", command, calls)

    def set_real_time(self, wanted: bool) -> None:
        """Whether its frames go before the machine's other work. Only real root may ask that."""
        with self._lock, suppress(PermissionError, ProcessLookupError):
            self._is_real_time = wanted
            policy, priority = (os.SCHED_RR, 1) if wanted and self._sockets else (os.SCHED_OTHER, 0)
            if self._daemon:
                os.sched_setscheduler(self._daemon.pid, policy, os.sched_param(priority))

    def yield_to_traffic(self) -> None:
        """For a daemon that only keeps tables, whose bursts of work can wait."""
        if self._daemon:
            os.setpriority(os.PRIO_PROCESS, self._daemon.pid, _NICENESS)

    def overruns(self) -> int:
        """Frames lost so far because the daemon did not read them in time."""
        with self._lock:
            return self._overruns + sum(map(dropped_packets, self._sockets))

    def has_died(self) -> bool:
        """Whether the daemon has ended without being told to."""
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

    def stop(self) -> None:
        self.crash()
        _kill(self._database)

    def _vsctl(self, words: Iterable[str]) -> None:
        database = f"--db=unix:{self.folder / 'db.sock'}"
        call("ovs-vsctl", database, f"--timeout={_TIMEOUT_S}", *words)

    def _change_ports(self, words: Iterable[str]) -> None:
        self._vsctl(words)
        if self._daemon:
            self._watch_sockets(self._daemon)

    def _watch_sockets(self, daemon: subprocess.Popen[bytes]) -> None:
        """Its ports' sockets hold about 90 frames by default, and it does not count their drops."""
        sockets = borrow_packet_sockets(daemon.pid)
        for each in sockets:
            enlarge_buffer(each, _RECEIVE_BYTES)
        with self._lock:
            earlier, self._daemon, self._sockets = self._sockets, daemon, sockets
        for each in earlier:
            each.close()
        self.set_real_time(self._is_real_time)

    def _spawn(self, command: Sequence[str], awaited: Sequence[Path]) -> subprocess.Popen[bytes]:
        log = self.folder / f"{command[0]}.log"
        with log.open("ab") as output, inside(self.pid) if self.pid else nullcontext():
            daemon = subprocess.Popen(
                [*command, "-vsyslog:off", "-vconsole:warn"],
                cwd=self.folder,
                env=os.environ | dict.fromkeys(("OVS_RUNDIR", "OVS_DBDIR"), str(self.folder)),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,  # Ctrl-C at the terminal is not for it.
            )
        deadline = time.monotonic() + _TIMEOUT_S
        silent = list(awaited)
        while silent := list(dropwhile(is_listening, silent)):
            if daemon.poll() is not None or time.monotonic() > deadline:
                _kill(daemon)
                raise RunError(f"{command[0]} did not start: {log.read_text()[-600:]}")
            time.sleep(0.005)
        return daemon


def ofctl(switch: Path, command: str, *arguments: str, script: str = "") -> str:
    """Run `ovs-ofctl` on a switch's socket."""
    return call(
        "ovs-ofctl", "-O", "OpenFlow13", command, f"unix:{switch}", *arguments, script=script
    )


def insert(table: str, handle: str, **row: Any) -> dict[str, Any]:
    """A database operation. Others in its transaction name the new row by `handle`."""
    return {"op": "insert", "table": table, "uuid-name": handle, "row": row}


def _bridge_rows(bridge: Bridge) -> Iterator[dict[str, Any]]:
    kind = "system" if bridge.has_interfaces else "dummy"
    handles = [f"{bridge.name}_{number}" for number in bridge.ports]
    for handle, (number, name) in zip(handles, bridge.ports.items(), strict=True):
        yield insert("Interface", f"i{handle}", name=name, type=kind, ofport_request=number)
        yield insert("Port", handle, name=name, interfaces=["named-uuid", f"i{handle}"])
    yield insert(
        "Bridge",
        bridge.name,
        name=bridge.name,
        ports=_references(handles),
        datapath_type="dummy",
        fail_mode="secure",
        protocols=["set", ["OpenFlow10", "OpenFlow13"]],
        other_config=_map({"datapath-id": f"{bridge.datapath_id:016x}", "disable-in-band": "true"}),
    )


def _references(handles: Sequence[str]) -> list[Any]:
    return ["set", [["named-uuid", handle] for handle in handles]]


def _map(options: Mapping[str, str]) -> list[Any]:
    return ["map", list(options.items())]


def _ask(path: Path, method: str, calls: Sequence[Sequence[Any]]) -> list[Any]:
    """JSON-RPC calls, all sent before the first answer is read."""
    requests = (json.dumps({"id": 0, "method": method, "params": each}) for each in calls)
    results: list[Any] = []
    with socket.socket(socket.AF_UNIX) as peer:
        peer.settimeout(_TIMEOUT_S)
        peer.connect(str(path))
        peer.sendall("".join(requests).encode())
        unread = ""
        while len(results) < len(calls):
            if not (data := peer.recv(1 << 20)):
                raise RunError(f"{method}: Open vSwitch hung up")
            unread += data.decode()
            with suppress(json.JSONDecodeError):  # The next answer has not all come.
                while unread:
                    reply, end = json.JSONDecoder().raw_decode(unread)
                    if reply["error"]:
                        raise RunError(f"{method}: {reply['error']}")
                    results.append(reply["result"])
                    unread = unread[end:]
    return results


def _kill(daemon: subprocess.Popen[bytes] | None) -> None:
    if daemon:
        daemon.kill()
        daemon.wait()
