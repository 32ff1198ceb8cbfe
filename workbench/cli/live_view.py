"""Shows a live run in the terminal while it goes."""

import signal
import sqlite3
import time
from contextlib import AbstractContextManager, ExitStack
from datetime import timedelta
from pathlib import Path

from rich.console import Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from emulation.live.engine import LiveEngine
from skyslice.errors import RunError
from skyslice.network import Network
from skyslice.protocol.run_socket import Phase
from skyslice.record.store import open_record
from skyslice.record.summary import read_summary
from workbench.cli.results import present_results
from workbench.cli.terminal import plain_console
from workbench.dashboard.server import serve_dashboard
from workbench.run import Run

#: Without a terminal, a line is printed this often.
_LINE_S = 10
_PHASES = {
    Phase.BUILDING: "Building the network (the first run also compiles)",
    Phase.WAITING: "Waiting for the controller",
    Phase.CONNECTING: "Waiting until every pair answers",
    Phase.ENDING: "Waiting for the last packets",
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


def show_live_run(
    starting: AbstractContextManager[LiveEngine], prompt: bool = False, greeting: str = ""
) -> Run | None:
    """Follow a live run and present its results, even if it fails. None if it never began."""
    live = None
    with ExitStack() as after_the_report:
        try:
            with starting as live:
                address = after_the_report.enter_context(serve_dashboard(live.emulation))
                _follow(live, prompt, greeting, address)
        except RunError:
            if live and live.has_begun:
                present_results(_results(live))
            raise
        present_results(run := _results(live) if live.has_begun else None)
    return run


def _results(live: LiveEngine) -> Run:
    return Run(live.folder, summary=read_summary(live.folder))


def _follow(run: LiveEngine, prompt: bool, greeting: str, dashboard: str) -> None:
    """Until the run ends, or a signal asks that it should. At Mininet's prompt, show nothing."""
    console, emulation = plain_console(), run.emulation
    network, line_s = emulation.network, 0.0
    phase: Phase | None = None
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: signals.append(received))
    phases = _PHASES
    if network.scenario.control.has_routers:
        phases = phases | {Phase.WAITING: "Waiting for the routers to converge"}
    elif greeting:
        console.print(greeting)
    counts = f"{network.satellites} satellites, {len(network.cells)} stations"
    if network.pop_of:
        counts += f", {network.roles.gateways} gateways, {network.roles.pops} PoPs"
    console.print(
        f"{counts}, {len(network.scenario.slices)} slices. Results go to {emulation.folder}"
    )
    with ExitStack() as stack:
        console.print(f"Dashboard: {dashboard}")
        redraws = console.is_terminal and not prompt
        live = (
            stack.enter_context(Live(console=console, auto_refresh=False, transient=True))
            if redraws
            else None
        )
        while run.advance():
            status = emulation.status
            if any(
                number != signal.SIGINT or not prompt or phase != Phase.READY for number in signals
            ):
                break
            if status.phase != phase:
                phase = status.phase
                if not (prompt and status.ready_s is not None):
                    console.print(
                        phases.get(phase, "Ready. Ctrl-C ends the run and keeps its results.")
                    )
            if (
                phase == Phase.READY
                and not prompt
                and (live or emulation.now() >= line_s + _LINE_S)
            ):
                line_s = emulation.now()
                view = _view(network, emulation.folder, line_s)
                live.update(view, refresh=True) if live else console.print(view)
            time.sleep(0.45 if phase == Phase.READY else 0.05)


def _view(network: Network, folder: Path, now: float) -> RenderableType:
    scenario = network.scenario
    clock = network.sky.constellation.start + timedelta(seconds=now * scenario.time_scale)
    rows = 2 * len(network.cells) * len(scenario.slices) * (1 + len(scenario.slicing.shadow))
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
