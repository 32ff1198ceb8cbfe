"""Searches for every cell's smallest pool at once, for one allocator and one seed."""

import math
import tempfile
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from controller.checks import guaranteed_blocks
from policies.registry import look_in
from skyslice.arrays import Bools, Ints
from skyslice.network import Network
from skyslice.record.causes import CAUSES
from skyslice.record.sla import Verdict, judge
from skyslice.record.store import open_record
from skyslice.scenario import Scenario
from workbench.engines import EngineName, make_model, play
from workbench.run import Run

#: A pool that fails beside the others' final sizes grows by this share, until none does.
_GROWTH = 0.05


@dataclass(frozen=True)
class Search:
    #: With the allocator and the seed to size for.
    scenario: Scenario
    end_s: float
    most_blocks: int


class Sizes(NamedTuple):
    #: By station. Empty if something stops every pool.
    blocks: dict[str, int]
    #: A sentence for each thing that does.
    stops: list[str]


class _Trial(NamedTuple):
    #: For each station, whether a miss is charged to its cell.
    is_short: Bools
    stops: list[str]


def find_sizes(search: Search) -> Sizes:
    """Each run halves every cell's range. The sizes that it returns have met every SLA together.

    It takes for granted that more blocks never hurt.
    """
    look_in(search.scenario.python_path)
    network = Network(search.scenario)
    enough = np.full(len(network.cells), search.most_blocks)
    if (largest := _try(search, network, enough)).is_short.any():
        return Sizes({}, largest.stops)
    too_few = np.full_like(enough, max(guaranteed_blocks(network).max(), 1) - 1)
    while (is_open := enough - too_few > 1).any():
        blocks = np.where(is_open, (enough + too_few) // 2, enough)
        is_short = _try(search, network, blocks).is_short & is_open
        too_few, enough = np.where(is_short, blocks, too_few), np.where(is_short, enough, blocks)
    # A pool that is too small hides what the pools after it need, so some may have to grow.
    has_grown = np.zeros(len(enough), bool)
    while (is_short := _try(search, network, enough).is_short).any():
        can_grow = enough < search.most_blocks
        growing = is_short & can_grow if (is_short & can_grow).any() else can_grow
        too_few, has_grown = np.where(growing, enough, too_few), has_grown | growing
        enough = np.minimum(
            enough + growing * np.ceil(_GROWTH * enough).astype(int), search.most_blocks
        )
    for beam in np.unique(network.beams[has_grown]):
        is_in_beam = network.beams == beam
        while (is_open := is_in_beam & (enough - too_few > 1)).any():
            blocks = np.where(is_open, (enough + too_few) // 2, enough)
            if _try(search, network, blocks).is_short.any():
                too_few = np.where(is_open, blocks, too_few)
            else:
                enough = blocks
    names = (station.name for station in network.cells)
    return Sizes(dict(zip(names, enough.tolist(), strict=True)), [])


def _try(search: Search, network: Network, blocks: Ints) -> _Trial:
    names = [station.name for station in network.cells]
    pools = dict(zip(names, blocks.tolist(), strict=True))
    slicing = search.scenario.slicing.model_copy(update={"pools": pools})
    sized = Network(search.scenario.model_copy(update={"slicing": slicing}))
    with tempfile.TemporaryDirectory(prefix="skyslice-size-") as scratch:
        run = play(make_model(EngineName.FLUID, sized, search.end_s), search.end_s, scratch)
        with open_record(run.folder) as record:
            misses = [each for each in judge(record) if each.cause]
        stops = (
            [_explain(run, sized, miss) for miss in misses]
            if blocks.min() == search.most_blocks
            else []
        )
    # A miss that no pool is charged with may still be a knock-on of its own station's.
    charged = {each.pool for each in misses if each.pool} or {each.station for each in misses}
    is_charged = np.array([name in charged for name in names])
    return _Trial(np.isin(network.beams, network.beams[is_charged]), stops)


def _explain(run: Run, network: Network, miss: Verdict) -> str:
    assert miss.cause
    what = f"{miss.slice} misses {miss.objective} at {miss.station}"
    if not miss.pool:
        return f"{what}: {CAUSES[miss.cause]}"
    settings = next(each for each in network.scenario.slices if each.name == miss.slice)
    blocks = network.scenario.slicing.pools[miss.pool]
    # Over the windows in which its queue was worst off: was it at its maximum, or the pool empty?
    ((at_maximum, all_given),) = run.rows(
        "SELECT avg(blocks * rate_per_block_bps >= ?), avg(given >= ?) FROM ("
        "SELECT *, sum(blocks) OVER (PARTITION BY t_s, direction) AS given FROM windows "
        "WHERE station = ?) WHERE slice = ? AND (dropped_bps > 0 OR queued_ms > 1)",
        1e6 * (settings.max_mbps or math.inf),
        blocks,
        miss.pool,
        miss.slice,
    )
    if (at_maximum or 0) >= 0.5:
        return f"{what}: it is held to max_mbps = {settings.max_mbps:g} at {miss.pool}"
    if (all_given or 0) >= 0.5:
        return f"{what}: {miss.pool} needs more than {blocks} blocks, the most that was tried"
    return f"{what}: the allocator gives it too few at {miss.pool}, while blocks are left over"
