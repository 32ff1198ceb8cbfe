"""Finds which of a station's meters are grants, and gives their rates to its radio queues.

A meter is a grant when it meters all that one host sends, or all that it receives, and nothing
else. Any other meter only drops, as OpenFlow says.
"""

import struct
import time
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emulation.live.links.tables import Tables
from emulation.live.offload.decode import Instructions
from emulation.live.offload.entries import Field
from emulation.live.offload.matches import Match, for_the_loop
from emulation.live.offload.mirror import Mirror
from emulation.live.offload.store import Count
from emulation.radio import demand_bytes
from skyslice.addresses import HOST_PORTS, STATION_MASK, host_port
from skyslice.arrays import Floats
from skyslice.control.metering import REPORT_QUEUES
from skyslice.geometry.nodes import StationIndex
from skyslice.slices import Direction, SliceIndex, flat_index

_Queue = tuple[Direction, SliceIndex]
_DESTINATIONS = Field.IP_DESTINATION, Field.MAC_TAIL


class GrantCounts(NamedTuple):
    offered: Count
    dropped: Count


class QueueStatistics(NamedTuple):
    """OpenFlow 1.3's `ofp_queue_stats`."""

    port: int
    queue: int
    tx_bytes: int
    tx_packets: int
    tx_errors: int
    duration_s: int
    duration_ns: int

    def pack(self) -> bytes:
        return struct.pack("!IIQQQII", *self)


class StationRadio:
    """Its arrays are views of the link loop's, by direction and slice, and then by terminal."""

    def __init__(self, tables: Tables, station: StationIndex, owed_bps: Floats) -> None:
        shape, self.owed_bps = (len(Direction), len(owed_bps)), owed_bps
        first = flat_index(station, Direction.UPLINK, 0, len(owed_bps))
        queues = tables.radios[first : first + np.prod(shape)]
        terminals = tables.terminals[queues[0]["first_terminal"] :][: queues["terminals"].sum()]
        self.queues, self.terminals = queues.reshape(shape), terminals.reshape(*shape, -1)
        self.started_ns = time.monotonic_ns()
        self._grants: dict[int, _Queue] = {}
        #: For each grant: its meter's `Counted.renewals`, and its queue as it was then.
        self._zeroed: dict[int, tuple[int, Any]] = {}

    def follow(self, mirror: Mirror) -> None:
        """Call it after each change to the switch's meters, or to the rules that use them."""
        served: dict[int, set[_Queue | None]] = defaultdict(set)
        for key, instructions in mirror.metered.items():
            assert instructions.meter is not None
            served[instructions.meter].add(self._queue_of(key.match, instructions))
        rates_bps, zeroed = np.zeros(self.queues.shape), self._zeroed
        self._grants, self._zeroed = {}, {}
        for number, (queue, *others) in served.items():
            meter = mirror.meters.get(number)
            if queue and not others and meter and meter.rate_kbps:
                # A queue under two grants goes at the lower, so that neither meter drops.
                rates_bps[queue] = min(rates_bps[queue] or np.inf, 1000 * meter.rate_kbps)
                self._grants[number] = queue
                is_same = number in zeroed and zeroed[number][0] == meter.renewals
                now = meter.renewals, self.queues[queue].copy()
                self._zeroed[number] = zeroed[number] if is_same else now
        self.queues["rate_bps"] = rates_bps

    def counts(self) -> dict[int, GrantCounts]:
        """For each grant's meter, what its queue has met since the meter was last set."""
        counts = {}
        for number, queue in self._grants.items():
            now, (_, before) = self.queues[queue], self._zeroed[number]
            counts[number] = GrantCounts._make(
                Count._make(
                    int(now[key] - before[key]) for key in (f"{what}_packets", f"{what}_bytes")
                )
                for what in GrantCounts._fields
            )
        return counts

    def _queue_of(self, match: Match, instructions: Instructions) -> _Queue | None:
        """The queue whose frames are just those of a rule."""
        asked = for_the_loop(match)
        hosts = range(HOST_PORTS, host_port(len(self.owed_bps)))
        others = asked.fields - {Field.ETH_TYPE, Field.MAC_HEAD, Field.FOREIGN_PREFIXES}
        others -= set(_DESTINATIONS)
        if not asked.is_exact:
            return None
        if (port := instructions.actions.port) and port in hosts and not others:
            return Direction.DOWNLINK, hosts.index(port)
        entrance = asked.values[Field.IN_PORT]
        is_for_anywhere = not any(asked.masks[each] & STATION_MASK for each in _DESTINATIONS)
        if entrance in hosts and is_for_anywhere and others <= {Field.IN_PORT, Field.IP_SOURCE}:
            return Direction.UPLINK, hosts.index(entrance)
        return None


class RadioReports:
    """One connection's view of a radio. Demand is reckoned from each reading to the next."""

    def __init__(self, radio: StationRadio) -> None:
        self._radio = radio
        self._read_ns = time.monotonic_ns()
        self._offered = radio.terminals["offered_bytes"].copy()
        self._demand_bytes = np.zeros(radio.queues.shape)

    def read(self) -> list[QueueStatistics]:
        radio, now_ns = self._radio, time.monotonic_ns()
        self._add_demand(radio.terminals.copy(), now_ns)
        age = divmod(now_ns - radio.started_ns, 10**9)
        records = []
        for (direction, index), queue in np.ndenumerate(radio.queues.copy()):
            sent = (int(queue[key]) for key in ("sent_bytes", "sent_packets", "dropped_packets"))
            report = int(self._demand_bytes[direction, index]), int(queue["waited_ns"]) // 1000, 0
            records += [
                QueueStatistics._make((host_port(index), direction, *sent, *age)),
                QueueStatistics._make((host_port(index), REPORT_QUEUES + direction, *report, *age)),
            ]
        return records

    def _add_demand(self, terminals: NDArray[Any], now_ns: int) -> None:
        since_ns = terminals["waiting_since_ns"]
        has_waited = (terminals["queued_bytes"] > 0) & (since_ns <= self._read_ns)
        self._demand_bytes += demand_bytes(
            offered=terminals["offered_bytes"] - self._offered,
            is_held_back=has_waited & (terminals["tcp_data_ns"] >= since_ns),
            owed=self._radio.owed_bps[:, None] / 8 * (now_ns - self._read_ns) / 1e9,
        )
        self._read_ns, self._offered = now_ns, terminals["offered_bytes"]
