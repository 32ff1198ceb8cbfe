"""Lets programs find hosts and nodes by name, and name those that `traceroute` finds."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from emulation.live.host_setup import families
from emulation.live.namespaces import call
from skyslice import addresses
from skyslice.hosts import Host, node_host_names
from skyslice.network import Network

#: A name has an address in each family, and the C library would try IPv6 first.
_PREFER_IPV4 = "precedence ::/0 40\nprecedence ::ffff:0:0/96 100\n"


def publish_names(network: Network, hosts: Sequence[Host], folder: Path) -> None:
    """The mounts are private to the run."""
    named = list(_named_addresses(network, hosts))
    lines = (f"{own(address)} {name}\n" for own in families().values() for address, name in named)
    files = {"hosts": "127.0.0.1 localhost\n" + "".join(lines), "gai.conf": _PREFER_IPV4}
    for name, text in files.items():
        if Path("/etc", name).exists():
            (folder / name).write_text(text)
            call("mount", "--bind", str(folder / name), f"/etc/{name}")


def _named_addresses(network: Network, hosts: Sequence[Host]) -> Iterator[tuple[str, str]]:
    yield from ((each.address, each.name) for each in hosts)
    names = node_host_names(network)
    yield from ((addresses.node_address(node), name) for node, name in enumerate(names))
    for host in hosts if network.scenario.control.has_routers else ():
        if not host.terminal:
            address = addresses.routed_address(host.station, host.slice, addresses.ROUTER_END)
            yield address, f"router.{host.name}"
