"""Gives hosts, terminals and satellites' computers their addresses and routes, in both families."""

from collections.abc import Callable, Mapping, Sequence
from ipaddress import IPv4Network
from pathlib import Path

from emulation.live.namespaces import call, inside, ip, sysctl
from skyslice import addresses
from skyslice.geometry.nodes import Node
from skyslice.hosts import Host
from skyslice.network import Network

#: Enough for 2 Gbit/s on a path of a quarter of a second.
_TCP_BUFFERS = "4096 131072 134217728"
HOST_MTU = 1500
#: A chain on a large shell can cross more links than the usual 64.
_TTL = 255
#: Among routers every link is point to point: all interfaces have this address, and need no ARP.
SHARED_MAC = "02:00:00:00:00:01"
NODES_SUBNET = f"{addresses.dotted(addresses.NODE_BITS)}/{addresses.SLICE_PREFIX_BITS}"

#: For each subnet, the neighbour through which it is reached, or None to find each by ARP.
_Routes = Mapping[str, str | None]


def families() -> dict[str, Callable[[str], str]]:
    """For each that the kernel has, its option of `ip`, and what makes an IPv4 address its own."""
    has_ipv6 = Path("/proc/sys/net/ipv6").exists()
    return {"-4": str, "-6": addresses.in_ipv6} if has_ipv6 else {"-4": str}


def prepare_namespace(pid: int) -> None:
    """Before its interfaces are made, so that they send no IPv6 unasked."""
    quiet = {"addr_gen_mode": 1, "accept_ra": 0, "accept_dad": 0, "hop_limit": _TTL}
    with inside(pid):
        sysctl({f"ipv6.conf.default.{key}": value for key, value in quiet.items()})
        sysctl({"ipv4.ip_default_ttl": _TTL, "ipv4.icmp_ratelimit": 0, "ipv6.icmp.ratelimit": 0})


def configure_host(
    network: Network, pid: int, held: Sequence[Host], congestion: Mapping[str, str], arp: bool
) -> None:
    """`held` are the terminals whose addresses it has, its own first.

    `congestion` maps the names in the scenario to the kernel's. With `arp` it must find the
    other hosts itself.
    """
    own, subnet = held[0], addresses.slice_subnet(held[0].slice)
    name = network.scenario.slices[own.slice].congestion
    routes: dict[str, str | None]
    if network.scenario.control.has_routers:
        router = addresses.routed_address(own.station, own.slice, addresses.ROUTER_END)
        mac, routes = SHARED_MAC, dict.fromkeys((subnet, NODES_SUBNET), router)
    else:
        mac = addresses.host_mac(own.station, own.slice)
        routes = {each: _any_neighbour(each) for each in (subnet, NODES_SUBNET)}
        if arp:  # Terminals would be too many neighbours, so only hosts are asked for.
            hosts = addresses.slice_subnet(own.slice, 32 - network.station_mask.bit_length())
            routes |= dict.fromkeys((hosts, NODES_SUBNET))
    options = f"congctl {congestion[name]}" if name else ""
    _configure(pid, mac, [each.address for each in held], routes, arp, options)


def configure_computer(network: Network, pid: int, satellite: Node, arp: bool) -> None:
    address = addresses.node_address(satellite)
    subnets = map(addresses.slice_subnet, range(len(network.scenario.slices)))
    routes = {each: None if arp else _any_neighbour(each) for each in subnets}
    _configure(pid, addresses.mac_of(address), [address], routes, arp)


def _any_neighbour(subnet: str) -> str:
    """Skyslice's controller floods nothing, so the link layer finds a packet's neighbour."""
    return str(IPv4Network(subnet)[addresses.ANY_NEIGHBOUR])


def _configure(
    pid: int, mac: str, held: Sequence[str], routes: _Routes, arp: bool, options: str = ""
) -> None:
    is_shared = mac == SHARED_MAC
    link = f"address {mac} mtu {HOST_MTU} arp {'off' if is_shared else 'on'}"
    commands = ["link set lo up", f"link set eth0 {link} up"]
    for option, own in families().items():
        is_ipv6 = option == "-6"
        flags = "noprefixroute nodad" if is_ipv6 else "noprefixroute"
        prefixes = (own(f"{each}/{addresses.SLICE_PREFIX_BITS}") for each in held)
        commands += [f"address add {each} dev eth0 {flags}" for each in prefixes]
        head = addresses.IPV6_MAC if is_ipv6 and not arp else addresses.IPV4_MAC
        for subnet, neighbour in routes.items():
            via = f"via {own(neighbour)} onlink" if neighbour else ""
            commands.append(f"route add {own(subnet)} {via} dev eth0 src {own(held[0])} {options}")
            if neighbour and not is_shared:
                entry = f"nud permanent lladdr {addresses.mac_of(neighbour, head)}"
                commands.append(f"neighbour add {own(neighbour)} dev eth0 {entry}")
    with inside(pid):
        ip(commands)
        tune_host()


def tune_host(interfaces: Sequence[str] = ("eth0",)) -> None:
    """In this thread's namespace."""
    # Links and switches copy frames as they are, so they need their checksums and their size.
    for each in interfaces:
        call("ethtool", "-K", each, "tx", "off")
    buffers = dict.fromkeys(("ipv4.tcp_rmem", "ipv4.tcp_wmem"), _TCP_BUFFERS)
    sysctl(buffers | {"ipv4.tcp_no_metrics_save": 1})
