"""Fits the wait, the step and the spike of `model = "starlink"` to LeoCC's traces."""

import numpy as np

from benchmarks.access.measured import read_measured
from benchmarks.options import Figures
from workbench.calibration.fitting import Parts, Series, find_phase_s, fit_wait, split, step_ms

BIN_S, EVERY_S = 0.01, 15


def fit_spread(light_steps_ms: np.ndarray) -> Figures:
    """Of a round trip. The traces were recorded with ping, and hold half of each round trip.

    Eight of the nine uplink traces repeat downlink ones, so only those are read.
    """
    rng, parts = np.random.default_rng(0), []
    for _, trace in read_measured("leocc_A_down_owd_10ms.csv").groupby("trace"):
        # Delays are in whole milliseconds, which would make every median a whole number too.
        rtt_ms = 2 * (trace.owd_ms.to_numpy() + rng.uniform(-0.5, 0.5, len(trace)))
        series = Series(BIN_S * np.arange(len(trace)), rtt_ms)
        parts.append(split(series, EVERY_S, find_phase_s(series, EVERY_S, step_s=0.05)))
    whole = Parts.joined(parts)
    wait = fit_wait(whole.spread_ms)
    return {
        "fitted_wait_ms": wait.mean_ms,
        "fitted_wait_shape": wait.shape,
        "fitted_step_ms": step_ms(whole.steps_ms, light_steps_ms, directions=2),
        "fitted_spike_ms": float(np.median(whole.peaks_ms)),
    }
