"""What is particular to FRR: its daemons, the folders that they expect, and their consoles."""

import re
import socket
from collections.abc import Iterator, Mapping
from pathlib import Path

from skyslice.errors import RunError

PROGRAMS = Path("/usr/lib/frr")
CONFIGURATION = "frr.conf"
#: Besides zebra, each daemon runs if the configuration has a line like this.
_CALLED_FOR = {
    "bfdd": r".*\bbfd\b",
    "staticd": r"(ip|ipv6) route\b",
    "ospfd": r"router ospf\b",
    "ospf6d": r"router ospf6\b",
    "isisd": r"router isis\b",
    "fabricd": r"router openfabric\b",
    "bgpd": r"router bgp\b",
    "ripd": r"router rip\b",
    "ripngd": r"router ripng\b",
    "babeld": r"router babel\b",
}
_SET_COST = {"ospfd": "ip ospf cost", "ospf6d": "ipv6 ospf6 cost", "isisd": "isis metric"}
#: For a router's own mounts, given its folder. The daemons and `vtysh` then need no options, and
#: meet no other router's. They insist that root be in their group.
MOUNTS = """
    mount -t tmpfs router /run
    mkdir -p /run/frr /var/tmp/frr
    mount -t tmpfs router /var/tmp/frr
    { echo frrvty:x:0:root; grep -v ^frrvty: /etc/group; } > /run/group
    mount --bind /run/group /etc/group
    touch "$0/vtysh.conf"
    mount --bind "$0" /etc/frr
"""
LOAD = "vtysh", "--inputfile", f"/etc/frr/{CONFIGURATION}"
_TIMEOUT_S = 30


def daemons_for(configuration: str) -> list[str]:
    """In the order in which they start."""
    lines = [line.strip() for line in configuration.splitlines()]
    lines = [line for line in lines if not line.startswith(("!", "#"))]
    called = (name for name, line in _CALLED_FOR.items() if any(re.match(line, x) for x in lines))
    return ["zebra", *called]


def command(daemon: str) -> tuple[str, ...]:
    options = "--user=root --group=root --vty_port=0 --config_file=/dev/null --log=stdout"
    return str(PROGRAMS / daemon), *options.split(), "--log-level=warnings"


def console(pid: int, daemon: str) -> Path:
    """The socket of a daemon that has the mounts of this process."""
    return Path(f"/proc/{pid}/root/run/frr/{daemon}.vty")


def set_costs(pid: int, daemon: str, costs: Mapping[str, int]) -> None:
    """By interface. Starting `vtysh` for each change would take a tenth of a second."""
    if daemon not in _SET_COST:
        return
    with socket.socket(socket.AF_UNIX) as vty:
        vty.settimeout(_TIMEOUT_S)
        vty.connect(str(console(pid, daemon)))
        for line in _cost_lines(daemon, costs):
            vty.sendall(f"{line}\0".encode())
            answer = b""
            while answer[-4:-1] != bytes(3):  # Its last byte is then its status.
                if not (more := vty.recv(4096)):
                    raise ConnectionResetError(f"{daemon} hung up")
                answer += more
            if answer[-1]:
                raise RunError(f"{daemon} refused {line!r}: {answer[:-4].decode().strip()}")


def _cost_lines(daemon: str, costs: Mapping[str, int]) -> Iterator[str]:
    yield from ("enable", "configure terminal")
    for interface, cost in costs.items():
        yield from (f"interface {interface}", f"{_SET_COST[daemon]} {cost}", "exit")
    yield "end"
