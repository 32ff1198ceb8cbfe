"""The peer: stock Mininet, with one userspace Open vSwitch for all bridges and a veth a link.

Run inside private namespaces, it prints the round trips of `ping` along one path, in milliseconds.
Its links have no delay, so all of that time is error.
"""

import json
import os
import re
import subprocess
import sys
from functools import partial
from itertools import pairwise

from mininet.net import Mininet
from mininet.node import OVSSwitch


def round_trips_ms(links: list[list[int]], path: list[int], pings: int) -> list[float]:
    folder = os.environ["OVS_RUNDIR"]
    for command in (
        f"ovsdb-tool create {folder}/conf.db",
        f"ovsdb-server {folder}/conf.db --remote=punix:{folder}/db.sock --detach",
        "ovs-vsctl --no-wait init",
        "ovs-vswitchd --disable-system --detach",
    ):
        subprocess.run(command.split(), check=True, capture_output=True)
    Mininet.inited = True  # Else it would raise the whole machine's limits.
    switch = partial(OVSSwitch, datapath="user", failMode="secure")
    net = Mininet(switch=switch, controller=None, autoSetMacs=True, autoStaticArp=True)
    switches = {node: net.addSwitch(f"s{node + 1}") for node in {n for link in links for n in link}}
    for a, b in links:
        net.addLink(switches[a], switches[b])
    hosts = [net.addHost(name) for name in ("a", "b")]
    for host, node in zip(hosts, (path[0], path[-1]), strict=True):
        net.addLink(host, switches[node])
    net.build()
    net.start()
    way = [hosts[0], *(switches[node] for node in path), hosts[1]]
    for nodes in (way, way[::-1]):
        for here, then in pairwise(nodes[1:]):
            port = here.ports[here.connectionsTo(then)[0][0]]
            here.dpctl("add-flow", f"dl_dst={nodes[-1].MAC()},actions=output:{port}")
    hosts[0].cmd(f"ping -c 10 -i 0.1 {hosts[1].IP()}")
    output = hosts[0].cmd(f"ping -c {pings} -i 0.1 {hosts[1].IP()}")
    return [float(each) for each in re.findall(r"time=([\d.]+)", output)]


if __name__ == "__main__":
    print(json.dumps(round_trips_ms(**json.load(sys.stdin))), flush=True)
    os._exit(0)  # Everything dies with the namespaces.
