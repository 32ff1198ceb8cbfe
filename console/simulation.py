"""Runs a scenario with no switches: the controller's core, joined to the fluid twin."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from controller.core.core import Core, job_specs
from controller.core.jobs import InlineRunner
from emulation.twin.carrier import Trouble
from emulation.twin.model import Twin
from skyslice.control import Plan
from skyslice.network import Network
from skyslice.record.store import Recorder

#: The record is written, and progress is told, each time this many rows have gathered.
_BATCH_ROWS = 20_000


def simulate_fluid(
    network: Network, folder: Path, end_s: float, progress: Callable[[float], None]
) -> None:
    """Write the record of the run's first `end_s` seconds, or of as many as it was let run."""
    recorded, network = network.scenario, _with_enough_antennas(network, end_s)
    specs = job_specs(network.scenario)
    runners = {name: InlineRunner(network, spec) for name, spec in specs.items()}
    core, twin = Core(network, runners, "simulation"), Twin(network, end_s)
    with ExitStack() as stack:
        recorder = Recorder(folder, recorded, "fluid")
        stack.callback(recorder.close)
        recorder.note(ready_s=0.0, probe_gaps_s=twin.probes.gaps_s)
        stack.callback(lambda: recorder.note(end_s=twin.now))
        stack.callback(lambda: recorder.add(core.rows + twin.rows))
        told = Trouble()
        while twin.now < end_s:
            if twin.trouble != told:
                _tell(core, told, twin.trouble)
                told = twin.trouble
            core.fade_db[:] = twin.fade_db
            if observation := twin.advance(_decide(core, twin.now)):
                core.observe(observation)
            if len(core.rows) + len(twin.rows) > _BATCH_ROWS:
                rows, core.rows, twin.rows = core.rows + twin.rows, [], []
                recorder.add(rows)
            progress(twin.now)
        # The allocators judge the last window as they are asked about the next.
        core.step(end_s)


def _decide(core: Core, now: float) -> Plan:
    plan = core.step(now)
    if plan.instances:
        # Functions start at once, so a chain can move to them in the same moment.
        core.functions_running(plan.instances)
        plan = core.step(now)
    return plan


def _tell(core: Core, old: Trouble, new: Trouble) -> None:
    for node in old.silent ^ new.silent:
        core.health.set_silent(node, node in new.silent)
    for node, port in old.dark | new.dark:
        if node not in new.silent:
            core.health.set_carrier(node, port, (node, port) not in new.dark)


def _with_enough_antennas(network: Network, end_s: float) -> Network:
    """The core plans by port, so "unlimited" becomes one for each satellite in sight and a spare."""
    scenario, sky = network.scenario, network.sky
    if scenario.ground.antennas != "unlimited":
        return network
    seen = (sky.ground_margin(sky.orbits(np.array([t_s]))) > 0 for t_s in np.linspace(0, end_s, 32))
    antennas = max(2, 1 + max(int(each.sum(axis=-1).max()) for each in seen))
    ground = scenario.ground.model_copy(update={"antennas": antennas})
    return Network(scenario.model_copy(update={"ground": ground}))
