"""Refuses a scenario that is well formed but cannot run, before anything starts."""

import numpy as np

from policies import routing, slicing
from policies.chaining import ScenarioChains
from policies.registry import Registry, look_in
from policies.starris import check_cell
from skyslice.coverage import never_covered
from skyslice.errors import InputError, blaming
from skyslice.faults import Faults
from skyslice.linkbudget import DIRECTIONS, longest_range_km, rate_per_block_bps
from skyslice.network import Network
from skyslice.workload import flows


def check_network(network: Network) -> None:
    scenario = network.scenario
    look_in(scenario.python_path)
    _check_policy(slicing.REGISTRY, scenario.slicing.allocator, "slicing.allocator")
    for name in scenario.slicing.shadow:
        _check_policy(slicing.REGISTRY, name, "slicing.shadow")
    for index, each in enumerate(scenario.slices):
        _check_policy(routing.REGISTRY, each.routing, f"slices.{index}.routing")
    served = [network.station_index(cell.station, "cells") for cell in scenario.cells]
    if len(set(served)) < len(served):
        raise InputError("cells: a station has two cells; keep one")
    for cell in scenario.cells:
        check_cell(cell, [each.name for each in scenario.slices])
    if scenario.control.station:
        network.station_index(scenario.control.station, "control.station")
    ScenarioChains(network)
    Faults(network)
    flows(network)
    _check_guarantees(network)
    if names := never_covered(network):
        raise InputError(
            f"ground.stations: no satellite ever comes in sight of {', '.join(names)}; remove it, "
            "lower ground.min_elevation_deg, or use a higher or more inclined shell"
        )


def _check_policy(registry: Registry, name: str, key: str) -> None:
    """A user's own class is imported, to check its interface. Built-in ones would be slow to."""
    if name not in registry.builtin:
        with blaming(key):
            registry.load(name)


def _check_guarantees(network: Network) -> None:
    """Guarantees must fit even while the satellite is at the edge of sight."""
    scenario = network.scenario
    range_km = longest_range_km(network)
    guaranteed_bps = 1e6 * np.array([each.guaranteed_mbps for each in scenario.slices])
    rates_bps = rate_per_block_bps(scenario.radio, np.array(range_km))
    for direction, rate_bps in zip(DIRECTIONS, rates_bps, strict=True):
        if (needed := np.ceil(guaranteed_bps / rate_bps).sum()) > scenario.slicing.resource_blocks:
            raise InputError(
                f"slices: the guarantees need {needed:.0f} {direction} blocks at the longest range "
                f"({range_km:.0f} km, {rate_bps / 1e3:.3g} kbit/s a block), and the pool has "
                f"{scenario.slicing.resource_blocks}; lower guaranteed_mbps, or raise "
                "slicing.resource_blocks"
            )
