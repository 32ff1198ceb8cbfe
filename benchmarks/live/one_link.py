"""Prints the rate of one TCP flow over one link and no switch. Run it in private namespaces."""

import sys

from mininet.node import Node

from benchmarks.live.runs import iperf, steady_tcp_mbps
from emulation.live.host_setup import tune_host
from emulation.live.links.layer import End, LinkLayer
from emulation.live.namespaces import inside, ip


def main(delay_s: float) -> float:
    hosts = Node("a"), Node("b")
    layer = LinkLayer([End(each.pid, "eth0") for each in hosts])
    layer.lay_cable(0, 1)
    layer.ports["delay_s"] = delay_s
    for number, each in enumerate(hosts, start=1):
        with inside(each.pid):
            ip(["link set eth0 mtu 1500 up", f"address add 10.0.0.{number}/24 dev eth0"])
            tune_host()
    client, server = (["mnexec", "-a", str(each.pid)] for each in hosts)
    with layer:
        return steady_tcp_mbps(iperf(client, server, "10.0.0.2", "-t", 12))


if __name__ == "__main__":
    print(main(float(sys.argv[1])))
