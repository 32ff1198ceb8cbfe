"""Runs a scenario with no switches: the controller's core on the fluid twin, or single packets."""

import gc
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from console.engines import Engine
from controller.core.core import Core, job_specs
from controller.core.jobs import InlineRunner
from emulation.twin.carrier import Trouble
from emulation.twin.model import Twin
from skyslice.control import Plan
from skyslice.network import Network
from skyslice.record.folder import new_run_folder, release_run_folder
from skyslice.record.store import Recorder
from skyslice.record.summary import finish_record

#: The record is written each time this many rows have gathered.
_BATCH_ROWS = 5_000
#: Told the scenario seconds done. If it returns True, the run ends there and keeps its results.
Watcher = Callable[[float], bool | None]


def simulate(
    network: Network,
    duration_s: float,
    out: Path | None = None,
    engine: Engine = Engine.FLUID,
    watch: Watcher = lambda _: False,
) -> Path:
    """Run for this many scenario seconds. Returns the folder, with its record and its summary.

    A run that is stopped before its first step leaves the folder empty.
    """
    scenario = network.scenario
    end_s = round(duration_s / scenario.time_scale, 9)
    if engine is Engine.PACKET:
        from emulation.twin.packets import PacketRun

        run: PacketRun | FluidRun = PacketRun(network, end_s)
    else:
        run = FluidRun(network, end_s)
    model, folder = run.twin if isinstance(run, FluidRun) else run, new_run_folder(out, scenario)
    try:
        with closing(Recorder(folder, scenario, engine.value)) as recorder, _rare_collections():
            recorder.note(ready_s=0.0, stations=[each.name for each in network.stations])
            while model.now < end_s and not watch(model.now * scenario.time_scale):
                run.step()
                if len(model.rows) > _BATCH_ROWS:
                    recorder.add(model.rows)
                    model.rows.clear()
            figures = run.finish() if model.now else {}
            recorder.add(model.rows)
            recorder.note(end_s=model.now, figures=figures, complete=model.now >= end_s)
    finally:
        if not model.now:
            release_run_folder(folder)
    if model.now:
        finish_record(folder)
    return folder


class FluidRun:
    """The core and the twin, taking turns. Time stands still while a policy thinks."""

    def __init__(self, network: Network, end_s: float) -> None:
        network = _with_enough_antennas(network, end_s)
        specs = job_specs(network.scenario)
        runners = {name: InlineRunner(network, spec) for name, spec in specs.items()}
        self.core, self.twin = Core(network, runners, "simulation"), Twin(network, end_s)
        self._told = Trouble()
        self.plan = self._decide()

    def step(self) -> None:
        if observation := self.twin.advance(self.plan):
            self.core.observe(observation)
        self.plan = self._decide()

    def finish(self) -> dict[str, float]:
        """The twin's figures are all in the record's tables."""
        self.twin.finish()
        return {}

    def _decide(self) -> Plan:
        core, twin = self.core, self.twin
        old, new = self._told, twin.trouble
        if new is not old:
            for node in old.silent ^ new.silent:
                core.health.set_silent(node, node in new.silent)
            for node, port in old.dark | new.dark:
                if node not in new.silent:
                    core.health.set_carrier(node, port, (node, port) not in new.dark)
            self._told = new
        core.fade_db[:] = twin.fade_db
        plan = core.step(twin.now)
        if plan.instances:
            # Functions start at once, so a chain can move to them in the same moment.
            core.functions_running(plan.instances)
            plan = core.step(twin.now)
        twin.rows += core.rows
        core.rows.clear()
        return plan


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Rows and routes are many small tuples, which would keep the cycle collector busy."""
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def _with_enough_antennas(network: Network, end_s: float) -> Network:
    """The core plans by port, so "unlimited" becomes one a satellite in sight, and a spare."""
    scenario, sky = network.scenario, network.sky
    if scenario.ground.antennas != "unlimited":
        return network
    seen = (sky.ground_margin(sky.orbits(np.array([t_s]))) > 0 for t_s in np.linspace(0, end_s, 32))
    antennas = max(2, 1 + max(int(each.sum(axis=-1).max()) for each in seen))
    ground = scenario.ground.model_copy(update={"antennas": antennas})
    # With room for every satellite there is nothing to choose, and no link is left idle.
    handover = scenario.handover.model_copy(update={"choice": "longest", "interval_s": None})
    return Network(scenario.model_copy(update={"ground": ground, "handover": handover}))
