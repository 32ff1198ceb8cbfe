"""What faults cost, by a probe every 2 ms between two stations on the default shell.

A gap is the longest time between the sending of two probes that came back, less the 2 ms. It
includes the frames that were on the link when it broke. Each figure that should be 0 has a control
beside it, measured in the same way, which should not be.
"""

import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.live.runs import (
    default_shell,
    draw_until,
    query,
    random_sites,
    ready_run,
    sleep_until,
)
from benchmarks.live.switches import count_rewritten, ofctl, read_switches, still_needed
from benchmarks.options import Figures, Options
from emulation.live.engine import LiveEngine
from skyslice.errors import RunError
from skyslice.network import Network
from skyslice.paths import shortest_trees
from skyslice.protocol.run_socket import SetFault

PROBES = {"path_interval_ms": 2, "slice_interval_ms": 0}
REACTIVE_APP = Path(__file__).parent / "port_status_app.py"
BROKEN_S = 1.0
#: A restarted controller has deleted what it does not want by this long after its first window.
SWEPT_S = 5.0
#: The probes around a handover that are searched for its gap.
BEFORE_HANDOVER_S, AFTER_HANDOVER_S = 1.5, 2.5


def run(options: Options) -> Figures:
    rng = np.random.default_rng(options.seed)
    down_s, handovers, trials = (5, 1, (2, 1, 1)) if options.quick else (30, 3, (12, 6, 3))

    def moving() -> dict[str, Any]:
        # With a single link at each end, every handover is on the probes' path.
        ground = {"stations": random_sites(rng, "ab"), "antennas": 2}
        handover = {"choice": "nearest", "interval_s": 5}
        return default_shell(rng, ground=ground, handover=handover, probes=PROBES, time_scale=20)

    def hands_over(network: Network) -> bool:
        planned = network.plan.handovers(0, down_s + 20)
        during = network.plan.handovers(3, down_s + 1)
        return len(during) >= handovers and all(each.overlapped for each in planned)

    def steady() -> dict[str, Any]:
        ground = {"stations": random_sites(rng, "ab"), "antennas": 3}
        keys = {"handover": {"choice": "longest"}, "record": {"interval_s": 0.2}}
        return default_shell(rng, ground=ground, probes=PROBES, **keys)

    scenario = draw_until(moving, hands_over)
    return (
        _controller_down(scenario, down_s, options.out)
        | _reactive(scenario, down_s, options.out)
        | _failures(draw_until(steady, _has_spare_links), trials, rng, options.out)
    )


def gap_ms(folder: Path, start_s: float, end_s: float) -> float:
    """Probes are counted, so that a pause of their sender is not taken for a gap."""
    probes = query(
        folder,
        "SELECT lost IS NULL FROM probes WHERE t_s BETWEEN ? AND ? ORDER BY t_s",
        start_s,
        end_s,
    )
    if len(probes) * PROBES["path_interval_ms"] < 1e3 * (end_s - start_s) / 2:
        raise RunError(f"only {len(probes)} probes left from {start_s:.1f} to {end_s:.1f} s")
    answered = np.flatnonzero([True, *(each for (each,) in probes), True])
    return float(np.diff(answered).max() - 1) * PROBES["path_interval_ms"]


def _handover_gap_ms(folder: Path, until_s: float) -> float:
    moments = query(
        folder,
        "SELECT t_s FROM handovers WHERE t_s BETWEEN ? AND ?",
        BEFORE_HANDOVER_S,
        until_s - AFTER_HANDOVER_S,
    )
    if not moments:
        raise RunError("no handover was measured")
    gaps_ms = [
        gap_ms(folder, t_s - BEFORE_HANDOVER_S, t_s + AFTER_HANDOVER_S) for (t_s,) in moments
    ]
    return float(np.median(gaps_ms))


def _count(folder: Path, table: str, start_s: float, end_s: float, where: str = "1") -> int:
    text = f"SELECT count(*) FROM {table} WHERE t_s BETWEEN ? AND ? AND {where}"
    return query(folder, text, start_s, end_s)[0][0]


def restart(live: LiveEngine, wipe: bool = False) -> tuple[int, int]:
    """Start a dead controller. Returns how many rules were still right, and how many it rewrote."""
    assert live.controller
    now, folder = live.now, live.folder
    before, since_s = read_switches(live), now()
    for node in range(live.network.nodes) if wipe else ():
        ofctl(live, node, "del-flows")
    live.controller.start()
    while not query(folder, "SELECT 1 FROM windows WHERE t_s > ?", since_s):
        live.controller.check()
        time.sleep(0.1)
    time.sleep(SWEPT_S)
    after = read_switches(live)
    needed = still_needed(before, now())
    return len(needed), count_rewritten(needed, after, since_s)


def _kill_controller(live: LiveEngine) -> float:
    assert live.controller
    live.controller.process.kill()
    live.controller.process.wait()
    return live.now()


def _controller_down(scenario: dict[str, Any], down_s: float, out: Path) -> Figures:
    with ready_run(scenario, out) as live:
        sleep_until(live, 1)
        killed_s = _kill_controller(live)
        sleep_until(live, killed_s + down_s)
        needed, rewritten = restart(live)
        back_s = _kill_controller(live)
        _, rewritten_after_wipe = restart(live, wipe=True)
    folder, measured_s = live.folder, (0, back_s - 1)
    return {
        "controller_down_lost_packets": _count(folder, "probes", *measured_s, "lost NOTNULL"),
        "controller_down_probes": _count(folder, "probes", *measured_s),
        "controller_down_handovers": _count(folder, "handovers", killed_s, killed_s + down_s),
        "restart_rules_still_right": needed,
        "restart_rules_rewritten": rewritten,
        "restart_rules_rewritten_after_wipe": rewritten_after_wipe,
        "handover_gap_planned_ms": _handover_gap_ms(folder, back_s),
    }


def _reactive(scenario: dict[str, Any], seconds: float, out: Path) -> Figures:
    """The same handovers under an app that knows only what port status tells it."""
    without_arp = scenario | {"emulation": {"arp": False}}
    with ready_run(without_arp, out, controller=[str(REACTIVE_APP)]) as live:
        sleep_until(live, live.now() + seconds + 4)
        killed_s = _kill_controller(live)
        coming = live.network.plan.handovers(killed_s, killed_s + 120)
        sleep_until(live, end_s := coming[0].t_s + AFTER_HANDOVER_S)
    folder = live.folder
    lost = _count(folder, "probes", killed_s, end_s, "lost NOTNULL")
    return {
        "handover_gap_reactive_ms": _handover_gap_ms(folder, killed_s),
        "controller_down_lost_packets_reactive": lost,
    }


def _has_spare_links(network: Network) -> bool:
    """Both stations keep two links, and the path between them has transit satellites."""
    a, b = network.station_nodes.tolist()
    held = [each for each in network.plan.routable(0, 120) if each.b >= a]
    return len(held) == 4 and len(shortest_trees(network.graph(0), np.array([b])).path(0, a)) >= 7


def path_in_use(live: LiveEngine) -> list[str]:
    since_s = live.now()
    while not (
        found := query(
            live.folder, "SELECT path FROM probes WHERE t_s > ? AND path NOTNULL", since_s
        )
    ):
        if live.now() > since_s + 10:
            raise RunError("no probe came back after a fault had healed")
        time.sleep(0.05)
    return found[-1][0].split(" > ")


def _failures(
    scenario: dict[str, Any], trials: tuple[int, int, int], rng: np.random.Generator, out: Path
) -> Figures:
    moments: dict[str, list[float]] = {"link": [], "satellite": [], "ground": []}
    flights_ms = []
    with ready_run(scenario, out) as live, live.emulation.connect() as connection:
        network = live.network
        for name, count in zip(moments, trials, strict=True):
            for _ in range(count):
                path = path_in_use(live)
                at = (
                    0
                    if name == "ground"
                    else int(rng.integers(1 + (name == "satellite"), len(path) - 2))
                )
                nodes = path[at : at + 1] if name == "satellite" else path[at : at + 2]
                kind = "satellite" if name == "satellite" else "link"
                t_s = connection.ask(
                    SetFault({"kind": kind, "nodes": nodes, "duration_s": BROKEN_S})
                )
                moments[name].append(t_s)
                if name == "link":
                    ends = tuple(network.node(each, "path") for each in nodes)
                    flights_ms.append(1e3 * network.graph(t_s).path_delay_s(ends))
                sleep_until(live, t_s + BROKEN_S + (2.5 if name == "satellite" else 1))
    link, satellite, ground = (
        [gap_ms(live.folder, t_s - 0.5, t_s + BROKEN_S + 0.8) for t_s in each]
        for each in moments.values()
    )
    return {
        "link_failure_gap_p50_ms": float(np.median(link)),
        "link_failure_gap_max_ms": max(link),
        "link_failure_in_flight_p50_ms": float(np.median(flights_ms)),
        "satellite_failure_gap_p50_ms": float(np.median(satellite)),
        "ground_link_failure_gap_ms": float(np.median(ground)),
    }
