"""Probes: numbered round trips between every pair of stations, each set against its own path."""

import socket
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import combinations, count, cycle, product
from typing import NamedTuple

import numpy as np

from emulation.links.trail import ECHO_BIT, PROBE_BYTES, PROBE_ID_BYTES, read_trail
from emulation.sockets import SO_NO_CHECK
from emulation.traffic.hosts import Hosts
from skyslice.addresses import PATH_PROBE_PORT, SLICE_PROBE_PORT, host_address
from skyslice.network import light_time_s
from skyslice.probing import ProbeSchedule
from skyslice.record.rows import ProbeRow
from skyslice.scenario.traffic import MOST_PROBES_PER_S, PROBE_TIMEOUT_S

#: A slice, and two stations.
Pair = tuple[int, int, int]
PORTS = {"path": PATH_PROBE_PORT, "slice": SLICE_PROBE_PORT}


class ProbeResult(NamedTuple):
    """A row that still lacks what only the link layer knows."""

    row: ProbeRow
    number: int
    #: The nodes that its pair's last answered probe had passed, there and back, when it set out.
    usual_path: tuple[int, ...]


@dataclass
class _Probe:
    kind: str
    pair: Pair
    #: None for one that only asks whether the network is ready.
    sequence: int | None
    number: int = 0
    usual_path: tuple[int, ...] = ()
    sent_s: float = 0.0
    #: The time on the way, and the nodes passed, there and then back.
    flight_s: float = 0.0
    trails: list[list[int]] = field(default_factory=list)
    left_s: float = 0.0


class Probes:
    def __init__(self, hosts: Hosts) -> None:
        self._hosts = hosts
        network = self._network = hosts.network
        self._stations = list(combinations(range(len(network.stations)), 2))
        self._slices = range(len(network.scenario.slices))
        self.unanswered = {(index, *ends) for index in self._slices for ends in self._stations}
        self._sockets = {}
        for (station, index), (kind, port) in product(hosts.pids, PORTS.items()):
            sock = hosts.listen(station, index, port, self._take)
            # The link layer writes each probe's trail into it, which would spoil a checksum.
            sock.setsockopt(socket.SOL_SOCKET, SO_NO_CHECK, 1)
            self._sockets[kind, station, index] = sock
        self._ids = count()
        self._sequences: Counter[tuple[str, Pair]] = Counter()
        self._away: dict[int, _Probe] = {}
        self._back: list[_Probe] = []
        self._usual_paths: dict[Pair, tuple[int, ...]] = {}
        self._positions = lru_cache(64)(partial(_positions, hosts))

    @property
    def idle(self) -> bool:
        return all(probe.sequence is None for probe in self._away.values())

    async def ask_until_answered(self) -> None:
        while True:
            for pair in sorted(self.unanswered):
                self._launch(_Probe("path", pair, None))
                await self._hosts.sleep_until(self._hosts.now() + 1 / MOST_PROBES_PER_S)
            await self._hosts.sleep_until(self._hosts.now() + 0.25)

    async def run(self, kind: str) -> None:
        """Path probes take the slices in turn; slice probes go to each slice in each interval."""
        pairs = [(index, *ends) for index in self._slices for ends in self._stations]
        if (gap_s := ProbeSchedule.of(self._network).gaps_s.get(kind)) is None:
            return
        due_s = self._hosts.now()
        for pair in cycle(pairs):
            self._sequences[kind, pair] += 1
            self._launch(_Probe(kind, pair, self._sequences[kind, pair]))
            due_s = max(due_s + gap_s, self._hosts.now() - 0.1)
            await self._hosts.sleep_until(due_s)

    def results(self) -> list[ProbeResult]:
        """The probes that have come back or been given up since the last call."""
        late_s = self._hosts.now() - PROBE_TIMEOUT_S
        lost = [number for number, probe in self._away.items() if probe.sent_s < late_s]
        done, self._back = self._back + [self._away.pop(number) for number in lost], []
        return [
            ProbeResult(self._row(probe, probe.sequence), probe.number, probe.usual_path)
            for probe in done
            if probe.sequence is not None
        ]

    def _launch(self, probe: _Probe) -> None:
        probe.number, probe.usual_path = next(self._ids), self._usual_paths.get(probe.pair, ())
        self._away[probe.number] = probe
        self._send(probe, probe.number, *probe.pair)
        probe.sent_s = probe.left_s

    def _send(self, probe: _Probe, number: int, index: int, source: int, destination: int) -> None:
        data = number.to_bytes(PROBE_ID_BYTES, "big").ljust(PROBE_BYTES, b"\0")
        target = host_address(destination, index), PORTS[probe.kind]
        sock = self._sockets[probe.kind, source, index]
        probe.left_s = self._hosts.now()
        with suppress(OSError):  # It then counts as lost.
            sock.sendto(data, target)

    def _take(self, data: bytes, t_s: float) -> None:
        echo, number = divmod(int.from_bytes(data[:PROBE_ID_BYTES], "big"), ECHO_BIT)
        probe = self._away.get(number)
        if probe is None or len(probe.trails) != echo or len(data) != PROBE_BYTES:
            return
        index, source, destination = probe.pair
        # Time spent waiting here for an echo to be sent is ours, not the network's.
        probe.flight_s += t_s - probe.left_s
        probe.trails.append(read_trail(data))
        if echo:
            self.unanswered.discard(probe.pair)
            there, back = probe.trails
            self._usual_paths[probe.pair] = (*there, *back, *there[:1])
            self._back.append(self._away.pop(number))
        else:
            self._send(probe, number + ECHO_BIT, index, destination, source)

    def _row(self, probe: _Probe, sequence: int) -> ProbeRow:
        network = self._network
        index, source, destination = probe.pair
        names = (network.stations[station].name for station in (source, destination))
        head = probe.sent_s, probe.kind, network.scenario.slices[index].name, *names, sequence
        if len(probe.trails) < 2:
            return ProbeRow._make((*head, None, None, None, "other", None))
        geometric_ms, (there, back) = None, probe.trails
        if there and back:
            nodes = np.array([*there, *back, there[0]])
            tick = round((probe.sent_s + probe.flight_s / 2) * network.scenario.time_scale)
            geometric_ms = 1e3 * float(
                light_time_s(self._positions(tick), nodes[:-1], nodes[1:]).sum()
            )
        path = " > ".join(network.names[node] for node in (*there, *back[:1])) or None
        return ProbeRow._make((*head, 1e3 * probe.flight_s, geometric_ms, path, None, None))


def _positions(hosts: Hosts, scenario_s: int) -> np.ndarray:
    return hosts.network.sky.positions(scenario_s / hosts.network.scenario.time_scale)
