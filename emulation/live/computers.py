"""The computers on which satellites run users' programs."""

import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from emulation.live.namespaces import inside, kill_programs
from skyslice.addresses import host_address
from skyslice.errors import InputError
from skyslice.geometry.nodes import Node
from skyslice.network import Network

#: A new computer's first program waits this long at most for its routes to the first stations.
_ROUTES_S, _STATIONS_ASKED = 3.0, 16
_LONGEST_ROUND_TRIP_S = 0.6
_DISCARD_PORT = 9


class Computers:
    """`make` gives the process that holds a node's network. It is called once for each."""

    def __init__(self, network: Network, make: Callable[[Node], int]) -> None:
        self._network, self._make = network, make
        self._pids: dict[Node, int] = {}
        self._down: set[Node] = set()
        self._lock = threading.Lock()

    def open(self, node: Node, awaits_routes: bool = False) -> int:
        with self._lock:
            if node in self._down:
                raise InputError(f"{self._network.names[node]} is down; heal its fault first")
            if is_new := node not in self._pids:
                self._pids[node] = self._make(node)
        if is_new and awaits_routes:
            stations = range(min(len(self._network.stations), _STATIONS_ASKED))
            with ThreadPoolExecutor(len(stations)) as pool:
                list(pool.map(partial(_await_answer, self._pids[node]), stations))
        return self._pids[node]

    def crash(self, node: Node) -> None:
        with self._lock:
            self._down.add(node)
            if node in self._pids:
                kill_programs(self._pids[node])

    def revive(self, node: Node) -> None:
        self._down.discard(node)


def _await_answer(pid: int, station: int) -> None:
    """A refused connection shows a route each way."""
    address, deadline_s = (host_address(station, 0), _DISCARD_PORT), time.monotonic() + _ROUTES_S
    while time.monotonic() < deadline_s:
        with inside(pid), suppress(TimeoutError):
            with suppress(ConnectionError):
                socket.create_connection(address, _LONGEST_ROUND_TRIP_S).close()
            return
