"""The trial, inside its private namespaces. It prints the figures as JSON."""

import json
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
from rich.console import Console
from rich.progress import track

from benchmarks.full_shell import witness
from benchmarks.full_shell.checks import Checks, joined_pairs
from benchmarks.full_shell.switches import DummySwitches
from benchmarks.options import Figures
from emulation.live.controller_process import ControllerProcess
from emulation.live.namespaces import ip
from skyslice.arrays import Bools
from skyslice.clock import RunIdentity
from skyslice.network import Network
from skyslice.record.folder import SCENARIO_FILE
from skyslice.scenario import load_scenario

#: Every station's rules are read for each span of seconds, starting at least this long before it.
SPAN_S, EARLY_S = 20, 6
WALKS_A_SECOND = 2


def trial(folder: Path, lead_s: int, duration_s: int, seed: int) -> Figures:
    ip(["link set lo up"])
    (folder / "out").mkdir()  # Where the controller keeps its checkpoints.
    with ControllerProcess(folder, ["controller.app", witness.__file__]) as controller:
        network = Network(load_scenario(folder / SCENARIO_FILE))
        joined = np.array([joined_pairs(network, second) for second in range(duration_s)])
        switches = DummySwitches(network, folder, duration_s + 100)
        while not psutil.Process(controller.process.pid).net_connections():
            controller.check()
            time.sleep(0.1)
        identity = RunIdentity.starting_in(lead_s, network.fingerprint, str(folder / "run.sock"))
        switches.connect(str(identity), str(controller.address))
        # Reading a hundred stations takes five seconds or more, and must end before the span.
        early_s = max(EARLY_S, lead_s // 4)
        checks = Checks(network, switches, identity.now)
        return _Watch(controller, switches, checks, identity, seed).run(joined, early_s)


class _Watch:
    def __init__(
        self,
        controller: ControllerProcess,
        switches: DummySwitches,
        checks: Checks,
        identity: RunIdentity,
        seed: int,
    ) -> None:
        self._controller = controller
        self._switches = switches
        self._checks = checks
        self._now = identity.now
        self._rng = np.random.default_rng(seed)
        self._counts: Counter[str] = Counter()
        self._longest_read_s = 0.0

    def run(self, joined: Bools, early_s: int) -> Figures:
        """`joined` says which pairs need a route, shape (seconds, stations, stations)."""
        duration_s = len(joined)
        before: Figures = {}
        seconds = range(-early_s, duration_s)
        for second in track(seconds, "Driving", console=Console(stderr=True), transient=True):
            self._wait_until(second)
            before = self._readings() if second == 0 else before
            if (start := second + early_s) % SPAN_S == 0 and start < duration_s:
                self._check_rules(joined, range(start, min(start + SPAN_S, duration_s)))
                self._longest_read_s = max(self._longest_read_s, self._now() - second)
            # A second that the checks themselves have used up has no walks.
            for _ in range(WALKS_A_SECOND):
                if 0 <= second <= self._now() < second + 1:
                    self._walk(joined[second])
        self._wait_until(duration_s)
        after, counts = self._readings(), self._counts
        change = {key: after[key] - before[key] for key in after}
        late, failed = counts["late"], counts["walks"] - counts["reached"]
        return {
            "missed_deadlines": late + failed + change["barrier_timeouts"],
            "controller_cores": change["controller_s"] / change["wall_s"],
            "trace_walks": counts["walks"],
            "trace_walks_reached": counts["reached"],
            "pair_seconds": counts["needed"],
            "late_pair_seconds": late,
            "longest_read_s": self._longest_read_s,
            "barrier_timeouts": change["barrier_timeouts"],
            "openflow_errors": after["openflow_errors"],
            "switches": after["switches"],
            "messages_per_s": change["messages"] / change["wall_s"],
            "controller_mb": after["controller_mb"],
            "switch_cores": change["switches_s"] / change["wall_s"],
            "duration_s": change["wall_s"],
        }

    def _wait_until(self, t_s: float) -> None:
        self._controller.check()
        time.sleep(max(0.0, t_s - self._now()))

    def _check_rules(self, joined: Bools, seconds: range) -> None:
        for station in range(joined.shape[1]):
            needed = joined[seconds, station]
            self._counts["needed"] += int(needed.sum())
            self._counts["late"] += int((needed & ~self._checks.routed(station, seconds)).sum())

    def _walk(self, joined: Bools) -> None:
        self._counts["walks"] += 1
        self._counts["reached"] += self._checks.walk(
            *self._rng.choice(np.argwhere(joined)).tolist()
        )

    def _readings(self) -> Figures:
        main = psutil.Process(self._controller.process.pid)
        processes = [main, *main.children(recursive=True)]
        line = self._controller.log.read_text().rpartition(witness.MARK)[2].partition("\n")[0]
        return json.loads(line) | {
            "wall_s": self._now(),
            "controller_s": _cpu_s(processes),
            "controller_mb": sum(each.memory_info().rss for each in processes) / 1e6,
            "switches_s": _cpu_s([psutil.Process(pid) for pid in self._switches.pids]),
        }


def _cpu_s(processes: list[psutil.Process]) -> float:
    """User and system time, with that of children that have ended."""
    return sum(sum(each.cpu_times()[:4]) for each in processes)


if __name__ == "__main__":
    print(json.dumps(trial(Path(sys.argv[1]), *map(int, sys.argv[2:]))))
