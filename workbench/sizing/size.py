"""Plans a search for each allocator and seed, and runs them on every core."""

import math
from collections.abc import Sequence
from pathlib import Path

from controller.checks import guaranteed_blocks
from skyslice.errors import InputError, RunError
from skyslice.network import Network
from skyslice.scenario.loader import ScenarioSource
from skyslice.scenario.overrides import Overrides
from skyslice.scenario.policies import Factory
from skyslice.scenario.schema import MAX_BLOCKS
from skyslice.scenario.traffic import Log
from skyslice.workload.demand import read_demand
from workbench.engines import EngineName, Watcher, clock_seconds, open_network, open_runnable
from workbench.sizing.result import SizeResult
from workbench.sizing.search import Search, Sizes, find_sizes
from workbench.workers import Lost, open_workers

#: By default the largest pool that is tried is this many times the scenario's.
ROOM = 4


def plan_searches(
    source: ScenarioSource,
    overrides: Overrides,
    allocators: Sequence[str | Factory],
    seeds: int,
    duration_s: float | None,
    most_blocks: int | None,
) -> list[Search]:
    given = open_network(source, overrides)
    slicing = given.scenario.slicing
    if not any(each.sla for each in given.scenario.slices):
        raise InputError(
            "there is nothing to size for: no slice has an SLA; give one a table such as "
            "sla = { loss = 0.01 }"
        )
    if not isinstance(seeds, int) or seeds < 1:
        raise InputError(f"seeds {seeds!r}: give how many to run, such as 3")
    if most_blocks is None:
        usual = max(given.pool_blocks.max(), guaranteed_blocks(given).max())
        most_blocks = int(min(ROOM * usual, MAX_BLOCKS))
    searches = []
    for allocator in dict.fromkeys(allocators or (slicing.allocator, *slicing.shadow)):
        # What an allocator has learned fits one size of pool, so each run starts cold.
        keys: dict[str, object] = {
            "slicing.allocator": allocator,
            "slicing.shadow": [],
            "slicing.warm_start": None,
            "slicing.resource_blocks": most_blocks,
            "slicing.pools": dict.fromkeys(slicing.pools, most_blocks),
        }
        if (probes := given.scenario.probes).slice_interval_ms and probes.path_interval_ms:
            # Beside slices' own probes these judge nothing, and they take a third of the time.
            keys["probes.path_interval_ms"] = max(probes.path_interval_ms, probes.slice_interval_ms)
        network = open_runnable(source, [overrides, keys])
        scenario, end_s = network.scenario, _length_s(network, duration_s)
        # A satellite carries what it does in the scenario, whatever pools are tried.
        own_blocks = scenario.slicing.model_copy(
            update={"resource_blocks": slicing.resource_blocks}
        )
        searches += [
            Search(
                scenario.model_copy(update={"seed": seed, "slicing": own_blocks}),
                end_s,
                most_blocks,
            )
            for seed in range(scenario.seed, scenario.seed + seeds)
        ]
    return searches


def run_searches(
    searches: list[Search],
    folder: Path,
    workers: int | None,
    ray: str | None,
    watch: Watcher | None,
) -> SizeResult:
    """If `watch` ends it, the result has the searches that had finished."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot write there: {error.strerror}") from None
    done: dict[int, Sizes] = {}
    with open_workers(workers, ray) as pool:
        for number, sizes in pool.completed(find_sizes, searches):
            if isinstance(sizes, Lost):
                raise RunError(f"a search was given up: {sizes.cause}")
            done[number] = sizes
            if watch and watch(len(done) / len(searches)):
                break
    found: dict[str, list[Sizes]] = {}
    for number in sorted(done):
        found.setdefault(searches[number].scenario.slicing.allocator, []).append(done[number])
    result = SizeResult(folder, found)
    result.save()
    return result


def _length_s(network: Network, duration_s: float | None) -> float:
    """By default, the whole of the demand logs if there are any."""
    logs_end_s = [
        log.start_s + read_demand(network, number).length_s
        for number, log in enumerate(network.scenario.workloads)
        if isinstance(log, Log) and math.isfinite(read_demand(network, number).length_s)
    ]
    if duration_s is None and logs_end_s:
        duration_s = max(logs_end_s) * network.scenario.time_scale
    return clock_seconds(EngineName.FLUID, network.scenario, duration_s)
