"""`comparison.html`: several runs side by side, in one file."""

import base64
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from skyslice.clock import readable_time
from skyslice.files.writing import replacing
from skyslice.record.sla import judge
from skyslice.record.store import open_record
from workbench.dashboard.page import render
from workbench.run import Run

_SAME_LENGTH = 0.02
#: The figures that say how the network did.
_MAIN = re.compile(
    r"(slice\..*\.)?(sla_met|sla_violation_rate|mean_resource_blocks|delivered_mbps|delivered_share"
    r"|rtt_p\d+_ms|probe_loss)|\w+_lost_packets|tcp_completion_p\d+_s|tcp_retransmitted_share"
    r"|handovers|routing_kbps",
    re.DOTALL,
)


class Change(NamedTuple):
    key: str
    #: Each run's figure, and how far it is from the first's.
    values: list[float | None]
    sizes: list[str]


def write_comparison(runs: Sequence[Run], figures: Mapping[str, bytes], path: Path) -> Path:
    """`figures` are SVG."""
    settings = _side_by_side([dict(_settings(run)) for run in runs])
    page = render(
        "comparison.html",
        title=f"{len(runs)} runs compared",
        names=[run.name for run in runs],
        warnings=list(_warnings(runs)),
        changes=_changes(runs),
        differences={
            key: [value or "–" for value in row]
            for key, row in settings.items()
            if len(set(row)) > 1
        },
        summaries=_side_by_side([run.summary for run in runs]),
        figures={name: base64.b64encode(svg).decode() for name, svg in figures.items()},
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
    return path


def _warnings(runs: Sequence[Run]) -> Iterator[str]:
    lengths_s = [run.summary["duration_s"] for run in runs]
    if max(lengths_s) > (1 + _SAME_LENGTH) * min(lengths_s):
        lengths = ", ".join(map(readable_time, lengths_s))
        yield (
            f"The runs lasted {lengths}. Their counts cannot be compared, and their means cover "
            "different stretches of the orbits."
        )
    yield from (f"{run.name}: {caveat}" for run in runs for caveat in run.caveats)


def _changes(runs: Sequence[Run]) -> list[Change]:
    """The main figures that differ from the first run's: the verdicts, then the largest."""
    changes = []
    for key, values in _side_by_side([run.summary | _slas_met(run) for run in runs]).items():
        if _MAIN.fullmatch(key) and len(set(values)) > 1:
            sizes = [_size(key, values[0], value) for value in values[1:]]
            changes.append(Change(key, values, ["", *sizes]))

    def rank(change: Change) -> tuple[bool, float]:
        known = [abs(each or 0) for each in change.values]
        return "sla_met" not in change.key, min(known) / (max(known) or 1)

    return sorted(changes, key=rank)


def _slas_met(run: Run) -> dict[str, float]:
    with open_record(run.folder) as record:
        verdicts = judge(record)
    unmet = {each.slice for each in verdicts if each.cause}
    return {f"slice.{each.slice}.sla_met": each.slice not in unmet for each in verdicts}


def _size(key: str, first: float | None, value: float | None) -> str:
    if first is None or value is None or first == value or "sla_met" in key:
        return ""
    share = f", {value / first - 1:+.1%}" if first > 0 else ""
    change = np.format_float_positional(value - first, 3, fractional=False, trim="-", sign=True)
    return f"({change}{share})".replace("-", "−")


def _side_by_side(tables: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    keys = dict.fromkeys(key for table in tables for key in table)
    return {key: [table.get(key) for table in tables] for key in keys}


def _settings(run: Run) -> Iterator[tuple[str, str]]:
    scenario = {key: each for key, each in run.facts["scenario"].items() if key != "python_path"}
    head = {"engine": run.facts["engine"], "duration_s": round(run.summary["duration_s"])}
    whole = {**head, **scenario, "versions": run.facts["versions"]}
    return (pair for key, value in whole.items() for pair in _flattened(key, value))


def _flattened(key: str, value: Any) -> Iterator[tuple[str, str]]:
    """With dotted keys, as `--set` takes them."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for inner, each in value.items():
            yield from _flattened(f"{key}.{inner}", each)
    elif value is not None:
        yield key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
