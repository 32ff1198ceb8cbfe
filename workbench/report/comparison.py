"""`comparison.html`: several runs side by side, in one file."""

import base64
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from skyslice.files.writing import replacing
from workbench.dashboard.page import render
from workbench.run import Run


def write_comparison(runs: Sequence[Run], figures: Mapping[str, bytes], path: Path) -> Path:
    """`figures` are SVG."""
    settings = _side_by_side([dict(_settings(run)) for run in runs])
    page = render(
        "comparison.html",
        title=f"{len(runs)} runs compared",
        names=[run.name for run in runs],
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


def _side_by_side(tables: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    keys = dict.fromkeys(key for table in tables for key in table)
    return {key: [table.get(key) for table in tables] for key in keys}


def _settings(run: Run) -> Iterator[tuple[str, str]]:
    scenario = {key: each for key, each in run.facts["scenario"].items() if key != "python_path"}
    whole = {"engine": run.facts["engine"], **scenario, "versions": run.facts["versions"]}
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
