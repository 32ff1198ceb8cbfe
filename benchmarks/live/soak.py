"""The default scenario and a standby, in 30 minutes of faults: what grows, and what stays cut."""

import os
from itertools import groupby
from pathlib import Path
from typing import get_args

import numpy as np
from rich.progress import track

import skyslice
from benchmarks.live.runs import default_shell, query, ready_run
from benchmarks.live.switches import read_switches, usage
from benchmarks.options import Figures, Options
from skyslice.files.writing import write_csv
from skyslice.links.faults import Faults
from skyslice.network import Network
from skyslice.paths import shortest_trees
from skyslice.record.rows import LossCause
from skyslice.scenario import load_scenario
from skyslice.scenario.faults import Fault, FaultKind

SAMPLES = 30
#: With all of its traffic, two controllers and one that restarts are too much for two slow cores.
TRAFFIC_SHARE = 0.1


def run(options: Options) -> Figures:
    seconds, samples = (35, 6) if options.quick else (1800, SAMPLES)
    scenario = load_scenario().model_dump(exclude_unset=True) | default_shell(
        np.random.default_rng(options.seed),
        control={"standbys": ["Tokyo"]},
        random_faults={"per_minute": 6, "kinds": get_args(FaultKind)},
    )
    for each in scenario["slices"]:
        for traffic in each["traffic"]:
            traffic["arrivals_per_s"] *= TRAFFIC_SHARE
    measured = []
    with ready_run(scenario, options.out) as live:
        assert live.controllers
        for t_s in track(np.linspace(0, seconds, samples + 1)[1:], "Soaking", transient=True):
            while live.now() < t_s and live.advance():
                pass
            # One that a fault has killed uses nothing, and one that has just returned little.
            controller = max(usage(each.process.pid) for each in live.controllers.processes)
            measured.append((*controller, *usage(os.getpid()), len(read_switches(live))))
    folder, summary = live.folder, skyslice.open_run(live.folder).summary
    # The first samples are left out: buffers and the minute of routes ahead are still filling.
    _, early, *_, late = (np.median(part, axis=0) for part in np.array_split(measured, 6))
    names = "controller_memory", "controller_descriptors", "memory", "descriptors", "rules"
    outages = sorted(find_outages(live.network, folder), reverse=True)
    with (options.out / "outages.csv").open("w", encoding="utf-8") as stream:
        write_csv(stream, ["seconds", "from_s", "source", "destination", "slice"], outages)
    outages_s = [seconds for seconds, *_ in outages]
    kept = ["handovers", "faults", "path_probes", "openflow_errors", "overloaded_share"]
    kept += ["delivered_mbps", "cpu_busy", "controller_takeovers", "windows", "windows_unjudged"]
    kept += [f"{cause}_lost_packets" for cause in LossCause]
    return {
        **{key: summary[key] for key in kept},
        **{f"{name}_growth": ratio for name, ratio in zip(names, late / early, strict=True)},
        "controller_faults": _count(folder, "kind = 'fault' AND detail = 'controller'"),
        "controller_crashes": _count(folder, "kind = 'controller' AND subject = 'restarted'"),
        "outages": len(outages_s),
        "outages_over_a_second": sum(each > 1 for each in outages_s),
        "longest_unreachable_s": max(outages_s, default=0),
    }


def _count(folder: Path, condition: str) -> int:
    return query(folder, f"SELECT count(*) FROM events WHERE {condition}")[0][0]


def find_outages(network: Network, folder: Path) -> list[tuple[float, float, str, str, str]]:
    """For each run of a pair's lost probes in a slice, its longest stretch that is an outage."""
    events = query(folder, "SELECT * FROM events WHERE kind IN ('fault', 'healed') ORDER BY t_s")
    probes = query(
        folder,
        "SELECT source, destination, slice, lost NOTNULL, t_s FROM probes WHERE kind = 'path' "
        "ORDER BY source, destination, slice, t_s",
    )
    runs = [
        (source, destination, name, [probe[-1] for probe in group])
        for (source, destination, name, lost), group in groupby(probes, lambda probe: probe[:4])
        if lost
    ]
    moments = sorted({t_s for *_, times in runs for t_s in times})
    faults, delays_s, in_rain = Faults(network), {}, {}
    for t_s in moments:
        while events and events[0][0] <= t_s:
            at_s, what, nodes, kind = events.pop(0)
            fault = Fault(kind=kind, nodes=nodes.split(" – "))
            (faults.start if what == "fault" else faults.heal)(fault, at_s)
        graph = network.graph_of(faults.working(network.plan.routable(t_s, t_s)), t_s)
        delays_s[t_s] = shortest_trees(graph, network.station_nodes).delay_s
        in_rain[t_s] = faults.nodes("rain")
    interval_s = network.scenario.probes.path_interval_ms / 1000 * len(network.scenario.slices)
    found = []
    for source, destination, name, times in runs:
        pair = network.station_index(source, "probe"), network.node(destination, "probe")
        ends = {network.node(each, "probe") for each in (source, destination)}
        # The default fade of 10 dB can close a station's links altogether.
        stretches = groupby(
            np.isfinite(delays_s[t_s][pair]) and ends.isdisjoint(in_rain[t_s]) for t_s in times
        )
        longest = max((len(list(stretch)) for way, stretch in stretches if way), default=0)
        if longest:
            found.append((interval_s * longest, times[0], source, destination, name))
    return found
