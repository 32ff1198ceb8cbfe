"""Makes a checked scenario from a name, a file or a dictionary, with overrides."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from skyslice.errors import InputError
from skyslice.scenario.overrides import Overrides, apply_overrides, name_factories, plain
from skyslice.scenario.schema import Scenario
from skyslice.scenario.section import Section
from skyslice.scenario.sources import read_source, with_inherited

#: A built-in name, a file, the keys of a file, or a scenario that is already loaded.
ScenarioSource = str | Path | Mapping[str, Any] | Scenario

S = TypeVar("S", bound=Section)


def load_scenario(source: ScenarioSource = "default", overrides: Overrides = ()) -> Scenario:
    """Paths are relative to the scenario's file or, without one, to the current folder."""
    if isinstance(source, Scenario) and not overrides:
        return source
    if isinstance(source, str | Path):
        table, folder = read_source(source)
    elif isinstance(source, Mapping | Scenario):
        table, folder = with_inherited(plain(source), Path()), Path()
    else:
        raise InputError(f"a scenario is a name, a path or a dictionary, not {source!r:.60}")
    apply_overrides(table, overrides)
    return parse_scenario(name_factories(table), folder, source_name(source))


def source_name(source: ScenarioSource) -> str:
    """What a complaint calls it."""
    return str(source) if isinstance(source, str | Path) else "scenario"


def parse_scenario(
    table: Mapping[str, Any], folder: Path = Path(), name: str = "scenario"
) -> Scenario:
    """Check a scenario given as a dictionary, whose paths are relative to `folder`."""
    return parse_section(Scenario, {"python_path": ["."], **table}, name, folder)


def parse_section(kind: type[S], table: Mapping[str, Any], name: str, folder: Path = Path()) -> S:
    """Check one table. `name` is what a complaint calls it."""
    try:
        return kind.model_validate(table, context={"folder": folder})
    except ValidationError as error:
        problems = error.errors()
        # A list whose only entry is wrong is also reported as too short, which misleads.
        problems = [each for each in problems if each["type"] != "too_short"] or problems
        raise InputError("\n".join(f"{name}: {_explain(each)}" for each in problems[:10])) from None


def _explain(problem: Mapping[str, Any]) -> str:
    parts = [str(part) for part in problem["loc"]]
    place = ".".join(part for part in parts if "<" not in part and "[" not in part)
    if problem["type"] == "missing":
        return f"{place}: this key is required"
    if problem["type"] == "value_error":
        cause = str(problem["ctx"]["error"])
    else:
        limit = next(iter(problem.get("ctx", {}).values()), None)
        said = problem["msg"]
        if problem["type"].endswith("than_equal") and len(said.split()[-1]) > 9:
            said = f"{said.rpartition(' ')[0]} {limit:.10g}"
        cause = f"{said} (got {problem['input']!r:.60})"
    return f"{place}: {cause}" if place else cause
