"""Turns varied keys and seeds into trials, each checked before any of them runs."""

import hashlib
import importlib.util
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

from skyslice.errors import InputError, blaming
from skyslice.scenario import Scenario
from skyslice.scenario.loader import ScenarioSource
from skyslice.scenario.overrides import Overrides, plain
from skyslice.scenario.policies import name_of, origin_of
from workbench.engines import EngineName, check_duration, clock_seconds, open_runnable

MAX_TRIALS = 100_000

#: For each dotted key: its values, or its values by their labels.
Vary = Mapping[str, Iterable[Any] | Mapping[str, Any]]
Axes = dict[str, dict[str, Any]]
#: The label of each varied key's value.
Point = tuple[str, ...]


@dataclass(frozen=True)
class Trial:
    """One run: a point of the grid, and a seed."""

    point: Point
    scenario: Scenario
    engine: EngineName
    #: Its length on the run's clock.
    end_s: float
    keeps_record: bool
    #: Stands for all that the result depends on, so a result under this name is still good.
    name: str


def make_axes(vary: Vary) -> Axes:
    axes: Axes = {}
    for key, values in vary.items():
        if key == "seed":
            raise InputError("vary: seeds come from `seeds`, starting at the scenario's own")
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise InputError(f"vary: give {key} a list of values, not {values!r}")
        if isinstance(values, Mapping):
            labelled = [(str(label), value) for label, value in values.items()]
        else:
            labelled = [(_label(value), value) for value in values]
        axes[key] = dict(labelled)
        if not labelled or len(axes[key]) < len(labelled):
            raise InputError(
                f"vary: {key} needs one or more values with different labels; "
                "to label them yourself, give a dictionary"
            )
    return axes


def plan_trials(
    source: ScenarioSource,
    overrides: Overrides,
    axes: Axes,
    seeds: int,
    engine: EngineName,
    duration_s: float | None,
    keep_records: bool = False,
) -> list[Trial]:
    """Seed by seed, so that a sweep that is stopped has covered its whole grid evenly."""
    from policies.pickling import pickle_factories

    if not isinstance(seeds, int) or seeds < 1:
        raise InputError(f"seeds {seeds!r}: give how many to run, such as 5")
    if (count := seeds * math.prod(map(len, axes.values()))) > MAX_TRIALS:
        raise InputError(f"the sweep has {count:,} runs, and the limit is {MAX_TRIALS:,}; split it")
    check_duration(duration_s)
    digest, points = cache(_digest), []
    for point in product(*axes.values()):
        labels = dict(zip(axes, point, strict=True))
        with blaming(" ".join(map("=".join, labels.items())) or "the sweep"):
            values = {key: axes[key][label] for key, label in labels.items()}
            scenario = open_runnable(source, [overrides, values], engine).scenario
            end_s, pickles = clock_seconds(engine, scenario, duration_s), pickle_factories(scenario)
        files = [digest(path) for path in _files(scenario.model_dump())]
        settings = scenario.model_dump_json(exclude={"seed"})
        facts = version("skyslice"), engine.value, float(end_s), settings, files, pickles
        points.append(
            (point, scenario, end_s, hashlib.sha256(repr(facts).encode()).hexdigest()[:12])
        )
    return [
        Trial(
            point,
            scenario.model_copy(update={"seed": seed}),
            engine,
            end_s,
            keep_records,
            f"{name}-{seed}",
        )
        for offset in range(seeds)
        for point, scenario, end_s, name in points
        for seed in [scenario.seed + offset]
    ]


def _label(value: Any) -> str:
    if isinstance(value, str | Path):
        return str(value)
    if callable(value):
        return name_of(value)
    return json.dumps(
        plain(value),
        ensure_ascii=False,
        default=lambda each: _label(each) if callable(each) else str(each),
    )


def _files(value: object) -> Iterator[Path]:
    """The files that a scenario names, and the source of each `module:Class`."""
    if isinstance(value, dict | tuple | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _files(each)
    elif callable(value):
        yield from _files(origin_of(value))
    elif isinstance(value, Path) and value.is_file():
        yield value
    elif isinstance(value, str) and re.fullmatch(r"[\w.]+:\w+", value):
        with suppress(ImportError, ValueError):
            spec = importlib.util.find_spec(value.partition(":")[0])
            yield from _files(Path(spec.origin) if spec and spec.origin else None)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
