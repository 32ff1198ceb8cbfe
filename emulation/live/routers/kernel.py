"""Sets up the Linux side of a router: forwarding, addresses, and what it may pass on."""

from collections.abc import Iterator

from emulation.live.host_setup import (
    HOST_MTU,
    NODES_SUBNET,
    SHARED_MAC,
    families,
    prepare_namespace,
    tune_host,
)
from emulation.live.namespaces import inside, ip, sysctl
from emulation.live.routers.configuration import host_interfaces, link_interfaces
from skyslice import addresses
from skyslice.geometry.nodes import Node
from skyslice.network import Network


def prepare_router(pid: int) -> None:
    """Before its interfaces are made."""
    prepare_namespace(pid)
    settings = {"ipv4.ip_forward": 1, "ipv6.conf.all.forwarding": 1}
    for family in ("ipv4", "ipv6"):
        settings[f"{family}.fib_multipath_hash_policy"] = 1  # By ports too.
        settings[f"{family}.conf.default.ignore_routes_with_linkdown"] = 1
    for interfaces in ("all", "default"):
        settings[f"ipv4.conf.{interfaces}.rp_filter"] = 0
        settings[f"ipv4.conf.{interfaces}.send_redirects"] = 0
    # Each interface joins a protocol's multicast groups, and Linux allows a socket 20.
    settings["ipv4.igmp_max_memberships"] = 1000
    with inside(pid):
        sysctl(settings)


def set_up(network: Network, node: Node, pid: int) -> None:
    """Once, when it has its interfaces."""
    with inside(pid):
        tune_host(link_interfaces(network, node) + host_interfaces(network, node))
        for option in families() if network.roles.is_station(node) else ():
            rules = enumerate(_station_rules(network, node, option), start=1)
            ip((f"rule add priority {priority} {rule}" for priority, rule in rules), option)


def bring_up(network: Network, node: Node, pid: int) -> None:
    """Links are unnumbered, as their far ends change: each has the node's own address."""
    own, links = addresses.node_address(node), link_interfaces(network, node)
    hosts = host_interfaces(network, node)
    commands = ["link set lo up"]
    commands += [
        f"link set {each} address {SHARED_MAC} mtu {HOST_MTU} arp off up" for each in links + hosts
    ]
    commands += [f"address replace {own}/32 dev {each}" for each in links]
    prefixes = {"lo": f"{own}/32"} | {
        interface: _host_subnet(network, node, index, addresses.ROUTER_END)
        for index, interface in enumerate(hosts)
    }
    commands += [f"address replace {prefix} dev {each}" for each, prefix in prefixes.items()]
    if "-6" in families():
        twins = [(each, addresses.in_ipv6(prefix)) for each, prefix in prefixes.items()]
        twins += [(each, f"fe80::{addresses.datapath_id(node):x}/64") for each in links + hosts]
        commands += [f"address replace {prefix} dev {each} nodad" for each, prefix in twins]
    with inside(pid):
        ip(commands)


def take_down(network: Network, node: Node, pid: int) -> None:
    """Its routes go with its interfaces."""
    with inside(pid):
        ip(f"link set {each} down" for each in link_interfaces(network, node))


def _host_subnet(network: Network, node: Node, index: int, end: int = 0) -> str:
    return f"{addresses.routed_address(network.roles.station_at(node), index, end)}/24"


def _station_rules(network: Network, node: Node, family: str) -> Iterator[str]:
    """A host reaches its own slice and the nodes. Only a relay passes from link to link."""
    own, hosts = families()[family], host_interfaces(network, node)
    for index, interface in enumerate(hosts):
        for subnet in (addresses.slice_subnet(index), NODES_SUBNET):
            yield f"iif {interface} to {own(subnet)} lookup main"
        yield f"iif {interface} blackhole"
    if not network.scenario.ground.relays:
        for index in range(len(hosts)):
            yield f"to {own(_host_subnet(network, node, index))} lookup main"
        yield from (f"iif {each} blackhole" for each in link_interfaces(network, node))
