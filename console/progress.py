"""Shows a live run in the terminal while it goes, and its results when it ends."""

import json
import signal
import sqlite3
import time
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from console.dashboard import serve_dashboard
from console.live import LiveRun
from console.report import write_report
from console.verdicts import print_verdicts
from skyslice.network import Network
from skyslice.record.store import open_record
from skyslice.workload.checks import workload_notes

#: Without a terminal, a line is printed this often.
_LINE_S = 10
_PHASES = {
    "building": "Building the network",
    "waiting": "Waiting for the controller",
    "connecting": "Waiting until every pair answers",
    "ending": "Waiting for the last packets",
}
_RECENT_WINDOW = """
    SELECT slice, sum(offered_bps) / 2e6, sum(blocks * rate_per_block_bps) / 2e6, avg(peak_blocks),
        avg(blocks), sum(violated)
    FROM (SELECT * FROM windows ORDER BY rowid DESC LIMIT ?)
    WHERE NOT shadow AND t_s = (SELECT t_s FROM windows ORDER BY rowid DESC LIMIT 1) GROUP BY slice
"""
_RECENT_DELAY = """
    SELECT slice, avg(rtt_ms)
    FROM (SELECT * FROM probes ORDER BY rowid DESC LIMIT 1000) GROUP BY slice
"""


def plain_console() -> Console:
    """Names are text: nothing in them is markup."""
    return Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def notes(network: Network, duration_s: float | None = None) -> list[str]:
    """What a user should know about how the scenario was read."""
    constellation, scale = network.sky.constellation, network.scenario.time_scale
    found = [*constellation.notes, *(each.note for each in network.stations if each.note)]
    if constellation.left_out:
        found.append(f"{len(constellation.left_out)} satellites are left out; check lists them.")
    if scale != 1:
        found.append(f"Orbits run {scale:g} times faster than real time; delays and rates do not.")
    return found + workload_notes(network, duration_s)


def print_notes(network: Network, duration_s: float | None) -> None:
    for note in notes(network, duration_s):
        plain_console().print(note)


def follow(run: LiveRun, prompt: bool = False) -> None:
    """Until the run ends, or a signal asks that it should. At Mininet's prompt, show nothing."""
    console, emulation = plain_console(), run.emulation
    network, phase, line_s = emulation.network, "", 0.0
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: signals.append(received))
    counts = f"{network.satellites} satellites, {len(network.stations)} stations"
    console.print(
        f"{counts}, {len(network.scenario.slices)} slices. Results go to {emulation.folder}"
    )
    with ExitStack() as stack:
        console.print(f"Dashboard: {stack.enter_context(serve_dashboard(emulation))}")
        redraws = console.is_terminal and not prompt
        live = (
            stack.enter_context(Live(console=console, auto_refresh=False, transient=True))
            if redraws
            else None
        )
        while run.running():
            status = emulation.status
            if any(number != signal.SIGINT or not prompt or phase != "ready" for number in signals):
                break
            if status.phase != phase:
                phase = status.phase
                if not (prompt and status.ready_s is not None):
                    console.print(
                        _PHASES.get(phase, "Ready. Ctrl-C ends the run and keeps its results.")
                    )
            if phase == "ready" and not prompt and (live or emulation.now() >= line_s + _LINE_S):
                line_s = emulation.now()
                view = _view(network, emulation.folder, line_s)
                live.update(view, refresh=True) if live else console.print(view)
            time.sleep(0.5 if phase == "ready" else 0.1)


def _view(network: Network, folder: Path, now: float) -> RenderableType:
    scenario = network.scenario
    clock = network.sky.constellation.start + timedelta(seconds=now * scenario.time_scale)
    rows = 2 * len(network.stations) * len(scenario.slices) * (1 + len(scenario.slicing.shadow))
    with open_record(folder) as database:
        windows = {row[0]: row[1:] for row in database.execute(_RECENT_WINDOW, [rows])}
        delays = dict(database.execute(_RECENT_DELAY).fetchall())
        handovers = _handovers(database)
    table = Table("slice", box=None)
    for title in (
        "demand Mbit/s",
        "allocated Mbit/s",
        "peak blocks",
        "blocks",
        "violated",
        "RTT ms",
    ):
        table.add_column(title, justify="right")
    for each in scenario.slices:
        figures = *windows.get(each.name, [None] * 5), delays.get(each.name)
        table.add_row(Text(each.name), *("–" if x is None else f"{x:.3g}" for x in figures))
    return Group(Text(f"{now:.0f} s   {clock:%Y-%m-%d %H:%M:%S} UTC   {handovers}"), table)


def _handovers(database: sqlite3.Connection) -> str:
    query = "SELECT rowid, station, old, new FROM handovers ORDER BY rowid DESC LIMIT 1"
    last = database.execute(query).fetchone()
    return "handovers: {} (last: {}, {} to {})".format(*last) if last else "handovers: 0"


def print_summary(folder: Path) -> None:
    console, path = plain_console(), folder / "summary.json"
    if not path.exists():
        return
    summary = json.loads(path.read_text())
    table = Table("figure", "value", box=None)
    slices: dict[str, dict[str, float]] = {}
    for key, value in summary.items():
        if key.startswith("slice."):
            name, _, figure = key.removeprefix("slice.").rpartition(".")
            slices.setdefault(figure, {})[name] = value
        elif not key.startswith("sla."):
            table.add_row(Text(key), f"{value:.6g}")
    console.print(table)
    if names := list(dict.fromkeys(name for row in slices.values() for name in row)):
        table = Table(box=None)
        for title in ("slice", *names):
            table.add_column(Text(title))
        for figure, row in slices.items():
            table.add_row(figure, *(f"{row[name]:.4g}" if name in row else "–" for name in names))
        console.print("", table)
    print_verdicts(console, folder)
    if failed := summary.get("apps_failed"):
        console.print(f"{failed} of the apps failed; what they printed is in {folder / 'apps'}")
    if summary.get("load_beyond_machine"):
        console.print(
            f"The load was about {summary['planned_load_share']:.2g} times what this machine "
            "carries with true delays."
        )
    if share := summary.get("overloaded_share"):
        console.print(
            f"The machine fell behind in {share:.0%} of the run; "
            "delays and losses then may be its own."
        )
    write_report(folder)
    console.print(f"Results are in {folder}; open report.html")
