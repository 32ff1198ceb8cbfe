"""Turns a request into a changed scenario, or refuses it. Nothing here touches the running one."""

import copy
import json
from collections.abc import Collection, Mapping
from typing import Any

from controller.checks import check_network
from policies import routing, slicing
from policies.registry import Registry
from skyslice.errors import InputError, suggest
from skyslice.network import Network
from skyslice.scenario import Scenario
from skyslice.scenario.loader import parse_section
from skyslice.scenario.schema import Slice, Slicing

SLICE_KEYS = "guaranteed_mbps", "max_mbps", "delta", "priority", "routing"
MOST_PRIORITY = 1_000_000


def of_slice(
    scenario: Scenario, original: Scenario, index: int, table: Mapping[str, Any]
) -> tuple[Scenario, str]:
    """The scenario with one slice changed, and the change as JSON, for the record."""
    _check_keys(table, SLICE_KEYS, Slice.model_fields)
    old = scenario.slices[index]
    new = parse_section(Slice, dict(old) | dict(table), "slice")
    if "priority" in table and abs(new.priority) > MOST_PRIORITY:
        raise InputError(f"slice: priority: give a number within ±{MOST_PRIORITY}")
    _check_policy(
        routing.REGISTRY, original, new.routing, [each.routing for each in original.slices]
    )
    slices = tuple(new if each is old else each for each in scenario.slices)
    detail = json.dumps({key: getattr(new, key) for key in table})
    return scenario.model_copy(update={"slices": slices}), detail


def of_slicing(
    scenario: Scenario, original: Scenario, table: Mapping[str, Any]
) -> tuple[Scenario, str]:
    """The scenario with another allocator, and a remark for the record."""
    _check_keys(table, ["allocator"], Slicing.model_fields)
    name = parse_section(Slicing, table, "slicing").allocator
    _check_policy(
        slicing.REGISTRY, original, name, [original.slicing.allocator, *original.slicing.shadow]
    )
    # The scenario's warm start holds only its own allocators.
    start = original.slicing.warm_start if name == original.slicing.allocator else None
    changed = scenario.slicing.model_copy(update={"allocator": name, "warm_start": start})
    remark = f"{name} in place of {scenario.slicing.allocator}"
    return scenario.model_copy(update={"slicing": changed}), remark


def check(network: Network, scenario: Scenario) -> None:
    """Refuse what `skyslice check` would."""
    trial = copy.copy(network)
    trial.scenario = scenario
    check_network(trial)


def _check_keys(table: Mapping[str, Any], free: Collection[str], known: Collection[str]) -> None:
    if not table:
        raise InputError(f"the body names nothing to change; choose from {', '.join(free)}")
    for key in table.keys() - free:
        if key in known:
            raise InputError(f"{key} is fixed for the run; you can change {', '.join(free)}")
        raise InputError(f"unknown key {key[:100]!r}; {suggest(key[:100], free)}")


def _check_policy(
    registry: Registry, original: Scenario, name: str, in_scenario: Collection[str]
) -> None:
    """Loading a `module:Class` runs its code, so a request may not bring a new one."""
    if ":" in name and name not in in_scenario:
        raise InputError(
            f"{registry.kind} {name!r}: the API takes built-in and installed names, and a "
            "module:Class only if the scenario names it"
        )
    registry.locate(original.policy(name))
