"""The routers against the optimum, on flows and on packets. All of them meet the same draws."""

import time
from collections.abc import Callable
from functools import partial
from statistics import fmean
from typing import NamedTuple, TypeVar

import numpy as np
from rich.console import Console
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from benchmarks.options import Figures, Options
from benchmarks.routing.instances import (
    STARLINK_SHELL,
    Instance,
    default_shell,
    draw,
    with_limited_ground,
)
from benchmarks.routing.optimum import concurrent_flow_lp, peak_and_delay
from policies.routing import check_routing, make_router
from policies.routing.flows.solver import Flows
from policies.routing.packets.run import simulate_packets
from policies.routing.shells import PAPER_RATE_MBPS, PAPER_SHELL, gravity, scaled
from skyslice.graph import Graph
from skyslice.network import Network
from skyslice.routes import Demands, Routing
from skyslice.scenario import load_scenario

T = TypeVar("T")
FLOW_ROUTERS = ("min-delay", "ecmp", "balanced")
PACKET_ROUTERS = ("fl-a2c", "balanced", "queue-aware", "ecmp", "min-delay")


class FlowCase(NamedTuple):
    graph: Graph
    demands: Demands
    #: The largest multiple of the demands that fits, or a proven bound above it.
    most: float


def run(options: Options) -> Figures:
    rng, few = np.random.default_rng(options.seed), options.quick
    console = Console(stderr=True)
    with console.status("Flows on 10 x 10, against HiGHS"):
        small = [draw(PAPER_SHELL, rng) for _ in range(3 if few else 6)]
        figures, optima = _against_lp(small)
    with console.status("Flows on 72 x 22"):
        figures |= _against_bound(rng, 3 if few else 6)
    figures["balanced_delay_stretch"] = max(
        figures[f"balanced_delay_stretch_{name}"] for name in ("10x10", "cities", "uniform")
    )
    with console.status("Packets"):
        count, duration_s = (2, 1.0) if few else (4, 2.0)
        cases = [(each, 0.9 * most) for each, most in zip(small, optima, strict=True)][:count]
        figures |= _packets(cases, duration_s, options.seed, "")
        damaged = [draw(default_shell(), rng, failed=0.05) for _ in range(count)]
        cases = [(each, 0.7 * concurrent_flow_lp(each.graph(), each.demands)) for each in damaged]
        figures |= _packets(cases, duration_s, options.seed, "_unseen_shell")
    figures["fl_a2c_delivered_vs_shortest"] = (
        figures["fl_a2c_delivered"] / figures["min_delay_delivered"]
    )
    return figures | _live_times(rng)


def _timed(action: Callable[[], T], repeats: int) -> tuple[T, float]:
    """The result, and the least CPU time of several calls, which leaves out compilation."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = action()
        times.append(time.process_time() - start)
    return result, min(times)


def _solve(graph: Graph, demands: Demands) -> Flows:
    flows = Flows(graph, demands)
    flows.level()
    return flows


def _carried(graph: Graph, demands: Demands, flows: Flows) -> float:
    """The concurrent flow of the solver's paths, checked and added up anew."""
    routing = Routing(flows.paths())
    check_routing(graph, demands, routing)
    return 1 / peak_and_delay(graph, demands, routing)[0]


def _routed(name: str, graph: Graph, demands: Demands) -> tuple[float, float]:
    routing = make_router(name).route(graph, demands, np.zeros((len(graph.links), 2)))
    return peak_and_delay(graph, demands, routing)


def _compare_routers(cases: list[FlowCase], name: str) -> Figures:
    """Each router's share of the most that fits, and `balanced`'s delay at half of that load."""
    figures: Figures = {}
    for router in FLOW_ROUTERS:
        # Offered the most that fits, a router can carry 1 / peak of it without overloading a link.
        shares = [1 / _routed(router, c.graph, scaled(c.demands, c.most))[0] for c in cases]
        key = f"{router.replace('-', '_')}_vs_optimum_{name}"
        figures |= {key: fmean(shares), f"{key}_worst": min(shares)}
    stretches = []
    for graph, demands, most in cases:
        half = scaled(demands, most / 2)
        _, balanced_s = _routed("balanced", graph, half)
        _, least_s = _routed("min-delay", graph, half)
        stretches.append(balanced_s / least_s)
    return figures | {f"balanced_delay_stretch_{name}": fmean(stretches)}


def _against_lp(instances: list[Instance]) -> tuple[Figures, list[float]]:
    rows, cases = [], []
    for each in instances:
        graph, demands = each.graph(), each.demands
        most, lp_s = _timed(partial(concurrent_flow_lp, graph, demands), 1)
        flows, own_s = _timed(partial(_solve, graph, demands), 3)
        rows.append((_carried(graph, demands, flows) / most, lp_s, own_s))
        cases.append(FlowCase(graph, demands, most))
    quality, lp_s, own_s = np.array(rows).T
    return {
        "balanced_vs_lp": quality.min(),
        "balanced_speedup_vs_lp": lp_s.sum() / own_s.sum(),
        "balanced_speedup_vs_lp_least": (lp_s / own_s).min(),
        "balanced_10x10_ms": 1e3 * own_s.mean(),
    } | _compare_routers(cases, "10x10"), [case.most for case in cases]


def _against_bound(rng: np.random.Generator, count: int) -> Figures:
    rows, cases = [], []
    for _ in range(count):
        cities = draw(STARLINK_SHELL, rng)
        graph, demands = cities.graph(), cities.demands
        arcs = (graph.links.ravel(), graph.links[:, ::-1].ravel())
        matrix = csr_array((np.repeat(graph.delay_s, 2), arcs), (graph.nodes, graph.nodes))
        sources = np.arange(graph.satellites, graph.nodes)
        _, scipy_s = _timed(partial(dijkstra, matrix, indices=sources, return_predecessors=True), 3)
        flows, own_s = _timed(partial(_solve, graph, demands), 3)
        rows.append((_carried(graph, demands, flows) * flows.bound, scipy_s, own_s))
        cases.append(FlowCase(graph, demands, 1 / flows.bound))
    quality, scipy_times, own_times = np.array(rows).T
    figures = {
        "balanced_vs_bound_cities": quality.min(),
        "balanced_time_vs_scipy": own_times.sum() / scipy_times.sum(),
        "balanced_time_vs_scipy_most": (own_times / scipy_times).max(),
        "balanced_cities_ms": 1e3 * own_times.mean(),
    } | _compare_routers(cases, "cities")
    limited = with_limited_ground(cities, PAPER_RATE_MBPS * 1e6)
    flows = _solve(limited, demands)
    figures["balanced_vs_bound_ground_limited"] = _carried(limited, demands, flows) * flows.bound
    uniform = draw(STARLINK_SHELL, rng, uniform=True)
    graph, demands = uniform.graph(), uniform.demands
    flows, figures["balanced_uniform_s"] = _timed(partial(_solve, graph, demands), 1)
    figures["balanced_vs_bound_uniform"] = _carried(graph, demands, flows) * flows.bound
    return figures | _compare_routers([FlowCase(graph, demands, 1 / flows.bound)], "uniform")


def _packets(
    cases: list[tuple[Instance, float]], duration_s: float, seed: int, end: str
) -> Figures:
    """Means over the cases. Every router is offered the same load, on the moving shell."""
    figures: Figures = {}
    for name in PACKET_ROUTERS:
        start = time.process_time()
        results = [
            simulate_packets(each.graph, scaled(each.demands, load), name, duration_s, seed=seed)
            for each, load in cases
        ]
        spent_s, key = time.process_time() - start, name.replace("-", "_")
        totals = [each.totals() for each in results]
        figures[f"{key}_delivered{end}"] = fmean([each["delivered"] for each in totals])
        figures[f"{key}_delay_ms{end}"] = 1e3 * fmean([each["delay_s"] for each in totals])
        if not end:
            figures[f"{key}_packets_per_s"] = sum(r.offered.sum() for r in results) / spent_s
    return figures


def _live_times(rng: np.random.Generator) -> Figures:
    """One call of `route` on the default scenario's 30 pairs, idle and overloaded."""
    network = Network(load_scenario("default"))
    graph, stations = network.graph(rng.uniform(0, 60)), network.station_nodes
    demands = gravity(stations, *rng.lognormal(0, 0.5, (2, len(stations))))
    idle, figures = np.zeros((len(graph.links), 2)), {}
    for name in ("fl-a2c", "balanced"):
        for state, load in (("idle", 0.01), ("loaded", 10)):
            offered = scaled(demands, load * graph.rate_bps.min())
            _, spent_s = _timed(partial(make_router(name).route, graph, offered, idle), 5)
            figures[f"{name.replace('-', '_')}_route_{state}_ms"] = 1e3 * spent_s
    return figures
