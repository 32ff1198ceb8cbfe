"""`report.html`: the dashboard's view of a whole run, in one file."""

import json
import math
import sqlite3
from pathlib import Path
from typing import Any

from skyslice.errors import InputError
from skyslice.files.writing import replacing
from skyslice.network import Network
from skyslice.record.causes import CAUSES
from skyslice.record.sla import judge
from skyslice.record.store import open_record
from skyslice.record.summary import duration_s
from skyslice.scenario import parse_scenario
from workbench.dashboard.page import render
from workbench.dashboard.timeline import Timeline, finest_step_s
from workbench.report.policy_outcomes import policy_outcomes
from workbench.run import Run

MOST_FRAMES = 600
#: Frames are made longer until together they fit in this.
FRAME_BYTES = 6_000_000
_BYTES_PER_SATELLITE = 8


def write_replay(run: Run, path: Path) -> Path:
    known, summary, notes = run.facts, run.summary, []
    with open_record(run.folder) as record:
        verdicts = judge(record)
        try:
            network = Network(parse_scenario(known["scenario"]))
        except InputError as error:
            network = None
            notes.append(f"There is no map, as the constellation cannot be rebuilt here: {error}")
        data = _replay(record, known, network)
    notes += run.caveats
    page = render(
        "run.html",
        data,
        "replay.js",
        title=run.name,
        engine=known["engine"],
        notes=notes,
        summary={key: each for key, each in summary.items() if not key.startswith("sla.")},
        policy_outcomes=policy_outcomes(run),
        verdicts=verdicts,
        causes=CAUSES,
        seed=known["scenario"]["seed"],
        versions=known["versions"],
        scenario=json.dumps(known["scenario"], indent=2, ensure_ascii=False),
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
    return path


def _replay(
    record: sqlite3.Connection, known: dict[str, Any], network: Network | None
) -> dict[str, Any]:
    scenario, end_s = known["scenario"], known.get("ready_s", 0) + duration_s(record)
    if network:
        stations = [each.name for each in network.stations]
        most = min(MOST_FRAMES, FRAME_BYTES // (_BYTES_PER_SATELLITE * network.satellites))
    else:
        query = "SELECT source FROM probes UNION SELECT destination FROM probes"
        stations, most = [name for (name,) in record.execute(query)], MOST_FRAMES
    finest_s = finest_step_s(scenario)
    while True:
        step_s = finest_s * max(1, math.ceil(math.floor(end_s / finest_s) / most))
        timeline = Timeline(scenario, network, stations, step_s)
        numbers = range(1, max(1, math.floor(end_s / step_s + 1e-9)) + 1)
        frames = timeline.frames(record, numbers, final=True)
        size = len(json.dumps(frames, separators=(",", ":")))
        if size <= FRAME_BYTES or most == 1:
            events = timeline.events(record, (0, 0))["events"]
            return {"scene": timeline.scene(), "frames": frames, "events": events}
        most = max(1, int(0.9 * len(frames) * FRAME_BYTES / size))
