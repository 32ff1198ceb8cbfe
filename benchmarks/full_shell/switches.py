"""A network's switches as bridges on Open vSwitch's dummy datapath: real tables, but no packets."""

from pathlib import Path

from emulation.live.ovs import Bridge, OpenVSwitch, insert, ofctl
from skyslice.addresses import datapath_id, host_port, switch_name
from skyslice.network import Network

BRIDGES_A_DAEMON = 99


class DummySwitches:
    """Make them in a private PID namespace: the daemons end with it.

    A switch has the ports that the contact plan uses until `until_s`, and they always have carrier.
    """

    def __init__(self, network: Network, folder: Path, until_s: float) -> None:
        count = -(-network.nodes // BRIDGES_A_DAEMON)
        self._daemons = [OpenVSwitch(folder / f"ovs{k}") for k in range(count)]
        ports = [
            {host_port(0)} if network.roles.is_station(node) else set()
            for node in range(network.nodes)
        ]
        for contact in network.plan.contacts(0, until_s):
            ports[contact.a].add(contact.a_port)
            ports[contact.b].add(contact.b_port)
        for first, daemon in enumerate(self._daemons):
            daemon.start(
                [_bridge(node, ports[node]) for node in range(first, network.nodes, count)]
            )
        self.pids = [pid for daemon in self._daemons for pid in daemon.processes]

    def connect(self, description: str, address: str) -> None:
        """Give every switch the run's description, and a controller to dial."""
        # The probe's interval is that of the management sockets that a live run uses.
        target = {"target": f"tcp:{address}", "inactivity_probe": 60_000, "max_backoff": 1000}
        mutations = [
            ["other_config", "insert", ["map", [["dp-desc", description]]]],
            ["controller", "insert", ["named-uuid", "controller"]],
        ]
        everywhere = {"op": "mutate", "table": "Bridge", "where": [], "mutations": mutations}
        for daemon in self._daemons:
            daemon.transact([insert("Controller", "controller", **target), everywhere])

    def trace(self, node: int, flow: str) -> str:
        return self._daemon(node).control("ofproto/trace", [switch_name(node), flow])[0]

    def rules(self, node: int, table: int) -> str:
        return self.ofctl(node, "dump-flows", f"table={table}")

    def ofctl(self, node: int, command: str, *arguments: str) -> str:
        return ofctl(self._daemon(node).socket_of(switch_name(node)), command, *arguments)

    def _daemon(self, node: int) -> OpenVSwitch:
        return self._daemons[node % len(self._daemons)]


def _bridge(node: int, ports: set[int]) -> Bridge:
    name = switch_name(node)
    names = {number: f"{name}_{number}" for number in ports}
    return Bridge(name, datapath_id(node), names, has_interfaces=False)
