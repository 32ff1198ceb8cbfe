"""Reads a scenario from a file or by its built-in name, and applies `--set` overrides."""

import json
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from skyslice.errors import InputError, suggest
from skyslice.scenario.schema import Scenario
from skyslice.scenario.section import Section

BUILTIN = Path(__file__).parent / "builtin"
MAX_BYTES = 5_000_000
S = TypeVar("S", bound=Section)


def builtin_names() -> list[str]:
    return sorted(path.stem for path in BUILTIN.glob("*.toml"))


def load_scenario(source: str | Path = "default", overrides: Iterable[str] = ()) -> Scenario:
    """Read a file or a built-in scenario. Each override is `KEY=VALUE`, with a dotted key."""
    path = Path(source)
    if not path.is_file():
        if str(source) not in builtin_names():
            hint = suggest(str(source), builtin_names())
            raise InputError(f"{source}: not a file, and not a built-in scenario; {hint}")
        path = BUILTIN / f"{source}.toml"
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{source}: a scenario may hold {MAX_BYTES // 10**6} MB at most")
    try:
        text = path.read_text(encoding="utf-8-sig")
        # A run's folder keeps its scenario as JSON, with every default and override filled in.
        table = dict(json.loads(text)) if path.suffix == ".json" else tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise InputError(f"{source}: byte {error.start} is not UTF-8; save it as UTF-8") from None
    except (ValueError, TypeError, OSError, RecursionError) as error:
        raise InputError(f"{source}: cannot be read as a scenario: {error}") from None
    for override in overrides:
        _override(table, override)
    # A built-in scenario names no files, so any that it is given come from the command line.
    return parse_scenario(table, Path() if path.parent == BUILTIN else path.parent, str(source))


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
        cause = f"{problem['msg']} (got {problem['input']!r:.60})"
    return f"{place}: {cause}" if place else cause


def _override(table: dict[str, Any], override: str) -> None:
    key, equals, text = override.partition("=")
    if not equals:
        raise InputError(f"--set {override}: write KEY=VALUE, such as --set time_scale=5")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text.strip()
    *parents, last = key.strip().split(".")
    place: Any = table
    for part in parents:
        slot = _slot(place, part, override)
        place = place.setdefault(slot, {}) if isinstance(place, dict) else place[slot]
    place[_slot(place, last, override)] = value


def _slot(place: Any, part: str, override: str) -> str | int:
    """The key or index that one part of a dotted key means. List entries go by number or name."""
    if isinstance(place, dict):
        return part
    if not isinstance(place, list):
        raise InputError(f"--set {override}: {place!r} is a value, and has no key {part!r}")
    slots = {str(index): index for index in range(len(place))}
    slots |= {e["name"]: i for i, e in enumerate(place) if isinstance(e, dict) and "name" in e}
    if part not in slots:
        raise InputError(f"--set {override}: no entry {part!r}; {suggest(part, map(str, slots))}")
    return slots[part]
