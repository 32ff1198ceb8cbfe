"""Mininet switches: with an Open vSwitch of their own, or as one bridge of a shared one.

A daemon polls every port of every bridge for each frame, so a switch that frames pass through has
its own. On the fast path a satellite's daemon only keeps its tables, and is shared.
"""

from pathlib import Path
from typing import Any

from mininet.node import Switch

from emulation.live.namespaces import inside, ip, silence
from emulation.live.ovs import Bridge, OpenVSwitch, ofctl


class OpenFlowSwitch(Switch):
    """Its interfaces become OpenFlow ports with the numbers that Mininet has for them."""

    daemon: OpenVSwitch

    def __init__(self, name: str, folder: Path, **params: Any) -> None:
        super().__init__(name, **params | {"inNamespace": True})
        self.controlIntf = None
        #: Where controllers and `ovs-ofctl` connect. The fast path's agent may be behind it.
        self.management_socket = folder / f"{name}.mgmt"
        folder.mkdir(parents=True)

    def bridge(self, has_interfaces: bool) -> Bridge:
        ports = {number: interface.name for interface, number in self.ports.items()}
        return Bridge(self.name, int(self.dpid, 16), ports, has_interfaces)

    def dpctl(self, command: str, *arguments: str) -> str:
        """Run `ovs-ofctl` on this switch; it is what Mininet's `dpctl` command calls."""
        return ofctl(self.management_socket, command, *arguments)

    def bring_interfaces_up(self) -> None:
        with inside(self.pid):
            ip(f"link set {interface.name} up" for interface in self.ports)


class OwnDaemonSwitch(OpenFlowSwitch):
    """With `has_agent`, its daemon leaves `management_socket` free for the fast path's agent."""

    def __init__(
        self,
        name: str,
        folder: Path,
        has_agent: bool = False,
        expires_promptly: bool = False,
        **params: Any,
    ) -> None:
        super().__init__(name, folder, **params)
        self.daemon = OpenVSwitch(
            folder / "ovs" if has_agent else folder, self.pid, expires_promptly
        )
        with inside(self.pid):
            silence()

    def start(self, controllers: object = None) -> None:
        self.bring_interfaces_up()
        self.daemon.start([self.bridge(has_interfaces=True)])

    def stop(self, deleteIntfs: bool = False) -> None:
        self.daemon.stop()

    def crash(self) -> None:
        self.daemon.crash()

    def revive(self) -> None:
        self.daemon.revive()


class SharedDaemonSwitch(OpenFlowSwitch):
    """It has no shell until a command is given to it at Mininet's prompt."""

    def __init__(self, name: str, folder: Path, daemon: OpenVSwitch, **params: Any) -> None:
        super().__init__(name, folder, **params)
        assert daemon.pid
        self.daemon, self.pid = daemon, daemon.pid

    def startShell(self, mnopts: str | None = None) -> None:
        """Mininet calls this as it makes the switch."""

    def sendCmd(self, *words: str, **options: Any) -> None:
        if not self.shell:
            self.inNamespace = False  # The shell is to stay in the daemon's.
            with inside(self.pid):
                super().startShell()
        super().sendCmd(*words, **options)

    def crash(self) -> None:
        """The daemon goes on for its other bridges."""
        for command in ("del-flows", "del-groups", "del-meters"):
            ofctl(self.daemon.socket_of(self.name), command)

    def revive(self) -> None:
        """Its tables are as a new switch's already."""
