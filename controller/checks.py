"""Refuses a scenario that is well formed but cannot run, before anything starts."""

import numpy as np

from policies import chaining, routing, slicing, starris
from policies.chaining import ScenarioChains
from policies.congestion import qlcc_names
from policies.congestion.tables import load_control
from policies.registry import Registry, look_in
from policies.starris import check_cell
from skyslice.arrays import Floats
from skyslice.control.sites import controller_nodes
from skyslice.errors import InputError, blaming
from skyslice.links.budget import LEAST_BLOCK_BPS, longest_range_km, rate_per_block_bps
from skyslice.links.faults import Faults
from skyslice.network import Network
from skyslice.scenario.policies import ChosenPolicy
from skyslice.slices import Direction
from skyslice.surveys.coverage import never_covered
from skyslice.workload import flows


def check_network(network: Network) -> None:
    scenario = network.scenario
    look_in(scenario.python_path)
    check_policy(slicing.REGISTRY, scenario.policy(scenario.slicing.allocator), "slicing.allocator")
    for name in scenario.slicing.shadow:
        check_policy(slicing.REGISTRY, scenario.policy(name), "slicing.shadow")
    for index, each in enumerate(scenario.slices):
        check_policy(routing.REGISTRY, scenario.policy(each.routing), f"slices.{index}.routing")
    for name in qlcc_names(scenario):
        with blaming("congestion"):
            load_control(scenario.policy(name))
    served = [network.cell_index(cell.station, "cells") for cell in scenario.cells]
    if len(set(served)) < len(served):
        raise InputError("cells: a station has two cells; keep one")
    for index, cell in enumerate(scenario.cells):
        check_cell(cell, [each.name for each in scenario.slices], scenario.policy(cell.policy))
        check_policy(starris.REGISTRY, scenario.policy(cell.policy), f"cells.{index}.policy")
    controller_nodes(network)
    if ScenarioChains(network).chains:
        check_policy(
            chaining.REGISTRY, scenario.policy(scenario.chaining.placer), "chaining.placer"
        )
    for index, (_, source, destination) in network.chained_pairs.items():
        if not network.talks[source, destination]:
            raise InputError(f"slices.{index}.chain: {network.why_apart(source, destination)}")
    Faults(network)
    flows(network)
    _check_guarantees(network)
    names = never_covered(network)
    # Those of a file get only a note, if enough are left for traffic: two, or one and its PoP.
    is_too_few = len(network.cells) - len(names) < (1 if network.pop_of else 2)
    if names and (is_too_few or isinstance(scenario.ground.stations, tuple)):
        raise InputError(
            f"ground.stations: no satellite ever comes in sight of {', '.join(names)}; remove it, "
            "lower ground.min_elevation_deg, or use a higher or more inclined shell"
        )


def check_policy(registry: Registry, policy: ChosenPolicy, key: str) -> None:
    """Import it, to check its interface and settings. A plain built-in one needs no check."""
    if policy.settings or policy.name != policy.source or not registry.is_builtin(policy):
        with blaming(key):
            registry.load(policy)


def guaranteed_blocks(network: Network) -> Floats:
    """What the guarantees need in each direction, while the satellite is at the edge of sight."""
    guaranteed_bps = 1e6 * np.array([each.guaranteed_mbps for each in network.scenario.slices])
    rates_bps = rate_per_block_bps(network.scenario.radio, np.array(longest_range_km(network)))
    return np.ceil(guaranteed_bps / rates_bps[:, None]).sum(axis=1)


def _check_guarantees(network: Network) -> None:
    scenario = network.scenario
    range_km = longest_range_km(network)
    rates_bps = rate_per_block_bps(scenario.radio, np.array(range_km))
    station = int(network.pool_blocks.argmin())
    name, blocks = network.stations[station].name, network.pool_blocks[station]
    key = f"slicing.pools.{name}" if name in scenario.slicing.pools else "slicing.resource_blocks"
    for direction, needed in zip(Direction, guaranteed_blocks(network), strict=True):
        if (rate_bps := rates_bps[direction]) <= LEAST_BLOCK_BPS and needed:
            raise InputError(
                f"radio.{direction.label}: the signal is too weak to carry anything at the longest "
                f"range ({range_km:.0f} km); raise eirp_dbw_per_block or ground.min_elevation_deg, "
                "or set every guaranteed_mbps to 0"
            )
        if needed > blocks:
            raise InputError(
                f"slices: the guarantees need {needed:.0f} {direction.label} blocks at the longest "
                f"range ({range_km:.0f} km, {rate_bps / 1e3:.3g} kbit/s a block), and the pool "
                f"has {blocks}; lower guaranteed_mbps, or raise {key}"
            )
