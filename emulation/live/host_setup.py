"""Gives hosts and terminals their addresses, neighbours and names."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from emulation.live.namespaces import call, inside, ip, sysctl
from skyslice import addresses
from skyslice.hosts import Host
from skyslice.network import Network

#: Enough for 2 Gbit/s on a path of a quarter of a second.
_TCP_BUFFERS = "4096 131072 134217728"
_HOST_MTU = 1500


def configure_host(
    network: Network,
    pid: int,
    held: Sequence[Host],
    congestion: Mapping[str, str],
    arp: bool = False,
) -> None:
    """`held` are the terminals whose addresses it has, its own first.

    `congestion` maps the names in the scenario to the kernel's. With `arp` it must find the
    other hosts itself.
    """
    own = held[0]
    mac = addresses.host_mac(own.station, own.slice)
    commands = ["link set lo up", f"link set eth0 address {mac} mtu {_HOST_MTU} up"]
    commands += [
        f"address add {each.address}/{addresses.SLICE_PREFIX_BITS} dev eth0 noprefixroute"
        for each in held
    ]
    route = f"dev eth0 src {own.address}"
    if name := network.scenario.slices[own.slice].congestion:
        route += f" congctl {congestion[name]}"
    # Skyslice's controller floods nothing, so hosts are told their neighbours.
    neighbours = [
        addresses.host_address(other, own.slice)
        for other in range(len(network.stations))
        if other != own.station and not arp
    ]
    subnet = addresses.slice_subnet(own.slice)
    if network.station_mask == addresses.STATION_MASK:
        commands.append(f"route add {subnet} {route}")
    else:
        # Terminals would be too many neighbours. The link layer finds their stations instead.
        neighbours.append(router := addresses.terminal_router(own.slice))
        hosts = addresses.slice_subnet(own.slice, 32 - network.station_mask.bit_length())
        commands += [
            f"route add {hosts} {route}",
            f"route add {subnet} via {router} onlink {route}",
        ]
    commands += [
        f"neighbour add {each} dev eth0 nud permanent lladdr {addresses.mac_of(each)}"
        for each in neighbours
    ]
    with inside(pid):
        ip(commands)
        tune_host()


def tune_host() -> None:
    """In this thread's namespace."""
    # Links and switches copy frames as they are, so they need their checksums and their size.
    call("ethtool", "-K", "eth0", "tx", "off")
    buffers = dict.fromkeys(("ipv4.tcp_rmem", "ipv4.tcp_wmem"), _TCP_BUFFERS)
    sysctl(buffers | {"ipv4.tcp_no_metrics_save": 1})


def publish_names(hosts: Sequence[Host], path: Path) -> None:
    """Let hosts find each other by name. The mount is private to the run."""
    path.write_text("127.0.0.1 localhost\n" + "".join(f"{h.address} {h.name}\n" for h in hosts))
    call("mount", "--bind", str(path), "/etc/hosts")
