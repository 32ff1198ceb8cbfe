"""Builds a page as one file: its styles, scripts and data are inside, and it may load nothing."""

import base64
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2

_FOLDER = Path(__file__).parent
_LIBRARIES = "preact.js", "preact-hooks.js", "htm.js", "uplot.js"
#: In the order in which they need each other.
_SCRIPTS = """
    words.js charts.js globe.js map.js view.js verdict.js slices.js pair.js events.js
    inspector.js controls.js world.js live.js replay.js page.js
""".split()  # noqa: SIM905
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_FOLDER), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
_TEMPLATES.filters["figure"] = lambda value: "–" if value is None else f"{value:.6g}"


def land_rings() -> list[list[int]]:
    """Coastlines, each as longitude, latitude, ... in tenths of a degree."""
    return json.loads((_FOLDER / "land.json").read_text(encoding="utf-8"))["rings"]


def render(template: str, data: dict[str, Any] | None = None, **values: Any) -> str:
    """A page with `data` has the run's view.

    The dashboard and the report have the same scripts, so that the one may open the other.
    """
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'"
    if data is not None:
        scripts = {
            "libraries": _joined(_FOLDER / "vendor" / name for name in _LIBRARIES),
            "script": _joined(_FOLDER / name for name in _SCRIPTS),
        }
        digests = (hashlib.sha256(each.encode()).digest() for each in scripts.values())
        allowed = " ".join(f"'sha256-{base64.b64encode(each).decode()}'" for each in digests)
        policy += f"; script-src {allowed}; connect-src 'self'; form-action 'none'"
        values |= scripts | {"data": data | {"land": land_rings()}}
    return _TEMPLATES.get_template(template).render(policy=policy, **values)


def _joined(paths: Iterable[Path]) -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)
