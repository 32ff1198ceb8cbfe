"""Completes each probe's row with what the link layer saw of it."""

from typing import Any

from numpy.typing import NDArray

from emulation.links.tables import DROP_CAUSES
from emulation.traffic.probes import ProbeResult
from skyslice.clock import RunIdentity
from skyslice.losses import LastSeen, Losses
from skyslice.network import Network
from skyslice.record.rows import ProbeRow


class ProbeExplainer:
    """`journeys` is the link layer's table of that name."""

    def __init__(
        self, network: Network, identity: RunIdentity, journeys: NDArray[Any], losses: Losses
    ) -> None:
        self._network = network
        self._origin_s = identity.origin_monotonic_s
        self._journeys = journeys
        self._losses = losses
        self._chained = {
            (each.name, frozenset((each.chain.source, each.chain.destination)))
            for each in network.scenario.slices
            if each.chain
        }

    def explain(self, result: ProbeResult) -> ProbeRow:
        row, journey = result.row, self._journeys[result.number % len(self._journeys)]
        was_seen = journey["probe"] == result.number
        if row.rtt_ms is not None:
            # A chain's functions take time of their own, which cannot be told from the machine's.
            if (
                not was_seen
                or (row.slice, frozenset((row.source, row.destination))) in self._chained
            ):
                return row
            return row._replace(machine_delay_ms=row.rtt_ms - int(journey["on_links_ns"]) / 1e6)
        source, destination = (
            self._network.station_index(name, "probe") for name in (row.source, row.destination)
        )
        if was_seen:
            last = self._last_seen(journey, result.usual_path)
        else:
            last = LastSeen(row.t_s, (self._network.satellites + source,), None, result.usual_path)
        cause = self._losses.cause(row.t_s, source, destination, last, row.kind == "slice")
        return row._replace(lost=cause)

    def _last_seen(self, journey: Any, usual_path: tuple[int, ...]) -> LastSeen:
        nodes = tuple(int(journey[key]) for key in ("node", "next_node") if journey[key] >= 0)
        dropped: str | None
        if journey["dropped"] >= 0:
            dropped = DROP_CAUSES[journey["dropped"]]
        else:  # One that is still on a link was given up while it waited in the queue.
            dropped = "queue" if len(nodes) == 2 else None
        return LastSeen(int(journey["seen_ns"]) / 1e9 - self._origin_s, nodes, dropped, usual_path)
