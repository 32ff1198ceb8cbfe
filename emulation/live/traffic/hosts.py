"""Opens sockets on the emulated hosts."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress

from emulation.live.namespaces import inside
from emulation.live.sockets import SO_TIMESTAMPNS, enlarge_buffer, receive_stamped
from skyslice.addresses import terminal_address
from skyslice.clock import RunIdentity
from skyslice.hosts import list_hosts
from skyslice.network import Network


class Hosts:
    """A host is named by its station and its slice. `pids` are in the order of `list_hosts`."""

    def __init__(self, network: Network, identity: RunIdentity, pids: list[int]) -> None:
        self.network = network
        self.now = identity.now
        self._zero_unix_s = identity.zero_unix_s
        hosts = list_hosts(network)
        self.pids = {(host.station, host.slice): pid for host, pid in zip(hosts, pids, strict=True)}

    def address(self, station: int, index: int, terminal: int) -> str:
        return terminal_address(station, index, terminal, self.network.station_mask)

    def open(self, station: int, index: int, kind: int, port: int = 0) -> socket.socket:
        """With a port, it takes what comes there for any of the host's terminals."""
        with inside(self.pids[station, index]):
            sock = socket.socket(socket.AF_INET, kind | socket.SOCK_NONBLOCK)
        if port:
            sock.bind(("", port))
        return sock

    def listen(
        self, station: int, index: int, port: int, take: Callable[[bytes, float], None]
    ) -> socket.socket:
        """Give `take` each datagram, and when on the run's clock the host's kernel had it."""
        sock = self.open(station, index, socket.SOCK_DGRAM, port)
        sock.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        enlarge_buffer(sock, 2 << 20)

        def drain() -> None:
            zero_unix_s = self._zero_unix_s()
            with suppress(BlockingIOError):
                for _ in range(256):
                    data, unix_s = receive_stamped(sock)
                    take(data, unix_s - zero_unix_s)

        asyncio.get_running_loop().add_reader(sock, drain)
        return sock

    async def sleep_until(self, t_s: float) -> None:
        await asyncio.sleep(t_s - self.now())
