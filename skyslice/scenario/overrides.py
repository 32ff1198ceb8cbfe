"""Changes single keys of a scenario's table, and takes in the Python values that a caller gives."""

import tomllib
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from pydantic import BaseModel

from skyslice.errors import InputError, blaming, suggest
from skyslice.scenario.policies import Factory, name_of
from skyslice.scenario.schema import DEFAULT_SLICE
from skyslice.scenario.sources import Table

#: Values by dotted key, a `KEY=VALUE` text as `--set` takes it, or several of either, in order.
Overrides: TypeAlias = "Mapping[str, Any] | str | Iterable[Overrides]"


def apply_overrides(table: Table, overrides: Overrides) -> None:
    if isinstance(overrides, Mapping):
        for key, value in overrides.items():
            with blaming(key):
                _override(table, str(key), value)
    elif isinstance(overrides, str):
        key, equals, text = overrides.partition("=")
        with blaming(f"--set {overrides}"):
            if not equals:
                raise InputError("write KEY=VALUE, such as --set time_scale=5")
            _override(table, key.strip(), parse_value(text))
    elif isinstance(overrides, Iterable):
        for each in overrides:
            apply_overrides(table, each)
    else:
        raise InputError(
            f"overrides are a dictionary of values by dotted key, not {overrides!r:.60}"
        )


def parse_value(text: str) -> Any:
    """As TOML, or else as a bare word."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text.strip()


def plain(value: Any) -> Any:
    """A copy made of dictionaries and lists, as a file would give, without NumPy's types."""
    if isinstance(value, BaseModel):
        value = value.model_dump()
    if isinstance(value, Mapping):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return value.tolist() if hasattr(value, "tolist") and not callable(value) else value


def name_factories(table: Table) -> Table:
    """Put a name in place of each class or function, and define that name under `policies`."""
    policies = table.get("policies", {})
    names: dict[int, str] = {}

    def named(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: named(each) for key, each in value.items()}
        if isinstance(value, list):
            return [named(each) for each in value]
        return define(value) if callable(value) else value

    def define(factory: Factory) -> str:
        if id(factory) not in names:
            name = name_of(factory)
            if name in names.values():
                raise InputError(
                    f"two different policies are both called {name!r}; name each under policies, "
                    'such as {"policies.first.use": one, "slicing.allocator": "first"}'
                )
            names[id(factory)] = name
            policies[name] = policies.get(name, {}) | {"use": factory, "pickled": None}
        return names[id(factory)]

    if not isinstance(policies, dict):
        return table
    rest = named({key: value for key, value in table.items() if key != "policies"})
    return rest | ({"policies": policies} if policies else {})


def _override(table: Table, key: str, value: Any) -> None:
    if key.startswith("slices."):
        table.setdefault("slices", [{"name": DEFAULT_SLICE}])
    _set(table, key.split("."), value)


def _set(place: Any, parts: list[str], value: Any) -> None:
    part, *rest = parts
    for slot in _slots(place, part):
        if not rest:
            place[slot] = plain(value)
            continue
        if isinstance(place, dict) and place.get(slot) is None:
            place[slot] = {}
        _set(place[slot], rest, value)


def _slots(place: Any, part: str) -> list[str | int]:
    """What one part of a dotted key means. A list's entries go by number or name, or all by `*`."""
    if part == "*" and not (place and isinstance(place, list)):
        raise InputError("* stands for every entry of a list, and the scenario has none there")
    if isinstance(place, dict):
        return [part]
    if not isinstance(place, list):
        raise InputError(f"{place!r} is a value, and has no key {part!r}")
    slots = {str(index): index for index in range(len(place))}
    slots |= {e["name"]: i for i, e in enumerate(place) if isinstance(e, dict) and "name" in e}
    if part in slots:
        return [slots[part]]
    if part == "*":
        return list(range(len(place)))
    raise InputError(f"no entry {part!r}; {suggest(part, map(str, slots))}")
