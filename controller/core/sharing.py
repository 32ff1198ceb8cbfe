"""Cuts stations' blocks to what a beam or a satellite that they share can give them together."""

from dataclasses import replace

import numpy as np

from controller.core.grants import NO_ANSWER, Grant
from skyslice.arrays import Floats, Ints
from skyslice.network import Network


def shared(network: Network, grant: Grant, satellites: Ints) -> Grant:
    """`satellites` has the one that serves each station, or −1.

    Stations take turns on a block, so what is left to each need not be whole.
    """
    scenario, stations = network.scenario, np.arange(len(network.cells))
    beam_blocks = np.zeros(len(stations))
    np.maximum.at(beam_blocks, network.beams, network.pool_blocks)
    alone = network.satellites + stations
    under = np.unique(np.where(satellites < 0, alone, satellites), return_inverse=True)[1]
    whole_pool = max(scenario.slicing.resource_blocks, beam_blocks.max())
    satellite_blocks = np.full(len(stations), scenario.radio.satellite_beams * whole_pool)
    guaranteed_bps = np.array([1e6 * each.guaranteed_mbps for each in scenario.slices])
    floor = guaranteed_bps / grant.rate_per_block_bps
    needs = floor, np.maximum(floor, grant.requested_blocks)
    ranks = np.array(scenario.queue_ranks)
    blocks = {}
    for name, wished in grant.blocks.items():
        fitted = _fit(np.maximum(wished, 0), needs, ranks, network.beams, beam_blocks)
        fitted = _fit(fitted, needs, ranks, under, satellite_blocks)
        blocks[name] = np.where(wished == NO_ANSWER, wished, fitted)
    return replace(grant, blocks=blocks)


def _fit(
    wished: Floats, needs: tuple[Floats, ...], ranks: Ints, groups: Ints, room: Floats
) -> Floats:
    """Serve guarantees, then requests, then margins: each by priority, and then in proportion."""

    def totals(blocks: Floats) -> Floats:
        by_group = np.zeros((len(room), blocks.shape[1]))
        np.add.at(by_group, groups, blocks.sum(axis=-1))
        return by_group

    is_short = totals(wished) > room[:, None]
    if not is_short.any():
        return wished
    given = np.zeros(wished.shape)
    for claim in (*(np.minimum(need, wished) for need in needs), wished):
        for rank in range(ranks.max() + 1):
            more = np.maximum(claim - given, 0) * (ranks == rank)
            left = np.maximum(room[:, None] - totals(given), 0)
            given += more * np.minimum(1, left / np.maximum(totals(more), 1e-12))[groups, :, None]
    return np.where(is_short[groups, :, None], given, wished)
