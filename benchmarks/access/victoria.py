"""`ping` from an emulated dish in Victoria, beside a real one's on the same day."""

import subprocess
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp

import skyslice
from benchmarks.access.measured import MEASURED, read_measured
from benchmarks.access.spread import EVERY_S
from benchmarks.live.runs import ready_run, sleep_until
from benchmarks.options import Figures, Options
from skyslice.network import Network
from workbench.calibration.calibrate import calibrate_scenario
from workbench.calibration.fitting import Series, split
from workbench.calibration.pings import Pings, read_pings

#: The network starts this long before the log, to be ready for it.
LEAD_S = 45
#: Reconfigurations are this long after each multiple of `EVERY_S` in Unix time.
PHASE_S = 12


def compare_victoria(options: Options) -> Figures:
    real = read_pings(MEASURED / "victoria_seattle_2025-04.csv")
    origin_s = int(real.sent_s[0]) - LEAD_S
    scenario = _scenario(origin_s, options.seed)
    first_s, last_s = real.sent_s[[0, -1]] - origin_s
    last_s = first_s + 20 if options.quick else last_s
    with ready_run(scenario, options.out) as live:
        sleep_until(live, first_s)
        begun_s = live.now()
        words = "ping", "-nD", "-i", 0.012, "-w", round(last_s - first_s), "seattle-broadband"
        with (log := options.out / "ping.txt").open("wb") as file:
            subprocess.run(live.command("victoria-ca-broadband", *words), stdout=file, check=True)
    pinged = read_pings(log)
    pinged = Pings(pinged.sent_s - pinged.sent_s[0] + begun_s + origin_s, pinged.rtt_ms)
    twin = skyslice.simulate(scenario, last_s, out=live.folder / "twin")
    probes = (
        "SELECT rtt_ms FROM probes WHERE kind = 'path' AND lost IS NULL AND t_s BETWEEN ? AND ?"
    )
    live_ms, twin_ms = (
        np.median(each.rows(probes, begun_s, last_s))
        for each in (skyslice.open_run(live.folder), twin)
    )
    figures = _distances("victoria", real.rtt_ms, pinged.rtt_ms)
    figures |= {"live_vs_twin_p50_ms": abs(live_ms - twin_ms), "late_start_s": begun_s - first_s}
    figures |= describe("victoria_measured", real) | describe("victoria_emulated", pinged)
    return figures | _elevations(live.network, first_s, last_s) | _calibrated(real, options)


def describe(name: str, pings: Pings) -> Figures:
    parts = split(Series(*pings), EVERY_S, PHASE_S)
    least, median, p95, p99 = np.quantile(pings.rtt_ms, [0, 0.5, 0.95, 0.99])
    figures = {"least": least, "median": median, "p95": p95, "p99": p99}
    figures |= {"step": np.median(abs(parts.steps_ms)), "spike": np.median(parts.peaks_ms)}
    return {f"{name}_{key}_ms": value for key, value in figures.items()}


def _scenario(origin_s: int, seed: int) -> dict[str, Any]:
    return {
        "extends": "starlink-access",
        "seed": seed,
        "start": datetime.fromtimestamp(origin_s, UTC),
        "constellation": {"elements": str(MEASURED / "victoria_2025-04.tle")},
        "probes": {"path_interval_ms": 100},
    }


def _distances(name: str, real_ms: np.ndarray, emulated_ms: np.ndarray) -> Figures:
    p99_ratio = np.quantile(emulated_ms, 0.99) / np.quantile(real_ms, 0.99)
    return {
        f"{name}_ks": ks_2samp(real_ms, emulated_ms).statistic,
        f"{name}_p99_error_percent": 100 * abs(p99_ratio - 1),
    }


def _elevations(network: Network, first_s: float, last_s: float) -> Figures:
    serving: pd.DataFrame = read_measured("victoria_2025-04_serving.csv")
    dish, elevations_deg = network.station_nodes[0], []
    for t_s in np.arange(first_s, last_s):
        links, positions = network.graph(t_s).links, network.positions(t_s)
        for sight in positions[links[links[:, 1] == dish, 0]] - positions[dish]:
            sine = sight @ positions[dish] / np.linalg.norm(sight) / np.linalg.norm(positions[dish])
            elevations_deg.append(np.degrees(np.arcsin(sine)))
    return {
        "elevation_measured_deg": serving.Elevation.median(),
        "elevation_emulated_deg": float(np.median(elevations_deg)),
    }


def _calibrated(real: Pings, options: Options) -> Figures:
    """What `skyslice calibrate` makes of the log. It is judged on the pings that it fitted."""
    found = calibrate_scenario(real, skyslice.load(_scenario(int(real.sent_s[0]), options.seed)))
    found.save(options.out)
    return _distances("calibrated", real.rtt_ms, found.emulated.delay_ms)
