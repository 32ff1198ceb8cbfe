"""Works out each probe's round trip from the path that it would take."""

import math
import random
from typing import NamedTuple

from emulation.access import NO_ACCESS, access_delay_s
from emulation.fluid.queueing import QueueingNetwork
from emulation.losses import LastSeen, Losses
from emulation.probes import Probe, ProbeRows, RoundTrip, nth_probe
from skyslice.control.desired import BUCKETS
from skyslice.control.forwarding import Forwarding, PacketPath
from skyslice.graph import Path
from skyslice.network import Network
from skyslice.record.rows import LinkDrop, Row
from skyslice.scenario.traffic import PROBE_TIMEOUT_S
from skyslice.slices import Direction, Pair
from skyslice.workload.probing import PROBE_FRAME_BYTES, ProbeKind, ProbeSchedule

#: A long run's probes of one kind are spaced out, so that it has no more than this many.
MOST_PROBES = 10_000


class _Leg(NamedTuple):
    pair: Pair
    path: PacketPath
    servers: list[int]


class _Flight(NamedTuple):
    probe: Probe
    there: _Leg
    back: _Leg


class FluidProber:
    def __init__(
        self,
        network: Network,
        queueing: QueueingNetwork,
        forwarding: Forwarding,
        losses: Losses,
        end_s: float,
    ) -> None:
        self._roles = network.roles
        self._queueing = queueing
        self._forwarding = forwarding
        self._rows = ProbeRows(network, losses)
        self._schedule = ProbeSchedule.of(network)
        #: The time from one probe of a kind to the next.
        self._gaps_s = {
            kind: max(gap, end_s / MOST_PROBES) for kind, gap in self._schedule.gaps_s.items()
        }
        most = max((math.ceil(end_s / gap_s) + 1 for gap_s in self._gaps_s.values()), default=0)
        #: Those that the run lasts long enough to probe.
        self.pairs = self._schedule.pairs[:most]
        self._sent = dict.fromkeys(self._gaps_s, 0)
        self._luck = random.Random(f"{network.scenario.seed} probes")
        self._flights: list[_Flight] = []
        self._usual_paths: dict[Pair, Path] = {}

    def launch(self, end_s: float) -> list[int]:
        """Find the paths of the probes that leave before then. Returns the servers on them."""
        self._flights, servers = [], list[int]()
        for kind, gap_s in self._gaps_s.items():
            while (number := self._sent[kind]) * gap_s < end_s:
                self._sent[kind] += 1
                probe = nth_probe(self._schedule, kind, number, sent_s=number * gap_s)
                bucket = hash((*probe.pair, kind is ProbeKind.PATH)) % BUCKETS
                there, back = self._leg(probe.pair, bucket), self._leg(probe.pair.reverse, bucket)
                self._flights.append(_Flight(probe, there, back))
                servers += there.servers + back.servers
        queues, meters = self._queueing.queues, self._queueing.meters
        for counter in (queues["offered"], queues["refused"]):
            counter[servers] = counter[:meters, 0] = 0
        return servers

    def rows(self, start_s: float, end_s: float) -> list[Row]:
        """The launched probes' fates."""
        rows: list[Row] = []
        self._offered, self._refused = (
            self._queueing.queues[key] for key in ("offered", "refused")
        )
        for flight in self._flights:
            probe = flight.probe
            fate = self._fly(flight, (probe.sent_s - start_s) / (end_s - start_s))
            if isinstance(fate, LastSeen):
                rows.append(self._rows.lost(probe, fate))
            else:
                self._usual_paths[probe.pair] = fate.nodes + flight.back.path.nodes[1:]
                rows.append(self._rows.answered(probe, fate))
        return rows

    def _leg(self, pair: Pair, bucket: int) -> _Leg:
        path = self._forwarding.path(pair, bucket)
        return _Leg(pair, path, self._queueing.along(path))

    def _refusal(self, server: int, queue: int) -> float:
        """The chance that a queue had no room for a slice's packet in this step."""
        refused = self._refused.item(server, queue)
        return refused and min(1, refused / max(self._offered.item(server, queue), 1e-9))

    def _is_refused_at_radio(self, meter: int) -> bool:
        """Probes share the first terminal's queue, and often fit where a large packet does not."""
        if not (chance := self._refusal(meter, 0)):
            return False
        queue = self._queueing.queues[meter, 0]
        size_ratio = PROBE_FRAME_BYTES * queue["packets"] / max(queue["bytes"], 1)
        return self._luck.random() < chance * min(1, size_ratio)

    def _fly(self, flight: _Flight, late: float) -> RoundTrip | LastSeen:
        """Follow a probe there and back. `late` is the share of the step that had gone by."""
        queueing, luck, probe = self._queueing, self._luck.random, flight.probe
        light_at, wait_s = queueing.light_s.item, queueing.queues["wait_s"].item
        rate, loss = queueing.servers["rate"].item, queueing.servers["loss"].item
        rank, node_of = queueing.ranks[probe.pair.slice], self._roles.station_node
        turns, is_metered = queueing.servers["turns"].item, probe.kind is ProbeKind.SLICE
        access, fixed_s = queueing.servers["access"].item, queueing.servers["fixed_s"].item
        rtt_s = light_s = 0.0
        for pair, path, servers in (flight.there, flight.back):
            uplink = queueing.meter(pair.source, Direction.UPLINK, pair.slice)
            downlink = queueing.meter(pair.destination, Direction.DOWNLINK, pair.slice)
            if is_metered and self._is_refused_at_radio(uplink):
                return self._last_seen(probe, (node_of(pair.source),), LinkDrop.QUEUE)
            if is_metered:
                rtt_s += wait_s(uplink, 0) + wait_s(downlink, 0)
            for server in servers:
                chance = luck()
                if chance < loss(server):
                    return self._last_seen(probe, queueing.nodes(server), LinkDrop.LOSS)
                flight_s = (1 - late) * light_at(server, 0) + late * light_at(server, 1)
                light_s += flight_s
                rtt_s += wait_s(server, rank) + PROBE_FRAME_BYTES / rate(server)
                if (trace := queueing.traced.get(server)) and trace.delay_s is not None:
                    at = math.floor((probe.sent_s + rtt_s) / trace.bin_s)
                    flight_s = trace.delay_s.item(at % len(trace.delay_s))
                if (key := access(server)) != NO_ACCESS:
                    flight_s += access_delay_s(queueing.access, key, probe.sent_s + rtt_s)
                rtt_s += flight_s + fixed_s(server) + luck() * queueing.jitter_s.item(server)
                # A path probe is outside a faded link's pool, as it is outside the radio's queues.
                refusal = self._refusal(server, rank) if is_metered or not turns(server) else 0
                is_refused = 1 - chance <= (1 - loss(server)) * refusal
                if is_refused or rtt_s >= PROBE_TIMEOUT_S:
                    return self._last_seen(probe, queueing.nodes(server), LinkDrop.QUEUE)
            if not path.arrives:
                return self._last_seen(probe, path.nodes[-1:] or (node_of(pair.source),))
            if is_metered and self._is_refused_at_radio(downlink):
                return self._last_seen(probe, (node_of(pair.destination),), LinkDrop.QUEUE)
        return RoundTrip(rtt_s, light_s, flight.there.path.nodes)

    def _last_seen(self, probe: Probe, nodes: Path, dropped: LinkDrop | None = None) -> LastSeen:
        return LastSeen(probe.sent_s, nodes, dropped, self._usual_paths.get(probe.pair, ()))
