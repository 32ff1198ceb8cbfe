"""Completes each probe's row with what the link layer saw of it."""

from typing import Any

from numpy.typing import NDArray

from emulation.live.links.tables import DROP_CAUSES
from emulation.live.traffic.messages import ProbeResult
from emulation.losses import LastSeen, Losses
from emulation.probes import ProbeRows
from skyslice.clock import RunIdentity
from skyslice.network import Network
from skyslice.record.rows import LinkDrop, ProbeRow


class ProbeExplainer:
    """`journeys` is the link layer's table of that name."""

    def __init__(
        self, network: Network, identity: RunIdentity, journeys: NDArray[Any], losses: Losses
    ) -> None:
        self._network = network
        self._origin_s = identity.origin_monotonic_s
        self._journeys = journeys
        self._rows = ProbeRows(network, losses)

    def explain(self, result: ProbeResult) -> ProbeRow:
        probe, journey = result.probe, self._journeys[result.number % len(self._journeys)]
        was_seen = journey["probe"] == result.number
        if trip := result.trip:
            # A chain's functions take time of their own, which cannot be told from the machine's.
            if not was_seen or self._network.is_chained(probe.pair):
                return self._rows.answered(probe, trip)
            machine_delay_ms = 1e3 * trip.rtt_s - int(journey["on_links_ns"]) / 1e6
            return self._rows.answered(probe, trip, machine_delay_ms)
        if was_seen:
            return self._rows.lost(probe, self._last_seen(journey, result.usual_path))
        source = self._network.roles.station_node(probe.pair.source)
        return self._rows.lost(probe, LastSeen(probe.sent_s, (source,), None, result.usual_path))

    def _last_seen(self, journey: Any, usual_path: tuple[int, ...]) -> LastSeen:
        nodes = tuple(int(journey[key]) for key in ("node", "next_node") if journey[key] >= 0)
        dropped: LinkDrop | None
        if journey["dropped"] >= 0:
            dropped = LinkDrop(DROP_CAUSES[journey["dropped"]])
        else:  # One that is still on a link was given up while it waited in the queue.
            dropped = LinkDrop.QUEUE if len(nodes) == 2 else None
        return LastSeen(int(journey["seen_ns"]) / 1e9 - self._origin_s, nodes, dropped, usual_path)
