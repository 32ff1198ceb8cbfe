"""The figures of `summary.json`. A figure that nothing measured is left out."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from skyslice.errors import InputError
from skyslice.files.writing import replacing
from skyslice.record.overload import overloaded_share
from skyslice.record.rows import LossCause
from skyslice.record.sla import judge
from skyslice.record.store import facts, is_complete, open_record, seal_record, span_s
from skyslice.record.windows import PoolViolations, count_windows, pool_violations, violation_rate

SUMMARY_FILE = "summary.json"

Figures = Iterator[tuple[str, float | None]]


def summarise(folder: Path) -> dict[str, float]:
    with open_record(folder) as database:
        parts = (
            _run,
            _handovers,
            _delay,
            _slicing,
            _delivery,
            _apps,
            _events,
            _machine,
            _slas,
            _engine,
        )
        figures = (figure for part in parts for figure in part(database))
        return {key: round(value, 6) for key, value in figures if value is not None}


def write_summary(folder: Path, summary: dict[str, float] | None = None) -> dict[str, float]:
    """Write `summary.json`. A `summary` that is already at hand saves working it out again."""
    summary = summary or summarise(folder)
    with replacing(folder / SUMMARY_FILE) as draft:
        draft.write_text(json.dumps(summary, indent=1) + "\n")
    return summary


def finish_record(folder: Path) -> None:
    """Seal an ended run's record, and save its summary unless the disk is full."""
    seal_record(folder)
    summary = summarise(folder)
    with suppress(InputError):
        write_summary(folder, summary)


def read_summary(folder: Path) -> dict[str, float]:
    """From `summary.json`, or from the record if that file could not be written."""
    path = folder / SUMMARY_FILE
    return json.loads(path.read_text()) if path.exists() else summarise(folder)


def duration_s(database: sqlite3.Connection) -> float:
    ready_s, end_s = span_s(database)
    return end_s - ready_s


def _one(database: sqlite3.Connection, query: str) -> Any:
    return database.execute(f"SELECT {query}").fetchone()[0]


def _quantile(values: list[tuple[float]], share: float) -> float | None:
    return float(np.quantile(values, share)) if values else None


def _has_routers(database: sqlite3.Connection) -> bool:
    control = facts(database)["scenario"].get("control", {})
    return control.get("protocol", "openflow") != "openflow"


def _run(database: sqlite3.Connection) -> Figures:
    yield "complete", int(is_complete(database))
    yield "duration_s", duration_s(database)
    # `skyslice run` notes the restarts that it makes. The control channel sees anyone's.
    query = "SELECT subject, count(*) FROM events WHERE kind = 'controller' GROUP BY subject"
    events = dict(database.execute(query).fetchall())
    yield "controller_restarts", max(events.get("restarted", 0), events.get("back", 0))
    if masters := events.get("master"):
        yield "controller_takeovers", masters - 1


def _handovers(database: sqlite3.Connection) -> Figures:
    yield "handovers", _one(database, "count(*) FROM handovers")
    yield (
        "handovers_without_overlap",
        _one(database, "count(*) FROM handovers WHERE NOT overlapped"),
    )
    yield "laser_changes", _one(database, "count(*) FROM events WHERE kind = 'laser'")
    if probes := _one(database, "count(*) FROM probes WHERE kind = 'path'"):
        yield "path_probes", probes
        query = "SELECT lost, count(*) FROM probes WHERE kind = 'path' GROUP BY lost"
        lost = dict(database.execute(query).fetchall())
        for cause in LossCause:
            yield f"{cause}_lost_packets", lost.get(cause, 0)


def _delay(database: sqlite3.Connection) -> Figures:
    # A slice's probes also wait in its radio queues, so they only stand in for want of others.
    kind = (
        "path" if _one(database, "EXISTS (SELECT 1 FROM probes WHERE kind = 'path')") else "slice"
    )
    query = "SELECT rtt_ms - geometric_ms FROM probes WHERE geometric_ms NOTNULL AND kind = ?"
    errors = database.execute(query, [kind]).fetchall()
    yield "rtt_error_p1_ms", _quantile(errors, 0.01)
    yield "rtt_error_p50_ms", _quantile(errors, 0.5)
    yield "rtt_error_p95_ms", _quantile(errors, 0.95)
    yield "rtt_error_p99_ms", _quantile(errors, 0.99)
    query = "SELECT machine_delay_ms FROM probes WHERE machine_delay_ms NOTNULL"
    added = database.execute(query).fetchall()
    yield "machine_delay_p50_ms", _quantile(added, 0.5)
    yield "machine_delay_p99_ms", _quantile(added, 0.99)
    query = "SELECT slice, avg(rtt_ms IS NULL) FROM probes WHERE kind = 'slice' GROUP BY slice"
    for name, loss in database.execute(query).fetchall():
        query = "SELECT rtt_ms FROM probes WHERE kind = 'slice' AND slice = ? AND lost IS NULL"
        delays = database.execute(query, [name]).fetchall()
        yield f"slice.{name}.rtt_p50_ms", _quantile(delays, 0.5)
        yield f"slice.{name}.rtt_p95_ms", _quantile(delays, 0.95)
        yield f"slice.{name}.probe_loss", loss


def _slicing(database: sqlite3.Connection) -> Figures:
    """Blocks are means over pools and windows: of a whole pool, or of one slice's part of it."""
    judged, unjudged = count_windows(database)
    yield "windows", judged
    has_no_slicing = facts(database)["engine"] == "packet" or _has_routers(database)
    yield "windows_unjudged", None if has_no_slicing else unjudged
    pools = pool_violations(database)
    slices = _one(database, "count(DISTINCT slice) FROM windows")
    query = "SELECT iif(shadow, allocator, NULL), avg(blocks) FROM windows GROUP BY 1"
    for shadow, blocks in database.execute(query):
        prefix = f"shadow.{shadow}." if shadow else ""
        yield from _violations(prefix, [each for each in pools if each.shadow == shadow])
        yield f"{prefix}mean_resource_blocks", blocks * slices
    query = "SELECT slice, avg(blocks) FROM windows WHERE NOT shadow GROUP BY slice"
    for name, blocks in database.execute(query):
        own = [each for each in pools if each.slice == name and not each.shadow]
        yield from _violations(f"slice.{name}.", own)
        yield f"slice.{name}.mean_resource_blocks", blocks


def _violations(prefix: str, pools: list[PoolViolations]) -> Figures:
    yield f"{prefix}sla_violation_rate", violation_rate(pools)
    yield f"{prefix}worst_pool_violation_rate", max((each.rate for each in pools), default=None)


def _delivery(database: sqlite3.Connection) -> Figures:
    if seconds := duration_s(database):
        yield "delivered_mbps", _one(database, "total(bytes) FROM deliveries") * 8e-6 / seconds
        for name, total in database.execute(
            "SELECT slice, total(bytes) FROM deliveries GROUP BY 1"
        ):
            yield f"slice.{name}.delivered_mbps", total * 8e-6 / seconds
    # A flow that was still running when a run was killed has samples, but no row of its own.
    every_flow = "(SELECT flow FROM flows UNION SELECT flow FROM flow_samples)"
    yield "flows", _one(database, f"count(*) FROM {every_flow}")
    query = "SELECT end_s - start_s FROM flows WHERE completed AND protocol = 'tcp'"
    if times := database.execute(query).fetchall():
        yield "tcp_flows_completed", len(times)
        yield "tcp_completion_p50_s", _quantile(times, 0.5)
        yield "tcp_completion_p95_s", _quantile(times, 0.95)
    yield (
        "tcp_retransmissions",
        (resent := _one(database, "sum(retransmissions) FROM flow_samples")),
    )
    if resent is not None and (sent := _one(database, "sum(sent_segments) FROM flows")):
        yield "tcp_retransmitted_share", resent / sent


def _apps(database: sqlite3.Connection) -> Figures:
    if apps := _one(database, "count(*) FROM apps"):
        yield "apps", apps
        yield "apps_failed", _one(database, "count(*) FROM apps WHERE status AND NOT stopped")
        yield "apps_not_started", _one(database, "count(*) FROM apps WHERE start_s IS NULL")


def _slas(database: sqlite3.Connection) -> Figures:
    met: dict[str, bool] = {}
    for verdict in (verdicts := judge(database)):
        place = f"sla.{verdict.slice}.{verdict.station}"
        for key in ("sla_met", f"sla.{verdict.slice}.met", f"{place}.met"):
            met[key] = met.get(key, True) and not verdict.cause
        yield f"{place}.{verdict.objective}", verdict.measured
        if verdict.cause:
            yield f"{place}.{verdict.objective}.cause.{verdict.cause}", 1
    yield from ((key, int(each)) for key, each in met.items())
    yield "sla_misses", sum(bool(each.cause) for each in verdicts) if verdicts else None


def _engine(database: sqlite3.Connection) -> Figures:
    """Figures that only the run's engine knows."""
    yield from facts(database).get("figures", {}).items()


def _events(database: sqlite3.Connection) -> Figures:
    counts = dict(database.execute("SELECT kind, count(*) FROM events GROUP BY kind").fetchall())
    yield "openflow_errors", counts.get("openflow_error", 0)
    yield "policy_fallbacks", counts.get("fallback", 0)
    yield "flows_missed", counts.get("flow_missed")
    yield "faults", counts.get("fault", 0)
    walks = "total(detail) FROM events WHERE kind = 'shortest_path_fallbacks'"
    yield "shortest_path_fallbacks", int(_one(database, walks))
    if _one(database, "count(*) FROM functions"):
        yield "chain_migrations", counts.get("migration", 0)
    yield "unwritten_rows", facts(database).get("unwritten_rows")


def _machine(database: sqlite3.Connection) -> Figures:
    for cause, packets in database.execute("SELECT cause, sum(packets) FROM drops GROUP BY cause"):
        yield f"dropped_{cause}_packets", packets
    lateness = database.execute("SELECT lateness_p99_ms FROM emulator WHERE frames").fetchall()
    yield "lateness_p99_ms", _quantile(lateness, 0.5)
    yield "cpu_busy", _one(database, "avg(cpu_busy) FROM emulator")
    if load := facts(database).get("planned_load"):
        yield "planned_peak_mbps", load["offered_mbps"]
        yield "planned_load_share", load["share"]
        yield "load_beyond_machine", int(load["share"] > 1)
    query = "SELECT total(offloaded_hops) / sum(offloaded_hops + switched_hops) FROM emulator"
    yield "live_satellites", facts(database).get("live_satellites")
    if not _has_routers(database):
        yield "fast_path_share", database.execute(query).fetchone()[0]
    if fallbacks := _one(database, "count(*) FROM events WHERE kind = 'fast_path_off'"):
        yield "fast_path_fallbacks", fallbacks
    yield "overloaded_share", overloaded_share(database)
