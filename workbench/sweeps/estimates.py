"""Means over a sweep's seeds, with their confidence intervals."""

import math
import re
import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from workbench.sweeps.grid import Point

CONFIDENCE = 0.95
#: A summary leaves these out when there were none, so their absence is a zero.
_COUNTS = re.compile(r"dropped_\w+_packets|(slice\..+\.)?delivered_mbps")


class Estimate(NamedTuple):
    """A mean, and Student's interval for it. Runs that do not differ give no interval."""

    runs: int
    mean: float
    low: float | None
    high: float | None


#: By point of the grid, then by figure.
Estimates = dict[Point, dict[str, Estimate]]


def estimate(values: Sequence[float]) -> Estimate:
    from scipy.special import stdtrit

    runs, mean = len(values), statistics.fmean(values)
    if len(set(values)) < 2:
        return Estimate(runs, mean, None, None)
    error = statistics.stdev(values) / math.sqrt(runs)
    half = float(stdtrit(runs - 1, (1 + CONFIDENCE) / 2)) * error
    return Estimate(runs, mean, mean - half, mean + half)


def estimates(points: Mapping[Point, list[dict[str, float]]]) -> Estimates:
    """From the summaries of each point's runs."""
    figures = dict.fromkeys(key for runs in points.values() for run in runs for key in run)
    found: Estimates = {point: {} for point in points}
    for point, runs in points.items():
        for figure in figures:
            zero = figure.startswith("dropped_") or any(figure in run for run in runs)
            zero = zero and bool(_COUNTS.fullmatch(figure))
            if values := [run.get(figure, 0) for run in runs if zero or figure in run]:
                found[point][figure] = estimate(values)
    return found


def as_number(value: str) -> float | None:
    """A point's label as a number, if it is one."""
    return float(value) if re.fullmatch(r"[-+]?\d+(\.\d+)?([eE][-+]?\d+)?", value) else None
