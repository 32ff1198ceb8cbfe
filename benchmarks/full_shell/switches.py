"""A network's switches as bridges on Open vSwitch's dummy datapath: real tables, but no packets."""

import json
import os
import socket
import subprocess
import time
from pathlib import Path
from typing import Any

from emulation.live.namespaces import call
from skyslice.addresses import datapath_id, host_port, switch_name
from skyslice.errors import RunError
from skyslice.network import Network

BRIDGES_A_DAEMON = 99
_TIMEOUT_S = 60


class DummySwitches:
    """Make them in a private PID namespace: the daemons end with it.

    A switch has the ports that the contact plan uses until `until_s`, and they always have carrier.
    """

    def __init__(self, network: Network, folder: Path, until_s: float) -> None:
        count = -(-network.nodes // BRIDGES_A_DAEMON)
        self._folders = [folder / f"ovs{number}" for number in range(count)]
        self.pids: list[int] = []
        ports = [
            {host_port(0)} if network.roles.is_station(node) else set()
            for node in range(network.nodes)
        ]
        for contact in network.plan.contacts(0, until_s):
            ports[contact.a].add(contact.a_port)
            ports[contact.b].add(contact.b_port)
        for own in self._folders:
            own.mkdir()
            call("ovsdb-tool", "create", str(own / "conf.db"))
            self._spawn(own, "ovsdb-server", "conf.db", "--remote=punix:db.sock")
        for first, own in enumerate(self._folders):
            _transact(own, _database({n: ports[n] for n in range(first, network.nodes, count)}))
            flags = "--enable-dummy", "--disable-system", "--disable-system-route", "--unixctl=ctl"
            self._spawn(own, "ovs-vswitchd", "unix:db.sock", *flags)
        for node in range(network.nodes):
            _await(self._management(node))

    def connect(self, description: str, address: str) -> None:
        """Give every switch the run's description, and a controller to dial."""
        # The probe's interval is that of the management sockets that a live run uses.
        target = {"target": f"tcp:{address}", "inactivity_probe": 60_000, "max_backoff": 1000}
        mutations = [
            ["other_config", "insert", ["map", [["dp-desc", description]]]],
            ["controller", "insert", ["named-uuid", "controller"]],
        ]
        everywhere = {"op": "mutate", "table": "Bridge", "where": [], "mutations": mutations}
        for own in self._folders:
            _transact(own, [_insert("Controller", "controller", **target), everywhere])

    def trace(self, node: int, flow: str) -> str:
        return _ask(self._folder(node) / "ctl", "ofproto/trace", [switch_name(node), flow])

    def rules(self, node: int, table: int) -> str:
        target = f"unix:{self._management(node)}"
        return call("ovs-ofctl", "-O", "OpenFlow13", "dump-flows", target, f"table={table}")

    def _folder(self, node: int) -> Path:
        return self._folders[node % len(self._folders)]

    def _management(self, node: int) -> Path:
        return self._folder(node) / f"{switch_name(node)}.mgmt"

    def _spawn(self, folder: Path, *command: str) -> None:
        environment = os.environ | dict.fromkeys(("OVS_RUNDIR", "OVS_DBDIR"), str(folder))
        quiet = "-vsyslog:off", "-vconsole:err"
        self.pids.append(subprocess.Popen([*command, *quiet], cwd=folder, env=environment).pid)


def _database(ports: dict[int, set[int]]) -> list[dict[str, Any]]:
    rows = []
    for node, numbers in ports.items():
        bridge = switch_name(node)
        names = {f"{bridge}_{number}": number for number in numbers}
        for name, number in names.items():
            rows += [
                _insert("Interface", f"i{name}", name=name, type="dummy", ofport_request=number),
                _insert("Port", name, name=name, interfaces=["named-uuid", f"i{name}"]),
            ]
        settings = {
            "ports": _references(list(names)),
            "datapath_type": "dummy",
            "fail_mode": "secure",
            "protocols": "OpenFlow13",
            "other_config": _map(datapath_id=f"{datapath_id(node):016x}", disable_in_band="true"),
        }
        rows.append(_insert("Bridge", bridge, name=bridge, **settings))
    options = _map(n_handler_threads="1", n_revalidator_threads="1", stats_update_interval="600000")
    bridges = _references([switch_name(node) for node in ports])
    return [*rows, _insert("Open_vSwitch", "root", bridges=bridges, other_config=options)]


def _insert(table: str, handle: str, **row: Any) -> dict[str, Any]:
    return {"op": "insert", "table": table, "uuid-name": handle, "row": row}


def _references(handles: list[str]) -> list[Any]:
    return ["set", [["named-uuid", handle] for handle in handles]]


def _map(**options: str) -> list[Any]:
    return ["map", [[key.replace("_", "-"), value] for key, value in options.items()]]


def _transact(folder: Path, operations: list[dict[str, Any]]) -> None:
    for result in _ask(folder / "db.sock", "transact", ["Open_vSwitch", *operations]):
        if result and "error" in result:
            raise RunError(f"ovsdb-server refused: {result}")


def _ask(path: Path, method: str, parameters: list[Any]) -> Any:
    """One JSON-RPC call. A walk makes dozens, and starting `ovs-appctl` for each is too slow."""
    _await(path)
    with socket.socket(socket.AF_UNIX) as peer:
        peer.settimeout(_TIMEOUT_S)
        peer.connect(str(path))
        peer.sendall(json.dumps({"id": 0, "method": method, "params": parameters}).encode())
        data = b""
        while part := peer.recv(1 << 20):
            data += part
            try:
                reply = json.loads(data)
            except json.JSONDecodeError:
                continue
            if reply["error"]:
                raise RunError(f"{method}: {reply['error']}")
            return reply["result"]
    raise RunError(f"{method}: Open vSwitch hung up")


def _await(path: Path) -> None:
    deadline = time.monotonic() + _TIMEOUT_S
    while not path.exists():
        if time.monotonic() > deadline:
            raise RunError(f"Open vSwitch did not make {path.name}")
        time.sleep(0.02)
