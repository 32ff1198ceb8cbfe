"""What a master's failure costs: the default scenario with a standby, each failing in turn.

Each failure comes just before a handover. The failed master then returns, and stands by.
"""

import math
import time
from typing import NamedTuple, get_args

import numpy as np

import skyslice
from benchmarks.live.audit import Audit
from benchmarks.live.runs import default_shell, query, ready_run, sleep_until
from benchmarks.live.switches import count_rewritten, read_switches, still_needed
from benchmarks.options import Figures, Options
from controller.openflow.shapes import Table
from emulation.live.engine import LiveEngine
from skyslice.control.sites import controller_nodes
from skyslice.errors import RunError
from skyslice.network import Network
from skyslice.scenario import load_scenario
from skyslice.scenario.faults import ControllerEffect

#: The failure comes this long before its handover, and lasts this long.
LEAD_S, DOWN_S = 0.3, 6.0
#: Time to read every switch, and for a controller that has returned to do its worst.
READING_S, RETURN_S = 2.5, 2.0
_PATIENCE_S = 60


class Trial(NamedTuple):
    takeover_s: float
    lost_packets: int
    rules_rewritten: int
    windows_unjudged: int
    #: What the zeros are out of.
    probes: int
    rules_still_right: int


def run(options: Options) -> Figures:
    rng, default = np.random.default_rng(options.seed), load_scenario()
    _, *others = Network(default).stations
    standby = {"standbys": [others[rng.integers(len(others))].name]}
    scenario = default.model_dump(exclude_unset=True) | default_shell(rng, control=standby)
    effects = get_args(ControllerEffect)
    trials: dict[str, list[Trial]] = {effect: [] for effect in effects}
    with ready_run(scenario, options.out) as live:
        audit = Audit(live.now, live.emulation.relays)
        for effect in effects * (1 if options.quick else 4):
            trials[effect].append(_trial(live, audit, effect))
    summary = skyslice.open_run(live.folder).summary
    every = [trial for each in trials.values() for trial in each]
    worst = "takeover_s", "lost_packets", "rules_rewritten", "windows_unjudged"
    return {
        **{key: max(getattr(each, key) for each in every) for key in worst},
        "two_masters_s": audit.two_masters_s(),
        **{f"{how}_takeover_s": max(each.takeover_s for each in trials[how]) for how in effects},
        "failures": len(every),
        "needless_takeovers": summary["controller_takeovers"] - len(every),
        "probes": sum(each.probes for each in every),
        "rules_still_right": min(each.rules_still_right for each in every),
        "refused_changes": audit.refused_changes,
        "openflow_errors": summary["openflow_errors"],
        "fast_path_fallbacks": summary.get("fast_path_fallbacks", 0),
    }


def master_of(live: LiveEngine) -> str:
    """The station of the last controller to have taken over."""
    text = "SELECT detail FROM events WHERE kind = 'controller' AND subject = 'master' ORDER BY t_s"
    return query(live.folder, text)[-1][0]


def _trial(live: LiveEngine, audit: Audit, effect: str) -> Trial:
    network, soonest_s = live.network, live.now() + READING_S + LEAD_S
    due_s = network.plan.handovers(soonest_s, soonest_s + 600)[0].t_s - LEAD_S
    sleep_until(live, due_s - READING_S)
    before, since_s = read_switches(live), live.now()
    sleep_until(live, due_s)
    master = master_of(live)
    failed_s = live.fault("controller", master, effect=effect)
    sleep_until(live, failed_s + DOWN_S)
    live.fault("controller", master, heal=True)
    _wait_for_return(live, controller_nodes(network).index(network.node(master, "master")))
    after = read_switches(live)
    end_s = live.now()
    # Routers draw their slices' paths anew each second, whoever is master.
    needed = [
        each
        for each in still_needed(before, end_s)
        if not (each.table == Table.SPLIT and "mpls_label" in each.content)
    ]
    accepted_s = [
        min((each.t_s for each in audit.masters[node] if each.t_s > failed_s), default=math.inf)
        for node in network.station_nodes.tolist()
    ]
    sleep_until(live, end_s + RETURN_S)  # For the record to have it all.
    ((probes, lost),) = query(
        live.folder,
        "SELECT count(*), count(lost) FROM probes WHERE kind = 'path' AND t_s BETWEEN ? AND ?",
        since_s,
        end_s,
    )
    return Trial(
        takeover_s=max(accepted_s) - failed_s,
        lost_packets=lost,
        rules_rewritten=count_rewritten(needed, after, failed_s),
        windows_unjudged=_unjudged(live, since_s, end_s),
        probes=probes,
        rules_still_right=len(needed),
    )


def _wait_for_return(live: LiveEngine, rank: int) -> None:
    time.sleep(RETURN_S)
    deadline_s = live.now() + _PATIENCE_S
    while len(live.emulation.relays[rank].taken) < live.network.nodes:
        if live.now() > deadline_s:
            raise RunError("the failed controller never came back")
        time.sleep(0.1)
    time.sleep(RETURN_S)


def _unjudged(live: LiveEngine, start_s: float, end_s: float) -> int:
    """The default scenario's windows last a second."""
    windows = range(math.floor(start_s), math.floor(end_s))
    text = "SELECT t_s FROM windows WHERE NOT shadow GROUP BY t_s HAVING count(*) = ?"
    judged = {t_s for (t_s,) in query(live.folder, text, math.prod(live.network.pool_shape))}
    return sum(each not in judged for each in windows)
