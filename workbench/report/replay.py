"""`report.html`: the dashboard's view of a whole run, in one file."""

import json
import math
import sqlite3
from pathlib import Path
from typing import Any

from skyslice.errors import InputError
from skyslice.files.writing import replacing
from skyslice.network import Network
from skyslice.record.store import open_record
from skyslice.record.summary import duration_s
from skyslice.scenario import parse_scenario
from workbench.dashboard.page import render
from workbench.dashboard.standing import standing
from workbench.dashboard.timeline import Timeline, finest_step_s
from workbench.run import Run

MOST_FRAMES = 600
#: Frames are made longer until together they fit in this.
FRAME_BYTES = 6_000_000
_BYTES_PER_SATELLITE = 8
#: The pairs' series are made coarser until together they have no more rows than this.
PROBE_ROWS = 60_000


def write_replay(run: Run, path: Path) -> Path:
    known, network, notes = run.facts, None, run.caveats
    try:
        network = Network(parse_scenario(known["scenario"]))
    except InputError as error:
        notes.insert(0, f"There is no map, as the constellation cannot be rebuilt here: {error}")
    with open_record(run.folder) as record:
        data = _replay(record, known, network)
    data |= {"standing": standing(run, network, is_going=False), "notes": notes}
    page = render(
        "run.html",
        data | {"engine": known["engine"]},
        title=run.name,
        summary={key: each for key, each in run.summary.items() if not key.startswith("sla.")},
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
            return {
                "scene": timeline.scene(),
                "frames": frames,
                "probes": _probes(record, timeline, len(frames)),
                "events": timeline.happenings.events(record, (0, 0))["events"],
                "event_count": timeline.happenings.count(record),
            }
        most = max(1, int(0.9 * len(frames) * FRAME_BYTES / size))


def _probes(record: sqlite3.Connection, timeline: Timeline, frames: int) -> dict[str, Any]:
    query = "SELECT count(*), total(probes) FROM (SELECT count(*) AS probes FROM probes GROUP BY "
    series, probes = record.execute(f"{query} slice, source, destination)").fetchone()
    times = 1 if probes <= PROBE_ROWS else min(frames, math.ceil(series * frames / PROBE_ROWS))
    numbers = range(1, math.ceil(frames / times) + 1)
    return timeline.pairs.series(record, numbers, times * timeline.step_s)
