"""What moving links cost a control plane: lost packets, longer paths, and its own traffic."""

from collections.abc import Callable
from typing import Any

import numpy as np

import skyslice
from benchmarks.live.runs import draw_until, query, random_sites, ready_run, sleep_until
from benchmarks.options import Figures, Options
from emulation.live.engine import LiveEngine
from skyslice.control.sites import controller_nodes
from skyslice.geometry.nodes import Node
from skyslice.network import Network
from skyslice.paths import shortest_trees

#: Faster orbits give more handovers, and leave slow timers less of each link's life.
TIME_SCALE = 3
PROBES = {"path_interval_ms": 10, "slice_interval_ms": 0}
#: The probes of the first seconds are left out, so that every plane is judged on the same ones.
FROM_S = 5
#: Ethernet, IP and TCP, for each write to a control channel.
_HEADER_BYTES = 66


def _end_s(options: Options) -> int:
    return FROM_S + (10 if options.quick else 120)


def draw(
    shell: Callable[[], dict[str, Any]], rng: np.random.Generator, options: Options
) -> dict[str, Any]:
    def scenario() -> dict[str, Any]:
        drawn: dict[str, Any] = shell()
        drawn |= {"time_scale": TIME_SCALE, "probes": PROBES}
        drawn["ground"]["stations"] = random_sites(rng, "abcd")
        return drawn

    def can_be_lossless(network: Network) -> bool:
        planned = network.plan.handovers(0, _end_s(options) + 5)
        during = network.plan.handovers(FROM_S, _end_s(options) - 3)
        return bool(during) and all(each.overlapped for each in planned)

    return draw_until(scenario, can_be_lossless)


def measure(scenario: dict[str, Any], options: Options) -> Figures:
    end_s = _end_s(options)
    with ready_run(scenario, options.out) as live:
        sleep_until(live, FROM_S)
        channels, began_s = _ChannelLoad(live), live.now()
        sleep_until(live, end_s)
        openflow_kbps = 8e-3 * channels.link_bytes / (live.now() - began_s)
    network, summary = live.network, skyslice.open_run(live.folder).summary
    probes = query(
        live.folder,
        "SELECT t_s, source, destination, rtt_ms FROM probes WHERE t_s BETWEEN ? AND ?",
        FROM_S,
        end_s,
    )
    lost = sum(rtt_ms is None for *_, rtt_ms in probes)
    handovers = len(network.plan.handovers(FROM_S, end_s))
    return {
        "handovers": handovers,
        "probes": len(probes),
        "lost_per_handover": lost / handovers,
        "delay_vs_least": _delay_vs_least(network, probes),
        "control_kbps": summary.get("routing_kbps", openflow_kbps),
        "cpu_busy": summary["cpu_busy"],
        "overloaded_share": summary["overloaded_share"],
    }


def _delay_vs_least(network: Network, probes: list[Any]) -> float:
    """The mean round trip, over that of light on the best path that had carrier in that second."""
    least_s: dict[int, Any] = {}
    measured_ms, least_ms = 0.0, 0.0
    for t_s, source, destination, rtt_ms in probes:
        if (second := int(t_s)) not in least_s:
            graph = network.graph_of(network.plan.with_carrier(second + 0.5), second + 0.5)
            least_s[second] = shortest_trees(graph, network.station_nodes).delay_s
        if rtt_ms is not None:
            pair = network.station_index(source, "probe"), network.node(destination, "probe")
            measured_ms, least_ms = measured_ms + rtt_ms, least_ms + 2e3 * least_s[second][pair]
    return measured_ms / least_ms


class _ChannelLoad:
    """Counts OpenFlow's bytes as a routing protocol's are: once for each link that they cross."""

    def __init__(self, live: LiveEngine) -> None:
        network = live.network
        trees = shortest_trees(network.graph(FROM_S), np.array(controller_nodes(network)))
        self._links = [len(trees.path(0, node)) - 1 for node in range(network.nodes)]
        self.link_bytes = 0
        for relay in live.emulation.relays:
            relay.at_switch = self._count

    def _count(self, node: Node, data: bytes) -> None:
        if data:
            self.link_bytes += (len(data) + _HEADER_BYTES) * max(self._links[node], 0)
