"""How a run stands as a whole: its verdict, what each slice got, and whether each policy helped."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from skyslice.network import Network
from skyslice.record.causes import CAUSES
from skyslice.record.maxima import GRANTED_BPS, define_max_bps
from skyslice.record.sla import Verdict, judge
from skyslice.record.store import open_record, span_s
from workbench.report.outcomes import policy_outcomes
from workbench.run import Run

#: Of a group of `windows`, as means over its moments. The wait is a mean over what left.
RADIO_COLUMNS = (
    ", ".join(
        f"round(total({bps}) / count(DISTINCT t_s) / 1e6, 4)"
        for bps in ("offered_bps", GRANTED_BPS, "dropped_bps")
    )
    + ", round(total(queued_ms * offered_bps) / total(offered_bps * (queued_ms NOTNULL)), 1)"
)
RADIO_KEYS = "offered_mbps", "granted_mbps", "dropped_mbps", "queued_ms"


def standing(run: Run, network: Network | None, is_going: bool) -> dict[str, Any]:
    """While a run is going, what it has met so far counts as met."""
    scenario = run.facts["scenario"]
    with open_record(run.folder) as record:
        verdicts = judge(record)
        if is_going:
            verdicts = [replace(x, cause=None) if x.cause == "incomplete" else x for x in verdicts]
        define_max_bps(record, scenario)
        radios, by_station = _radios(record, "direction"), _radios(record, "station, direction")
        until_s = span_s(record)[1]
    slices = []
    for each in scenario["slices"]:
        own = [verdict for verdict in verdicts if verdict.slice == each["name"]]
        slices.append(
            {
                "state": _state(own),
                "percentile": (each.get("sla") or {}).get("percentile"),
                "verdicts": list(map(_shown, own)),
                "radio": radios.get(each["name"], []),
                "by_station": by_station.get(each["name"], []),
            }
        )
    policies = [each._asdict() for each in policy_outcomes(run, network)]
    return {"state": _state(verdicts), "until_s": until_s, "slices": slices, "policies": policies}


def _state(verdicts: Sequence[Verdict]) -> str:
    if any(each.is_missed for each in verdicts):
        return "missed"
    if any(each.cause for each in verdicts):
        return "not shown"
    return "met" if verdicts else "no SLA"


def _shown(verdict: Verdict) -> dict[str, Any]:
    detail = verdict.detail or CAUSES.get(verdict.cause or "")
    shown = asdict(verdict) | {"state": _state([verdict]), "detail": detail}
    return {key: each for key, each in shown.items() if each is not None and key != "slice"} | {
        "is_floor": verdict.is_floor
    }


def _radios(record: sqlite3.Connection, groups: str) -> Mapping[str, list[dict[str, Any]]]:
    """By slice."""
    keys = *groups.split(", "), *RADIO_KEYS
    found: dict[str, list[dict[str, Any]]] = {}
    rows: Iterator[Any] = record.execute(
        f"SELECT slice, {groups}, {RADIO_COLUMNS} FROM windows WHERE NOT shadow "
        f"GROUP BY slice, {groups}"
    )
    for name, *figures in rows:
        found.setdefault(name, []).append(dict(zip(keys, figures, strict=True)))
    return found
