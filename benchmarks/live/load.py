"""How much traffic the live network carries truly, on the fast path and with every hop switched.

A load is true when 99% of probes are within 2 ms of their geometry, and the machine drops nothing.
"""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import psutil

from benchmarks.live.fidelity import LINKS, has_steady_path, path_delay_s
from benchmarks.live.runs import (
    default_shell,
    draw_until,
    iperf,
    is_true,
    random_sites,
    ready_run,
    sleep_until,
    steady_tcp_mbps,
)
from benchmarks.options import Figures, Options
from emulation.live.engine import LiveEngine
from emulation.live.machine import isolation
from skyslice.network import Network
from skyslice.scenario import load_scenario, parse_scenario

#: Each load is this many times the last, and is held for so long.
STEP, STEP_S, QUICK_STEP = 2**0.5, 4, 2
#: Each has a paced flow for each pair of stations.
SLICES = "abc"
_IDLE_S = 5
#: Radios, links and queues so large that only the machine limits the traffic.
_ROOMY = {
    "slicing": {"allocator": "static", "resource_blocks": 10_000},
    "links": {kind: {"rate_mbps": 100_000, "queue_packets": 10_000} for kind in ("isl", "ground")},
}


def run(options: Options) -> Figures:
    step = QUICK_STEP if options.quick else STEP
    figures: Figures = {}
    for way, is_fast, least_mbps in (("per_hop_", False, 5), ("", True, 80)):
        ladder = _Ladder(options, is_fast, step)
        figures[f"{way}true_mbps"] = ladder.highest_true_mbps(1200, least_mbps)
        figures |= {f"{way}{key}": value for key, value in ladder.cores.items()}
        if not options.quick:
            small_mbps = ladder.highest_true_mbps(100, least_mbps / 12)
            figures[f"{way}true_packets_per_s"] = small_mbps * 1e6 / 800
        figures[f"{way}ready_s"], figures[f"{way}idle_cores"] = _start_and_idle(options, is_fast)
    if figures["per_hop_true_mbps"]:
        figures["true_mbps_vs_per_hop"] = figures["true_mbps"] / figures["per_hop_true_mbps"]
    figures["ready_vs_per_hop"] = figures["ready_s"] / figures["per_hop_ready_s"]
    return figures if options.quick else figures | _tcp(options)


class _Ladder:
    """One run in which the load between all pairs of the default stations rises step by step."""

    def __init__(self, options: Options, is_fast: bool, step: float) -> None:
        self._options, self._is_fast, self._step = options, is_fast, step
        #: What the traffic process and the rest of the emulation used, at the highest true load.
        self.cores: Figures = {}

    def highest_true_mbps(self, packet_bytes: int, least_mbps: float) -> float:
        """The climb ends at the second load in a row that is not true."""
        loads_mbps = least_mbps * self._step ** np.arange(round(np.log(64) / np.log(self._step)))
        best_mbps, failures = 0.0, 0
        with ready_run(self._scenario(packet_bytes, loads_mbps), self._options.out) as live:
            for number, load_mbps in enumerate(loads_mbps.tolist()):
                start_s = _step_start_s(number)
                sleep_until(live, start_s)
                with _cores(live) as cores:
                    sleep_until(live, start_s + STEP_S)
                sleep_until(live, start_s + STEP_S + 2.2)  # Its probes have then been judged.
                failures += 1
                if is_true(live.folder, start_s, start_s + STEP_S):
                    best_mbps, failures, self.cores = load_mbps, 0, cores
                if failures == 2:
                    break
        return best_mbps

    def _scenario(self, packet_bytes: int, loads_mbps: np.ndarray) -> dict[str, Any]:
        rng, default = np.random.default_rng(self._options.seed), load_scenario()
        traffic = [
            {
                "kind": "gravity",
                "total_mbps": load_mbps / len(SLICES),
                "packet_bytes": packet_bytes,
                "start_s": _step_start_s(number),
                "stop_s": _step_start_s(number) + STEP_S,
            }
            for number, load_mbps in enumerate(loads_mbps.tolist())
        ]
        kept = default.model_dump(include={"time_scale", "ground", "handover"}, exclude_unset=True)
        del kept["ground"]["terminals"]
        return default_shell(
            rng,
            **kept,
            **_ROOMY,
            emulation={"fast_path": self._is_fast},
            probes={"path_interval_ms": 50},
            slices=[{"name": name, "traffic": traffic} for name in SLICES],
        )


def _step_start_s(number: int) -> float:
    return 2 + number * (STEP_S + 3)


@contextmanager
def _cores(live: LiveEngine) -> Iterator[Figures]:
    """Fills in how many cores the traffic process and the network used during the block."""
    processes = psutil.Process().children(recursive=True)
    by_part = {
        "traffic_cores": [p for p in processes if "emulation.live.traffic.process" in p.cmdline()],
        "network_cores": [
            p for p in processes if "emulation.live" in p.cmdline() or p.name() == "ovs-vswitchd"
        ],
    }
    before_s, began_s = {key: _cpu_s(each) for key, each in by_part.items()}, live.now()
    cores: Figures = {}
    yield cores
    lasted_s = live.now() - began_s
    cores |= {key: (_cpu_s(each) - before_s[key]) / lasted_s for key, each in by_part.items()}


def _cpu_s(processes: list[psutil.Process]) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in processes)


def _start_and_idle(options: Options, is_fast: bool) -> tuple[float, float]:
    """How long the default scenario takes to be ready, and the network's cores with no traffic."""
    overrides = {"emulation.fast_path": is_fast}
    began_s = time.monotonic()
    with ready_run("default", options.out, overrides=overrides):
        ready_s = time.monotonic() - began_s
    silent = overrides | {"slices": [{"name": "idle"}], "slicing.shadow": []}
    with ready_run("default", options.out, overrides=silent) as live, _cores(live) as cores:
        time.sleep(_IDLE_S)
    return ready_s, cores["network_cores"]


def _tcp(options: Options) -> Figures:
    """One flow over eight links, and over one link of their mean delay with no switch."""
    rng = np.random.default_rng(options.seed)

    def draw() -> dict[str, Any]:
        ground = {"stations": random_sites(rng, "ab"), "antennas": 2}
        return default_shell(rng, ground=ground, handover={"choice": "longest"}, **_ROOMY)

    scenario, figures = draw_until(draw, has_steady_path), {}
    for key, is_fast in (("tcp_mbps", True), ("per_hop_tcp_mbps", False)):
        with ready_run(scenario | {"emulation": {"fast_path": is_fast}}, options.out) as live:
            ends = live.command("a-default"), live.command("b-default"), "b-default"
            figures[key] = steady_tcp_mbps(iperf(*ends, "-t", 12))
    delay_s = path_delay_s(Network(parse_scenario(scenario)), 0) / LINKS
    command = [*isolation(), sys.executable, "-m", "benchmarks.live.one_link", str(delay_s)]
    figures["link_layer_tcp_mbps"] = json.loads(subprocess.check_output(command))
    return figures | {"tcp_vs_link_layer": figures["tcp_mbps"] / figures["link_layer_tcp_mbps"]}
