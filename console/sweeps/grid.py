"""Turns `--vary` options and seeds into trials, each checked before any of them runs."""

import hashlib
import importlib.util
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from itertools import product
from pathlib import Path

from console.engines import Engine, open_for, scenario_seconds
from console.options import check_duration
from skyslice.errors import InputError, blaming
from skyslice.scenario import Scenario

MAX_TRIALS = 100_000
LIVE_S = 90
#: Quoted text, a bracket, a comma, or a stretch of anything else.
_TOKEN = re.compile(r""""(?:\\.|[^"\\])*"|'[^']*'|[\[\]{},]|[^"'\[\]{},]+|.""", re.DOTALL)


@dataclass(frozen=True)
class Trial:
    """One run: a point of the grid, and a seed."""

    #: The value of each varied key, as it was typed.
    point: tuple[str, ...]
    scenario: Scenario
    #: None for a live run.
    engine: Engine | None
    duration_s: float
    #: Stands for all that the result depends on, so a result under this name is still good.
    name: str


def parse_axes(options: Sequence[str]) -> dict[str, list[str]]:
    """From `KEY=A,B,C`. Commas inside quotes, lists and tables do not separate values."""
    axes: dict[str, list[str]] = {}
    for option in options:
        key, _, text = (part.strip() for part in option.partition("="))
        values, depth = [""], 0
        for token in _TOKEN.findall(text):
            depth += (token in "[{") - (token in "]}")
            if token == "," and not depth:
                values.append("")
            else:
                values[-1] += token
        values = [value.strip() for value in values]
        if not key or not all(values) or depth:
            raise InputError(f"--vary {option}: write KEY=A,B,C, such as --vary time_scale=1,10")
        if key in axes or len(set(values)) < len(values):
            raise InputError(f"--vary {option}: a key or a value is given twice; keep one")
        if key == "seed":
            raise InputError(f"--vary {option}: use --seeds N, and --set seed=FIRST")
        axes[key] = values
    return axes


def plan_trials(
    source: str,
    overrides: Sequence[str],
    axes: dict[str, list[str]],
    seeds: int,
    engine: Engine | None,
    duration: float | None,
) -> list[Trial]:
    """Seed by seed, so that a sweep that is stopped has covered its whole grid evenly."""
    if (count := seeds * math.prod(map(len, axes.values()))) > MAX_TRIALS:
        raise InputError(f"the sweep has {count:,} runs, and the limit is {MAX_TRIALS:,}; split it")
    check_duration(duration)
    digest, points = cache(_digest), []
    for point in product(*axes.values()):
        settings = [f"{key}={value}" for key, value in zip(axes, point, strict=True)]
        with blaming(" ".join(settings) or "the sweep"):
            network = open_for(engine or Engine.FLUID, source, [*overrides, *settings])
            seconds = scenario_seconds(engine, network, duration) if engine else duration or LIVE_S
        scenario = network.scenario
        files = [digest(path) for path in _files(scenario.model_dump())]
        facts = (
            version("skyslice"),
            engine,
            float(seconds),
            scenario.model_dump_json(exclude={"seed"}),
        )
        name = hashlib.sha256(repr((facts, files)).encode()).hexdigest()[:12]
        points.append((point, scenario, seconds, name))
    return [
        Trial(point, scenario.model_copy(update={"seed": seed}), engine, seconds, f"{name}-{seed}")
        for offset in range(seeds)
        for point, scenario, seconds, name in points
        for seed in [scenario.seed + offset]
    ]


def _files(value: object) -> Iterator[Path]:
    """The files that a scenario names, and the source of each `module:Class`."""
    if isinstance(value, dict | tuple | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _files(each)
    elif isinstance(value, Path) and value.is_file():
        yield value
    elif isinstance(value, str) and re.fullmatch(r"[\w.]+:\w+", value):
        with suppress(ImportError, ValueError):
            spec = importlib.util.find_spec(value.partition(":")[0])
            yield from _files(Path(spec.origin) if spec and spec.origin else None)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
