"""Starts, kills and revives a network's routers, and keeps their costs true to the links."""

import os
import socket
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
from mininet.net import Mininet

from emulation.live.host_setup import families
from emulation.live.links.layer import End
from emulation.live.namespaces import inside
from emulation.live.ovs import OpenVSwitch
from emulation.live.routers.configuration import Configurations, interface_name
from emulation.live.routers.costs import link_costs
from emulation.live.routers.router import Router
from skyslice.addresses import terminal_address
from skyslice.errors import RunError
from skyslice.geometry.nodes import Node, Port
from skyslice.network import Network
from skyslice.paths import shortest_trees

_COSTS_EVERY_S = 0.1


class Routers:
    """In place of `Switches`."""

    def __init__(self, network: Network, net: Mininet, folder: Path) -> None:
        self._network = network
        texts, kept = Configurations(network), (folder / "out").resolve() / "routers"
        self._routers = [
            Router(network, node, net.addHost(name).pid, kept, texts)
            for node, name in enumerate(texts.names)
        ]
        #: Routers have no Open vSwitch to watch.
        self.daemons: Mapping[OpenVSwitch, list[Node]] = {}
        self._now: Callable[[], float] = lambda: 0.0
        self._failure: RunError | None = None

    def pid(self, node: Node) -> int:
        return self._routers[node].pid

    def end(self, node: Node, port: int) -> End:
        return End(self.pid(node), interface_name(port), node, forwards=True, is_router=True)

    def start(self, now: Callable[[], float]) -> None:
        self._now, costs = now, self._costs()

        def start(node: Node) -> None:
            self._routers[node].set_up()
            self._routers[node].start(costs[node])

        pool = ThreadPoolExecutor(2 * (os.cpu_count() or 1))
        try:
            list(pool.map(start, range(self._network.nodes)))
            # Were each to join as it starts, the flooding would leave no CPU to start the last.
            list(pool.map(Router.join, self._routers))
        finally:
            pool.shutdown(cancel_futures=True)
        if self._network.scenario.control.costs != "hops":
            threading.Thread(target=self._follow_costs, daemon=True).start()

    def crash(self, node: Node) -> None:
        self._routers[node].crash()

    def revive(self, node: Node) -> None:
        self._routers[node].start(self._costs()[node])
        self._routers[node].join()

    def check(self) -> None:
        """Raises if a daemon has ended, as nothing measured from then on can be trusted."""
        for each in self._routers:
            each.check()
        if self._failure:
            raise self._failure

    def missing_routes(self) -> Iterator[str]:
        """Of those that the links allow while the sky stands still, from a node to a station."""
        network, control = self._network, self._network.scenario.control
        # A user's own protocol need not carry IPv6.
        wanted = [str] if control.template or control.command else families().values()
        for node, router in enumerate(self._routers):
            stations = np.flatnonzero(self._is_joined[:, node]).tolist()
            hosts = [terminal_address(each, 0, 0, network.station_mask) for each in stations]
            with inside(router.pid):
                missing = [
                    own(each) for each in hosts for own in wanted if not _has_route(own(each))
                ]
            yield from (f"{router.name} to {address}" for address in missing)

    @cached_property
    def _is_joined(self) -> np.ndarray:
        network = self._network
        return np.isfinite(shortest_trees(network.graph(0), network.station_nodes).delay_s)

    def _costs(self) -> dict[Node, dict[Port, int]]:
        by_node: dict[Node, dict[Port, int]] = defaultdict(dict)
        for port, cost in link_costs(self._network, max(0.0, self._now())).items():
            by_node[port.node][port] = cost
        return by_node

    def _follow_costs(self) -> None:
        while not self._failure:
            time.sleep(_COSTS_EVERY_S)
            for node, costs in self._costs().items():
                try:
                    with suppress(OSError):  # `check` finds a daemon that has ended.
                        self._routers[node].set_costs(costs)
                except RunError as error:
                    self._failure = error


def _has_route(address: str) -> bool:
    """Connecting a datagram socket sends nothing."""
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with socket.socket(family, socket.SOCK_DGRAM) as sock:
        return not sock.connect_ex((address, 1))
