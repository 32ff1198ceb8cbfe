"""The fluid twin: how fast it runs, and how near it comes to the live network on the same seed."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import skyslice
from benchmarks.options import Figures, Options
from skyslice.record.store import open_record

#: Video is held to about half of what it offers, so its queues drop a large part of it.
OVERLOAD = "slices.video.max_mbps=2"


def run(options: Options) -> Figures:
    seed = f"seed={options.seed}"
    hours, live_s = (2, 15) if options.quick else (12, 30)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        _time_command(scratch / "warm", 10, seed)
        figures = {"startup_s": _time_command(scratch / "short", 10, seed)}
        # `time_scale` speeds up a live run's orbits too, so the twin gets no credit for it.
        live_would_take_s = 3600 * hours / skyslice.load().time_scale
        took_s = _time_command(scratch / "long", 3600 * hours, seed)
        figures["speedup_vs_real_time"] = live_would_take_s / took_s
        cases = {"default": [seed]} | ({} if options.quick else {"overload": [seed, OVERLOAD]})
        for case, overrides in cases.items():
            found = compare(skyslice.load("default", overrides), live_s, scratch / case)
            figures |= {f"{case}.{key}": value for key, value in found.items()}
    for key in ("delivered_error_percent", "rtt_error_ms"):
        figures[key] = max(figures[f"{case}.{key}"] for case in cases)
    return figures


def compare(scenario: skyslice.Scenario, duration_s: float, folder: Path) -> Figures:
    """Run live, then the twin up to the same moment, and compare them from when live was ready."""
    live = skyslice.run(scenario, duration_s, out=folder / "live")
    span_s = live.facts["ready_s"], live.facts["end_s"]
    simulated = skyslice.simulate(scenario, span_s[1] * scenario.time_scale, out=folder / "twin")
    with open_record(live.folder) as real, open_record(simulated.folder) as twin:
        errors: dict[bool, list[float]] = {True: [], False: []}
        query = "SELECT slice, max(protocol = 'tcp'), sum(received_bytes) FROM flows GROUP BY 1"
        for name, uses_tcp, received in real.execute(query):
            query = "SELECT t_s, sum(bytes) FROM deliveries WHERE slice = ? GROUP BY 1 ORDER BY 1"
            t_s, sizes = np.array([(0, 0), *twin.execute(query, [name])]).T
            (modelled,) = np.diff(np.interp(span_s, t_s, sizes.cumsum()))
            errors[bool(uses_tcp)].append(100 * abs(modelled / received - 1))
        gaps_ms = []
        probes = "FROM probes WHERE kind = 'path' AND lost IS NULL"
        for pair in real.execute(f"SELECT DISTINCT slice, source, destination {probes}").fetchall():
            query = f"SELECT t_s, rtt_ms {probes} AND slice = ? AND source = ? AND destination = ?"
            seen, model = (np.array(sorted(each.execute(query, pair))).T for each in (real, twin))
            gaps_ms += abs(seen[1] - np.interp(seen[0], *model)).tolist()
    live_summary, twin_summary = live.summary, simulated.summary
    figures = {
        "delivered_error_percent": max(errors[False]),
        "rtt_error_ms": float(np.median(gaps_ms)),
        "rtt_error_p95_ms": float(np.quantile(gaps_ms, 0.95)),
        "live_overloaded_share": live_summary.get("overloaded_share", 0),
    }
    for key in ("sla_violation_rate", "mean_resource_blocks"):
        figures |= {f"live_{key}": live_summary[key], f"twin_{key}": twin_summary[key]}
    return figures | ({"tcp_delivered_error_percent": max(errors[True])} if errors[True] else {})


def _time_command(out: Path, duration_s: float, seed: str) -> float:
    """Wall seconds for the whole command: starting, simulating, the record and the summary."""
    command = [sys.executable, "-m", "workbench", "simulate", "--duration", str(duration_s)]
    began_s = time.perf_counter()
    subprocess.run([*command, "--set", seed, "--out", out], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - began_s
