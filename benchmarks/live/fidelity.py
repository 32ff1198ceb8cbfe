"""How true the live network is, by `ping` and `iperf3`, over 8 links among 48 satellites."""

import json
import os
import re
import subprocess
import sys
from itertools import cycle
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.live.runs import (
    default_shell,
    draw_until,
    flooding,
    iperf,
    query,
    random_sites,
    ready_run,
    steady_tcp_mbps,
)
from benchmarks.options import Figures, Options
from emulation.live.engine import LiveEngine
from emulation.live.machine import isolation
from skyslice.errors import RunError
from skyslice.graph import Path
from skyslice.network import Network
from skyslice.paths import shortest_trees

LINKS = 8
#: The path must stay the same for the whole run, so that its geometry is known from outside.
STEADY_S = 170
#: The UDP load beside which `ping` is timed a second time.
LOAD_MBPS = 50
PAYLOAD_BYTES = (200, 700, 1400)
_UDP_HEADERS = 42
POOL_BLOCKS = 2000
METER_BLOCKS = (2, 5, 3, 4)


def run(options: Options) -> Figures:
    rng = np.random.default_rng(options.seed)
    pings, seconds = (15, 4) if options.quick else (120, 12)
    scenario = draw_until(lambda: _scenario(rng), has_steady_path)
    with ready_run(scenario, options.out) as live:
        network = live.network
        errors_ms = _ping_errors_ms(live, pings)
        with flooding(live, "a-fast", "b-fast", LOAD_MBPS):
            loaded_ms = _ping_errors_ms(live, pings // 2)
        meter_errors = [_meter_error(live, size, seconds) for size in PAYLOAD_BYTES]
        ends = live.command("a-fast"), live.command("b-fast"), "10.1.0.2"
        tcp_mbps = steady_tcp_mbps(iperf(*ends, "-t", seconds + 5))
    stock_ms = _stock_round_trips_ms(network, pings)
    return {
        "least_rtt_error_ms": min(errors_ms + loaded_ms),
        "idle_rtt_error_p50_ms": float(np.median(errors_ms)),
        "idle_rtt_error_p95_ms": float(np.quantile(errors_ms, 0.95)),
        "loaded_rtt_error_p50_ms": float(np.median(loaded_ms)),
        "loaded_rtt_error_p95_ms": float(np.quantile(loaded_ms, 0.95)),
        "stock_mininet_rtt_error_p50_ms": float(np.median(stock_ms)),
        "rtt_error_vs_stock_mininet": float(np.median(stock_ms) / np.median(errors_ms)),
        "meter_error_percent": 100 * max(meter_errors),
        "tcp_mbps": tcp_mbps,
    }


def _scenario(rng: np.random.Generator) -> dict[str, Any]:
    """One slice may have nearly the whole pool. The other has a few blocks, whose rate drifts."""
    return default_shell(
        rng,
        ground={"stations": random_sites(rng, "ab"), "antennas": 2},
        handover={"choice": "longest"},
        probes={"path_interval_ms": 0, "slice_interval_ms": 0},
        slicing={"allocator": "benchmarks.live.fidelity:Retuned", "resource_blocks": POOL_BLOCKS},
        slices=[{"name": "fast"}, {"name": "metered"}],
    )


class Retuned:
    """Gives the metered slice's uplink at the first station another rate in each window."""

    def __init__(self, seed: int) -> None:
        # Pools are seeded in order, so this is the first station's uplink.
        self._blocks = cycle(METER_BLOCKS if seed % 10_000 == 0 else [100])

    def allocate(self, requested: Any, context: Any) -> list[int]:
        return [POOL_BLOCKS - 100, next(self._blocks)]

    def learn(self, violated: Any, peak: Any) -> None:
        """It learns nothing."""


def _path(network: Network, t_s: float) -> Path:
    a, b = network.station_nodes
    return shortest_trees(network.graph(t_s), np.array([b])).path(0, int(a))


def path_delay_s(network: Network, t_s: float) -> float:
    return network.graph(t_s).path_delay_s(_path(network, t_s))


def has_steady_path(network: Network) -> bool:
    first = _path(network, 0)
    return len(first) == LINKS + 1 and all(
        _path(network, t) == first for t in range(0, STEADY_S, 5)
    )


def _ping_errors_ms(live: LiveEngine, pings: int) -> list[float]:
    """Signed: one below zero arrived faster than light."""
    assert live.emulation.identity
    network, origin_s = live.network, live.emulation.identity.zero_unix_s()
    # Above 100 ms ping prints whole milliseconds, except in its closing line: so one at a time.
    script = f"for _ in $(seq {pings}); do ping -D -c 1 b-fast; done"
    output = subprocess.check_output([*live.command("a-fast"), "sh", "-c", script], text=True)
    errors_ms = []
    for unix_s, rtt_ms in re.findall(r"\[([\d.]+)\].*?= ([\d.]+)/", output, re.DOTALL):
        t_s = float(unix_s) - origin_s - float(rtt_ms) / 2000
        geometric_ms = 2000 * path_delay_s(network, t_s)
        errors_ms.append(float(rtt_ms) - geometric_ms)
    if len(errors_ms) < pings:
        raise RunError(f"{pings - len(errors_ms)} pings were lost on a path with room for them")
    return errors_ms


def _meter_error(live: LiveEngine, payload_bytes: int, seconds: int) -> float:
    """What a flood delivers, against what was allocated, over whole cycles of the allocation."""
    ends = live.command("a-metered"), live.command("b-metered"), "10.2.0.2"
    began_s = live.now()
    report = iperf(*ends, "-u", "-b", "6M", "-l", payload_bytes, "-t", seconds + 2)
    payload_bps = np.mean(
        [i["sum"]["bits_per_second"] for i in report["intervals"][1 : 1 + seconds]]
    )
    rows = query(
        live.folder,
        "SELECT blocks * rate_per_block_bps FROM windows WHERE station = 'a' AND direction = "
        "'uplink' AND slice = 'metered' AND t_s > ? ORDER BY t_s LIMIT ?",
        began_s + 1,
        seconds,
    )
    return abs(float(payload_bps * (1 + _UDP_HEADERS / payload_bytes) / np.mean(rows)) - 1)


def _stock_round_trips_ms(network: Network, pings: int) -> list[float]:
    request = {"links": network.graph(0).links.tolist(), "path": _path(network, 0), "pings": pings}
    with TemporaryDirectory() as folder:
        done = subprocess.run(
            [*isolation(), sys.executable, "-m", "benchmarks.live.stock"],
            input=json.dumps(request),
            env=os.environ | dict.fromkeys(("OVS_RUNDIR", "OVS_DBDIR", "OVS_LOGDIR"), folder),
            stdout=subprocess.PIPE,
            text=True,
        )
    if done.returncode or not (round_trips := json.loads(done.stdout)):
        raise RunError("stock Mininet passed no ping")
    return round_trips
