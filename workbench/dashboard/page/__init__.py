"""Builds a page as one file: its styles, scripts and data are inside, and it may load nothing."""

import base64
import hashlib
import json
from pathlib import Path
from typing import Any

import jinja2

_FOLDER = Path(__file__).parent
_SCRIPTS = "elements.js", "charts.js", "globe.js", "map.js", "panels.js", "inspector.js", "view.js"
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_FOLDER), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
_TEMPLATES.filters["figure"] = lambda value: "–" if value is None else f"{value:.6g}"


def land_rings() -> list[list[int]]:
    """Coastlines, each as longitude, latitude, ... in tenths of a degree."""
    return json.loads((_FOLDER / "land.json").read_text(encoding="utf-8"))["rings"]


def render(template: str, data: dict[str, Any] | None = None, main: str = "", **values: Any) -> str:
    """A page with `data` has the run's view, which the script `main` drives."""
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'"
    if data is not None:
        sources = ((_FOLDER / name).read_text(encoding="utf-8") for name in (*_SCRIPTS, main))
        script = "\n".join(sources)
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        policy += f"; script-src 'sha256-{digest}'; connect-src 'self'"
        values |= {"script": script, "data": data | {"land": land_rings()}}
    return _TEMPLATES.get_template(template).render(policy=policy, **values)
