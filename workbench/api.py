"""Skyslice's Python API, which `import skyslice` gives. The command line is built on it.

These arguments mean the same wherever they appear:

- `scenario`: a built-in name, a file, a dictionary with a file's keys, or what `load` returned.
- `overrides`: values by dotted key, such as `{"slicing.resource_blocks": 100}`.
- `allocator`, `router`, `placer`, `surface`: a policy in place of the scenario's. Give a name, a
  class, or a function that returns a policy; the first two also take a Stable-Baselines3 model.
  `router` is for every slice, and `surface` for every cell.
- `out`: the folder for the results. By default a new one under `runs/`.
- `advise`: is given sentences before the run, about how the scenario was read, and again after it,
  about what to distrust. By default they are logged as warnings.
- `watch`: is told now and then what share of the work is done. If it returns True, the work ends
  there and keeps its results.

Bad input raises `InputError`, and a run that cannot go on raises `RunError`.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import skyslice.environments  # noqa: F401
from policies.models import Model, as_factory
from skyslice.errors import InputError, RunError
from skyslice.scenario import Scenario, load_scenario
from skyslice.scenario.loader import ScenarioSource
from skyslice.scenario.overrides import Overrides
from skyslice.scenario.policies import Factory
from workbench import engines
from workbench.engines import LIVE_S, EngineName, Watcher
from workbench.run import Run, open_run
from workbench.sizing.result import SizeResult
from workbench.sweeps.grid import Vary, make_axes, plan_trials
from workbench.sweeps.result import SweepResult

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv

    from emulation.live.engine import ControllerChoice, LiveEngine
    from workbench.calibration.calibrate import Calibration

__all__ = [
    "InputError",
    "Run",
    "RunError",
    "Scenario",
    "SizeResult",
    "SweepResult",
    "calibrate",
    "load",
    "open_run",
    "run",
    "simulate",
    "size",
    "start",
    "sweep",
    "vec_env",
]

Policy = str | Factory | Model | None
Advisor = Callable[[list[str]], None]


def log_advice(sentences: list[str]) -> None:
    for sentence in sentences:
        logging.getLogger("skyslice").warning("%s", sentence)


def load(scenario: ScenarioSource = "default", overrides: Overrides = ()) -> Scenario:
    """Read a scenario, apply the overrides, and check every key. The result is frozen.

    Wherever a key names a policy, its value may also be a class or a function.
    """
    return load_scenario(scenario, overrides)


def simulate(
    scenario: ScenarioSource = "default",
    duration_s: float | None = None,
    *,
    overrides: Overrides = (),
    allocator: Policy = None,
    router: Policy = None,
    placer: Policy = None,
    surface: Policy = None,
    engine: Literal["fluid", "packet"] | EngineName = "fluid",
    out: str | Path | None = None,
    advise: Advisor = log_advice,
    watch: Watcher | None = None,
) -> Run:
    """Run a scenario on a model of the network, in this process and faster than real time.

    `duration_s` is in scenario seconds, which is orbit time. By default the run's clock advances
    360 s, or 10 s under the packet engine. The same scenario and seed give the same results.
    """
    from workbench.advice.notes import simulation_notes

    name = engines.engine_name(engine, among=(EngineName.FLUID, EngineName.PACKET))
    chosen = _with_policies(overrides, allocator, router, placer, surface)
    network = engines.open_runnable(scenario, chosen, name)
    end_s = engines.clock_seconds(name, network.scenario, duration_s)
    advise(simulation_notes(network, end_s))
    result = engines.play(engines.make_model(name, network, end_s), end_s, out, watch)
    advise(result.caveats)
    return result


def run(
    scenario: ScenarioSource = "default",
    duration_s: float = LIVE_S,
    *,
    overrides: Overrides = (),
    allocator: Policy = None,
    router: Policy = None,
    placer: Policy = None,
    surface: Policy = None,
    out: str | Path | None = None,
    advise: Advisor = log_advice,
    watch: Watcher | None = None,
) -> Run:
    """Run the controller and the emulated constellation, with real packets, and wait for the end.

    `duration_s` is in wall seconds, from when the network is ready. Policies run in processes of
    their own, so a class from your script or notebook is copied there as it is now.
    """
    chosen = _with_policies(overrides, allocator, router, placer, surface)
    live = _live_engine(scenario, chosen, duration_s, advise)
    result = engines.play(live, duration_s, out, watch)
    advise(result.caveats)
    return result


@contextmanager
def start(
    scenario: ScenarioSource = "default",
    duration_s: float | None = None,
    *,
    overrides: Overrides = (),
    controller: "ControllerChoice" = None,
    prompt: bool = False,
    wait: bool = True,
    out: str | Path | None = None,
    advise: Advisor = log_advice,
) -> Iterator["LiveEngine"]:
    """As `run`, for a `with` block in which you use the live network yourself.

    The block begins once the network is ready or, without `wait`, at once. The run ends with the
    block, or after `duration_s`; then `open_run(live.folder)` has its results. `controller` is the
    Ryu apps to run in place of `["controller.app"]`, with any flags of `ryu-manager`, or the
    address of each controller that you start yourself. `prompt` opens Mininet's.
    """
    from emulation.engine import recording

    live = _live_engine(scenario, overrides, duration_s, advise, controller, prompt)
    with recording(live, None if out is None else Path(out)):
        if wait:
            live.wait_until_ready()
        yield live


def sweep(
    scenario: ScenarioSource = "default",
    vary: Vary | None = None,
    *,
    seeds: int = 5,
    duration_s: float | None = None,
    overrides: Overrides = (),
    allocator: Policy = None,
    router: Policy = None,
    placer: Policy = None,
    surface: Policy = None,
    engine: Literal["fluid", "packet", "live"] | EngineName = "fluid",
    keep_records: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    out: str | Path | None = None,
    advise: Advisor = log_advice,
    watch: Watcher | None = None,
) -> SweepResult:
    """Run every combination of some keys' values with several seeds. Call it again to resume.

    `vary` has a list of values for each dotted key, as in `{"slicing.allocator": ["mbrl", Mine]}`,
    or a dictionary of values by their labels. `duration_s` is as for `simulate` or, with the live
    engine, `run`. `keep_records` keeps each simulation's `run.db`, and not only its summary. Runs
    go to `workers` local processes, by default one for each core, or to the Ray cluster at `ray`.
    By default `out` is `sweeps/SCENARIO`. A run that fails is left out, and listed in `failures`.
    """
    from workbench.sweeps.sweep import run_sweep

    name = engines.engine_name(engine, among=tuple(EngineName))
    if name is EngineName.LIVE and workers:
        raise InputError("a live sweep gives each machine one run at a time; leave out workers")
    axes = make_axes(vary or {})
    chosen = _with_policies(overrides, allocator, router, placer, surface)
    trials = plan_trials(scenario, chosen, axes, seeds, name, duration_s, keep_records)
    folder = _folder("sweeps", scenario, out)
    return run_sweep(SweepResult(folder, list(axes), trials), workers, ray, advise, watch)


def size(
    scenario: ScenarioSource = "default",
    allocators: Sequence[str | Factory] = (),
    *,
    seeds: int = 3,
    duration_s: float | None = None,
    most_blocks: int | None = None,
    overrides: Overrides = (),
    workers: int | None = None,
    ray: str | None = None,
    out: str | Path | None = None,
    watch: Watcher | None = None,
) -> SizeResult:
    """Find the fewest blocks that meet every SLA in simulation, for each station and allocator.

    By default `allocators` are the scenario's own and its shadows, `duration_s` is its demand logs'
    length or else as for `simulate`, `most_blocks` is four times its pool, and `out` is
    `sizes/SCENARIO`. `workers` and `ray` are as for `sweep`.
    """
    from workbench.sizing.size import plan_searches, run_searches

    allocators = [allocators] if isinstance(allocators, str) else allocators
    searches = plan_searches(scenario, overrides, allocators, seeds, duration_s, most_blocks)
    return run_searches(searches, _folder("sizes", scenario, out), workers, ray, watch)


def calibrate(
    pings: str | Path, scenario: ScenarioSource = "starlink-access", *, overrides: Overrides = ()
) -> "Calibration":
    """Fit the `[access]` keys to a log of pings from the scenario's first station to its PoP.

    The log is the output of `ping -D` or of irtt, or a table of times and round trips.
    """
    from workbench.calibration.calibrate import calibrate_scenario
    from workbench.calibration.pings import read_pings

    return calibrate_scenario(read_pings(Path(pings)), load_scenario(scenario, overrides))


def vec_env(name: str, scenario: ScenarioSource = "default", **settings: Any) -> "VecEnv":
    """ "skyslice/Slicing-v0" or "skyslice/Routing-v0" on a scenario, for Stable-Baselines3.

    The agent acts in every pool, or for every pair that has traffic, of one simulation. That gives
    many times the steps a second of `gymnasium.make`, whose further `settings` it takes.
    """
    from workbench.learning.make import stable_baselines_env

    return stable_baselines_env(name, scenario, **settings)


def _folder(parent: str, scenario: ScenarioSource, out: str | Path | None) -> Path:
    stem = Path(scenario).stem if isinstance(scenario, str | Path) else "scenario"
    return Path(parent, stem) if out is None else Path(out)


def _with_policies(
    overrides: Overrides, allocator: Policy, router: Policy, placer: Policy, surface: Policy
) -> Overrides:
    keys = {
        "slicing.allocator": as_factory(allocator, "policies.slicing.agent:ModelAllocator"),
        "slices.*.routing": as_factory(router, "policies.routing.agent:ModelRouter"),
        "chaining.placer": placer,
        "cells.*.policy": surface,
    }
    given = {key: policy for key, policy in keys.items() if policy is not None}
    for policy in given.values():
        if not (isinstance(policy, str) or callable(policy)):
            raise InputError(
                f"{policy!r:.60} is not a policy's name, its class, or a function that makes one; "
                "each pool or slice gets an instance of its own"
            )
    return [overrides, given] if given else overrides


def _live_engine(
    scenario: ScenarioSource,
    overrides: Overrides,
    duration_s: float | None,
    advise: Advisor,
    controller: "ControllerChoice" = None,
    prompt: bool = False,
) -> "LiveEngine":
    from emulation.live.engine import LiveEngine
    from workbench.advice.notes import live_notes

    engines.check_duration(duration_s)
    network = engines.open_runnable(scenario, overrides)
    advise(live_notes(network, duration_s))
    return LiveEngine(network, duration_s, controller, prompt)
