"""The figures of `summary.json`. A figure that nothing measured is left out."""

import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from skyslice.files import replacing
from skyslice.record.rows import MACHINE_DROPS, OVERLOADED_MS
from skyslice.record.sla import judge
from skyslice.record.store import facts, open_record

Figures = Iterator[tuple[str, float | None]]


def summarise(folder: Path) -> dict[str, float]:
    with open_record(folder) as database:
        parts = (_handovers, _delay, _slicing, _delivery, _apps, _events, _machine, _slas, _engine)
        figures = (figure for part in parts for figure in part(database))
        return {key: round(value, 6) for key, value in figures if value is not None}


def write_summary(folder: Path) -> dict[str, float]:
    summary = summarise(folder)
    with replacing(folder / "summary.json") as draft:
        draft.write_text(json.dumps(summary, indent=1) + "\n")
    return summary


def duration_s(database: sqlite3.Connection) -> float:
    """From ready to the end, or to the last row of a run that was killed."""
    known: dict[str, Any] = facts(database)
    if "ready_s" not in known:
        return 0.0
    end_s = known.get("end_s") or _one(database, "max(t_s) FROM deliveries") or known["ready_s"]
    return max(0.0, end_s - known["ready_s"])


def _one(database: sqlite3.Connection, query: str) -> Any:
    return database.execute(f"SELECT {query}").fetchone()[0]


def _quantile(values: list[tuple[float]], share: float) -> float | None:
    return float(np.quantile(values, share)) if values else None


def _handovers(database: sqlite3.Connection) -> Figures:
    yield "duration_s", duration_s(database)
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
        for cause in ("handover", "coverage", "fault", "other"):
            yield f"{cause}_lost_packets", lost.get(cause, 0)


def _delay(database: sqlite3.Connection) -> Figures:
    query = "SELECT abs(rtt_ms - geometric_ms) FROM probes WHERE geometric_ms IS NOT NULL"
    errors = database.execute(query).fetchall()
    yield "rtt_error_p50_ms", _quantile(errors, 0.5)
    yield "rtt_error_p95_ms", _quantile(errors, 0.95)
    query = "SELECT slice, avg(rtt_ms IS NULL) FROM probes WHERE kind = 'slice' GROUP BY slice"
    for name, loss in database.execute(query).fetchall():
        query = "SELECT rtt_ms FROM probes WHERE kind = 'slice' AND slice = ? AND lost IS NULL"
        delays = database.execute(query, [name]).fetchall()
        yield f"slice.{name}.rtt_p50_ms", _quantile(delays, 0.5)
        yield f"slice.{name}.rtt_p95_ms", _quantile(delays, 0.95)
        yield f"slice.{name}.probe_loss", loss


def _slicing(database: sqlite3.Connection) -> Figures:
    """Blocks are means over pools and windows: of a whole pool, or of one slice's part of it."""
    yield "windows", _one(database, "count(DISTINCT t_s) FROM windows")
    slices = _one(database, "count(DISTINCT slice) FROM windows")
    query = (
        "SELECT iif(shadow, 'shadow.' || allocator || '.', '') AS prefix, avg(violated), "
        "avg(blocks) FROM windows GROUP BY prefix"
    )
    for prefix, violations, blocks in database.execute(query):
        yield f"{prefix}sla_violation_rate", violations
        yield f"{prefix}mean_resource_blocks", blocks * slices
    query = "SELECT slice, avg(violated), avg(blocks) FROM windows WHERE NOT shadow GROUP BY slice"
    for name, violations, blocks in database.execute(query):
        yield f"slice.{name}.sla_violation_rate", violations
        yield f"slice.{name}.mean_resource_blocks", blocks


def _delivery(database: sqlite3.Connection) -> Figures:
    if seconds := duration_s(database):
        yield "delivered_mbps", _one(database, "total(bytes) FROM deliveries") * 8e-6 / seconds
        for name, total in database.execute(
            "SELECT slice, total(bytes) FROM deliveries GROUP BY 1"
        ):
            yield f"slice.{name}.delivered_mbps", total * 8e-6 / seconds
    yield "flows", _one(database, "count(*) FROM flows")
    query = "SELECT end_s - start_s FROM flows WHERE completed AND protocol = 'tcp'"
    if times := database.execute(query).fetchall():
        yield "tcp_flows_completed", len(times)
        yield "tcp_completion_p50_s", _quantile(times, 0.5)
        yield "tcp_completion_p95_s", _quantile(times, 0.95)
    yield "tcp_retransmissions", _one(database, "sum(retransmissions) FROM flow_samples")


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
    known: dict[str, Any] = facts(database)
    yield from known.get("figures", {}).items()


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
    yield "unwritten_rows", facts(database).get("unwritten_rows")  # type: ignore[misc]


def _machine(database: sqlite3.Connection) -> Figures:
    for cause, packets in database.execute("SELECT cause, sum(packets) FROM drops GROUP BY cause"):
        yield f"dropped_{cause}_packets", packets
    lateness = database.execute("SELECT lateness_p99_ms FROM emulator WHERE frames").fetchall()
    yield "lateness_p99_ms", _quantile(lateness, 0.5)
    yield "cpu_busy", _one(database, "avg(cpu_busy) FROM emulator")
    overloaded = (
        f"avg(lateness_p99_ms > {OVERLOADED_MS} OR switch_p50_ms > {OVERLOADED_MS} "
        f"OR switch_p99_ms > {5 * OVERLOADED_MS} "
        f"OR t_s IN (SELECT t_s FROM drops WHERE cause IN {MACHINE_DROPS})) FROM emulator"
    )
    if load := facts(database).get("planned_load"):
        assert isinstance(load, dict)
        yield "planned_peak_mbps", load["offered_mbps"]
        yield "planned_load_share", load["share"]
        yield "load_beyond_machine", int(load["share"] > 1)
    yield "overloaded_share", _one(database, overloaded)
