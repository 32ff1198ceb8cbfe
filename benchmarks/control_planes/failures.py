"""The gap after a laser or a satellite fails, beyond the light that was on the broken links."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.live.faults import PROBES, gap_ms, path_in_use
from benchmarks.live.runs import draw_until, random_sites, ready_run, sleep_until
from benchmarks.options import Figures, Options
from skyslice.network import Network
from skyslice.paths import shortest_trees

BROKEN_S = 3.0
#: Time to take a link back and to start a router again. OSPF's default timers need the longer.
REST_S, DEFAULT_TIMERS_REST_S = 6.0, 15.0
_LEAST_NODES = 7


def draw(shell: Callable[[], dict[str, Any]], rng: np.random.Generator) -> dict[str, Any]:
    def scenario() -> dict[str, Any]:
        # The orbits all but stand still, so that no handover is taken for part of a gap.
        drawn: dict[str, Any] = shell()
        drawn |= {"time_scale": 0.01, "probes": PROBES, "record": {"interval_s": 0.2}}
        drawn["ground"]["stations"] = random_sites(rng, "ab")
        return drawn

    def has_a_long_path(network: Network) -> bool:
        a, b = network.station_nodes.tolist()
        path = shortest_trees(network.graph(0), np.array([b])).path(0, a)
        return len(path) >= _LEAST_NODES and not network.plan.handovers(0, 400)

    return draw_until(scenario, has_a_long_path)


def measure(scenario: dict[str, Any], options: Options) -> Figures:
    """Each plane's own path is broken, at the same shares of its length."""
    rng = np.random.default_rng(options.seed)
    trials, failures = 1 if options.quick else 6, []
    with ready_run(scenario, options.out) as live:
        network, control = live.network, live.network.scenario.control
        is_slow = control.has_routers and control.timers == "default"
        rest_s = DEFAULT_TIMERS_REST_S if is_slow else REST_S
        for kind in ("link", "satellite") * trials:
            satellites = path_in_use(live)[1:-1]
            links = 1 if kind == "link" else 2
            first = int(rng.random() * (len(satellites) - links))
            broken = satellites[first : first + links + 1]
            nodes = broken if kind == "link" else broken[1:2]
            t_s = live.fault(kind, *nodes, duration_s=BROKEN_S)
            light_s = network.graph(t_s).path_delay_s(tuple(network.node(x, kind) for x in broken))
            failures.append((kind, t_s, 1e3 * light_s))
            sleep_until(live, t_s + BROKEN_S + rest_s)
    figures = {}
    for kind in ("link", "satellite"):
        gaps_ms = [
            max(0.0, gap_ms(live.folder, t_s - 0.5, t_s + BROKEN_S) - light_ms)
            for each, t_s, light_ms in failures
            if each == kind
        ]
        figures[f"{kind}_gap_p50_ms"] = float(np.median(gaps_ms))
        figures[f"{kind}_gap_max_ms"] = max(gaps_ms)
    return figures
