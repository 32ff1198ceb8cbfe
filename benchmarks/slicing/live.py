"""Slicing on real packets: each allocator acting on real logs and TCP users, and the scheduler."""

from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import pandas as pd

import skyslice
from benchmarks.live.runs import default_shell, random_sites
from benchmarks.options import Figures, Options
from skyslice.errors import InputError
from skyslice.workload.flow import UDP_HEADER_BYTES

LOGS = Path(__file__).parents[3] / "shared" / "data" / "demand"
#: Every block carries the same, so that a log can be scaled to blocks.
BLOCK_MBPS = 0.09
_RADIO = {"max_bits_per_hz": 0.5}
#: The daily logs are scaled to this mean, and the bursty one to this peak, in a pool of 200.
MEAN_BLOCKS, BURST_BLOCKS = 15, 60
CELLS = 4
GRANTS_MBPS = 0.05, 0.5, 5, 100
TERMINALS = 50
#: The scheduler is measured from when its queues have filled.
_SETTLED_S = 4


def run(options: Options) -> Figures:
    rng = np.random.default_rng(options.seed)
    figures = _scheduler(rng, options.out, 8 if options.quick else 24)
    return figures | _allocators(rng, options.out, 12 if options.quick else 150)


def _allocators(rng: np.random.Generator, out: Path, windows: int) -> Figures:
    """Both start cold, on the same traffic. The twin then plays each run again."""
    scenario = _logged_cells(rng, out, windows)
    slices = [each["name"] for each in scenario["slices"]]
    figures: Figures = {}
    gaps, resent = [], []
    for name in ("mbrl", "forecast"):
        live = skyslice.run(scenario, windows, allocator=name, out=mkdtemp(dir=out)).summary
        twin = skyslice.simulate(scenario, windows, allocator=name, out=mkdtemp(dir=out)).summary
        rates = {each: live.get(f"slice.{each}.sla_violation_rate") for each in slices}
        loaded = {each: rate for each, rate in rates.items() if rate is not None}
        figures |= {f"{name}_violation_rate_{each}": rate for each, rate in loaded.items()}
        figures |= {
            f"{name}_blocks": live["mean_resource_blocks"],
            f"{name}_worst_violation_rate": max(loaded.values()),
            f"{name}_violation_rate": live["sla_violation_rate"],
            f"{name}_twin_violation_rate": twin["sla_violation_rate"],
            f"{name}_tcp_retransmitted_share": live["tcp_retransmitted_share"],
            f"{name}_overloaded_share": live["overloaded_share"],
        }
        gaps.append(abs(live["sla_violation_rate"] - twin["sla_violation_rate"]))
        resent.append(live["tcp_retransmitted_share"])
    return figures | {
        "forecast_blocks_vs_mbrl": figures["forecast_blocks"] / figures["mbrl_blocks"],
        "tcp_retransmitted_share": max(resent),
        "twin_violation_gap": max(gaps),
    }


def _logged_cells(rng: np.random.Generator, out: Path, windows: int) -> dict[str, Any]:
    """Each cell downloads a random stretch of each log, a row a window, from a gateway near it."""
    cells = random_sites(rng, (f"cell{n}" for n in range(CELLS)))
    for number, cell in enumerate(cells):
        cell["lon"] = 360 * number / CELLS - 170
    gateways = [
        cell | {"name": f"gateway {cell['name']}", "lon": cell["lon"] + 9} for cell in cells
    ]
    rows = []
    for cell in cells:
        for name, blocks in _series(rng).items():
            first = rng.integers(len(blocks) - windows)
            mbps = BLOCK_MBPS * blocks[first : first + windows + 1]
            rows += [(t_s, cell["name"], name, "down", each) for t_s, each in enumerate(mbps)]
    log = pd.DataFrame(rows, columns=["time", "station", "slice", "direction", "mbps"])
    log.to_csv(out / "demand.csv", index=False)
    users = {"kind": "bulk", "size_kb": 300, "arrivals_per_s": 0.6}
    tcp = {"name": "tcp", "user_mbps": 0.5, "guaranteed_mbps": 0.5, "traffic": [users]}
    return default_shell(
        rng,
        ground={"stations": cells + gateways, "terminals": 40},
        radio=_RADIO,
        workloads=[{"kind": "demand", "file": (out / "demand.csv").resolve()}],
        slices=[*({"name": name} for name in log["slice"].unique()), tcp],
    )


def _series(rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Each log in blocks. Abilene's is what leaves one of its nodes."""
    if not LOGS.is_dir():
        raise InputError(f"this benchmark plays the demand logs in {LOGS}, which is not there")
    lte = pd.read_csv(LOGS / "barcelona_lte_elborn_2min.csv")["down"].to_numpy()
    matrix = pd.read_csv(LOGS / "abilene_5min_mbps.csv", index_col="t_s")
    abilene = matrix.filter(regex=f"^{rng.integers(12)}-").sum(axis=1).to_numpy()
    aws = pd.read_csv(LOGS / "aws_network_in_5min.csv")["value"].to_numpy()
    return {
        "lte": MEAN_BLOCKS * lte / lte.mean(),
        "abilene": MEAN_BLOCKS * abilene / abilene.mean(),
        "aws": BURST_BLOCKS * aws / aws.max(),
    }


def _scheduler(rng: np.random.Generator, out: Path, seconds: int) -> Figures:
    """Floods at half as much again as each grant, and terminals with one to five TCP flows each."""
    ends = {"sources": ["a"], "destinations": ["b"]}
    floods = [
        {
            "name": f"{mbps}",
            "max_mbps": mbps,
            "traffic": [
                {"kind": "permutation", "rate_mbps": 1.5 * mbps, "packet_bytes": _frame(mbps)}
                | ends
            ],
        }
        for mbps in GRANTS_MBPS
    ]
    terminals = [terminal for terminal in range(1, TERMINALS + 1) for _ in range(1 + terminal % 5)]
    flows = {"source_terminal": terminals, "destination_terminal": terminals, "start": 0}
    flows |= {"source": "b", "destination": "a", "slice": "users", "duration_s": 10 * seconds}
    pd.DataFrame(flows).to_csv(out / "flows.csv", index=False)
    scenario = default_shell(
        rng,
        ground={"stations": random_sites(rng, "ab"), "terminals": TERMINALS},
        slicing={"allocator": "static", "resource_blocks": 2000},
        probes={"slice_interval_ms": 0},
        workloads=[{"kind": "flows", "file": (out / "flows.csv").resolve()}],
        slices=[*floods, {"name": "users", "max_mbps": 25}],
    )
    live = skyslice.run(scenario, seconds + 0.5, out=mkdtemp(dir=out))
    rates = live.query(
        "SELECT slice, source_terminal, avg(throughput_bps) AS bps FROM flow_samples "
        "JOIN flows USING (flow) WHERE t_s BETWEEN ? AND ? GROUP BY flow",
        _SETTLED_S + 0.5,
        seconds + 0.5,
    )
    figures: Figures = {}
    for mbps in GRANTS_MBPS:
        payload_bps = rates["bps"][rates["slice"] == f"{mbps}"].sum()
        wire_bps = payload_bps * _frame(mbps) / (_frame(mbps) - UDP_HEADER_BYTES)
        figures[f"grant_error_percent_at_{mbps}_mbps"] = 100 * abs(wire_bps / (1e6 * mbps) - 1)
    shares = rates[rates["slice"] == "users"].groupby("source_terminal")["bps"].sum()
    return figures | {
        "grant_error_percent": max(figures.values()),
        "terminal_jain": shares.sum() ** 2 / (TERMINALS * (shares**2).sum()),
    }


def _frame(mbps: float) -> int:
    """Small enough that one frame more or less in the count is no error to speak of."""
    return 1200 if mbps >= 0.5 else 200
