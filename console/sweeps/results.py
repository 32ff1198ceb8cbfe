"""A sweep's outcomes as tables: each run's figures, and their means over the seeds."""

import math
import re
import statistics
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from scipy.special import stdtrit

from console.sweeps.grid import Trial
from console.sweeps.trials import Outcome
from skyslice.files import replacing
from skyslice.tables import write_csv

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
Estimates = dict[tuple[str, ...], dict[str, Estimate]]


def estimate(values: Sequence[float]) -> Estimate:
    runs, mean = len(values), statistics.fmean(values)
    if len(set(values)) < 2:
        return Estimate(runs, mean, None, None)
    error = statistics.stdev(values) / math.sqrt(runs)
    half = float(stdtrit(runs - 1, (1 + CONFIDENCE) / 2)) * error
    return Estimate(runs, mean, mean - half, mean + half)


def estimates(trials: Sequence[Trial], outcomes: Mapping[str, Outcome]) -> Estimates:
    """Over the runs that have finished and count."""
    points: dict[tuple[str, ...], list[dict[str, float]]] = {each.point: [] for each in trials}
    for trial in trials:
        if (outcome := outcomes.get(trial.name)) and not outcome.failure:
            points[trial.point].append(outcome.summary)
    figures = dict.fromkeys(key for runs in points.values() for run in runs for key in run)
    found: Estimates = {point: {} for point in points}
    for point, runs in points.items():
        for figure in figures:
            zero = figure.startswith("dropped_") or any(figure in run for run in runs)
            zero = zero and bool(_COUNTS.fullmatch(figure))
            if values := [run.get(figure, 0) for run in runs if zero or figure in run]:
                found[point][figure] = estimate(values)
    return found


def write_tables(
    folder: Path, keys: Sequence[str], trials: Sequence[Trial], outcomes: Mapping[str, Outcome]
) -> Estimates:
    found = estimates(trials, outcomes)
    _write(
        folder / "results.csv",
        [*keys, "figure", "runs", "mean", "ci95_low", "ci95_high"],
        (
            (*map(_cell, point), figure, *each)
            for point, figures in found.items()
            for figure, each in figures.items()
        ),
    )
    done = [(trial, outcomes[trial.name]) for trial in trials if trial.name in outcomes]
    figures = list(dict.fromkeys(key for _, outcome in done for key in outcome.summary))
    _write(
        folder / "runs.csv",
        [*keys, "seed", "run", "attempts", "failure", *figures],
        (
            (
                *map(_cell, trial.point),
                *(trial.scenario.seed, trial.name, outcome.attempts, outcome.failure),
                *map(outcome.summary.get, figures),
            )
            for trial, outcome in done
        ),
    )
    return found


def as_number(value: str) -> float | None:
    return float(value) if re.fullmatch(r"[-+]?\d+(\.\d+)?([eE][-+]?\d+)?", value) else None


def _cell(value: str) -> object:
    """A negative number is not text that a spreadsheet must be kept from running."""
    return value if not value.startswith(("-", "+")) or as_number(value) is None else float(value)


def _write(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
        write_csv(stream, header, rows)
