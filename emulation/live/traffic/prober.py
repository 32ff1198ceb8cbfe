"""Sends probes and their echoes over real sockets, and sets each against its own path."""

import socket
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count, product

import numpy as np

from emulation.live.links.trail import ECHO_BIT, PROBE_BYTES, PROBE_ID_BYTES, read_trail
from emulation.live.sockets import SO_NO_CHECK
from emulation.live.traffic.hosts import Hosts
from emulation.live.traffic.messages import ProbeResult
from emulation.probes import Probe, RoundTrip, nth_probe
from skyslice.addresses import PATH_PROBE_PORT, SLICE_PROBE_PORT
from skyslice.arrays import Floats
from skyslice.geometry.nodes import Node
from skyslice.graph import Path
from skyslice.scenario.traffic import MOST_PROBES_PER_S, PROBE_TIMEOUT_S
from skyslice.slices import Pair
from skyslice.workload.probing import ProbeKind, ProbeSchedule

PORTS = {ProbeKind.PATH: PATH_PROBE_PORT, ProbeKind.SLICE: SLICE_PROBE_PORT}


@dataclass
class _Flight:
    probe: Probe
    number: int
    usual_path: Path
    #: False for one that only asks whether the network is ready.
    is_recorded: bool
    #: When it last left a host, and its time in the network so far.
    left_s: float = 0.0
    flight_s: float = 0.0
    #: The nodes reached, there and then back.
    trails: list[list[Node]] = field(default_factory=list)


class SocketProber:
    def __init__(self, hosts: Hosts) -> None:
        self._hosts = hosts
        self._network = hosts.network
        self._schedule = ProbeSchedule.of(hosts.network)
        self.unanswered = set(self._schedule.pairs)
        self._addresses = {host: hosts.address(*host, terminal=0) for host in hosts.pids}
        self._sockets = {}
        for (station, index), (kind, port) in product(hosts.pids, PORTS.items()):
            sock = hosts.listen(station, index, port, self._take)
            # The link layer writes each probe's trail into it, which would spoil a checksum.
            sock.setsockopt(socket.SOL_SOCKET, SO_NO_CHECK, 1)
            self._sockets[kind, station, index] = sock
        self._numbers = count()
        self._away: dict[int, _Flight] = {}
        self._back: list[_Flight] = []
        self._usual_paths: dict[Pair, Path] = {}
        self._positions = lru_cache(64)(self._positions_at)

    @property
    def idle(self) -> bool:
        return not any(flight.is_recorded for flight in self._away.values())

    async def ask_until_answered(self) -> None:
        hosts = self._hosts
        while True:
            for pair in sorted(self.unanswered):
                self._launch(Probe(ProbeKind.PATH, pair, 0, hosts.now()), is_recorded=False)
                await hosts.sleep_until(hosts.now() + 1 / MOST_PROBES_PER_S)
            await hosts.sleep_until(hosts.now() + 0.25)

    async def run(self, kind: ProbeKind) -> None:
        if (gap_s := self._schedule.gaps_s.get(kind)) is None:
            return
        hosts, due_s = self._hosts, self._hosts.now()
        for number in count():
            self._launch(nth_probe(self._schedule, kind, number, hosts.now()), is_recorded=True)
            due_s = max(due_s + gap_s, hosts.now() - 0.1)
            await hosts.sleep_until(due_s)

    def results(self) -> list[ProbeResult]:
        """The probes that have come back or been given up since the last call."""
        late_s = self._hosts.now() - PROBE_TIMEOUT_S
        lost = [number for number, each in self._away.items() if each.probe.sent_s < late_s]
        done, self._back = self._back + [self._away.pop(number) for number in lost], []
        return [
            ProbeResult(each.probe, each.number, self._round_trip(each), each.usual_path)
            for each in done
            if each.is_recorded
        ]

    def _launch(self, probe: Probe, is_recorded: bool) -> None:
        usual_path = self._usual_paths.get(probe.pair, ())
        flight = _Flight(probe, next(self._numbers), usual_path, is_recorded)
        self._away[flight.number] = flight
        self._send(flight, flight.number, probe.pair)

    def _send(self, flight: _Flight, number: int, pair: Pair) -> None:
        data, kind = (
            number.to_bytes(PROBE_ID_BYTES, "big").ljust(PROBE_BYTES, b"\0"),
            flight.probe.kind,
        )
        target = self._addresses[pair.destination, pair.slice], PORTS[kind]
        sock = self._sockets[kind, pair.source, pair.slice]
        flight.left_s = self._hosts.now()
        with suppress(OSError):  # It then counts as lost.
            sock.sendto(data, target)

    def _take(self, data: bytes, t_s: float) -> None:
        is_echo, number = divmod(int.from_bytes(data[:PROBE_ID_BYTES], "big"), ECHO_BIT)
        flight = self._away.get(number)
        if flight is None or len(flight.trails) != is_echo or len(data) != PROBE_BYTES:
            return
        pair = flight.probe.pair
        # Time spent waiting here for an echo to be sent is ours, not the network's.
        flight.flight_s += t_s - flight.left_s
        way, trail = pair.reverse if is_echo else pair, read_trail(data)
        ends = [self._network.roles.station_node(each) for each in (way.source, way.destination)]
        # A controller may have carried it for part of the way, and then it has no path.
        flight.trails.append(trail if trail[:1] + trail[-1:] == ends else [])
        if is_echo:
            self.unanswered.discard(pair)
            if all(flight.trails):
                there, back = flight.trails
                self._usual_paths[pair] = (*there, *back[1:])
            self._back.append(self._away.pop(number))
        else:
            self._send(flight, number + ECHO_BIT, pair.reverse)

    def _round_trip(self, flight: _Flight) -> RoundTrip | None:
        if len(flight.trails) < 2:
            return None
        light_s, (there, back) = None, flight.trails
        if there and back:
            nodes = np.array([*there, *back[1:]])
            middle_s = flight.probe.sent_s + flight.flight_s / 2
            positions = self._positions(round(middle_s * self._network.scenario.time_scale))
            light_s = float(self._network.sky.propagation_s(positions, nodes[:-1], nodes[1:]).sum())
        return RoundTrip(flight.flight_s, light_s, tuple(there))

    def _positions_at(self, scenario_s: int) -> Floats:
        return self._network.sky.positions(scenario_s / self._network.scenario.time_scale)
