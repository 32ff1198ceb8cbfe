"""Serves a live run's page, and passes the controller's API on under the same address and token."""

import http.client
import json
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from flask import Flask, Response, abort, request

from controller.api import web
from emulation.live.launch import Emulation
from skyslice.errors import InputError
from skyslice.protocol.run_socket import SetFault
from skyslice.record.store import open_record
from workbench.dashboard.page import render
from workbench.dashboard.timeline import Timeline, finest_step_s

#: How many frames the page keeps.
HISTORY = 120
#: A frame is first sent this long after its end, and sent again while late rows may still come.
_LAG_S, _RESENT = 0.6, 3
#: By then an open page has asked again.
_NEXT_POLL_S = 1.3


@dataclass
class Audience:
    """The open pages. They are told that the run has ended before the server goes."""

    polled_s: float = -math.inf
    dismissed: bool = False

    def dismiss(self) -> None:
        self.dismissed = True
        time.sleep(max(0.0, self.polled_s + _NEXT_POLL_S - time.monotonic()))


@contextmanager
def serve_dashboard(emulation: Emulation) -> Iterator[str]:
    """Yields the address to print. Its fragment holds the token, which browsers do not send."""
    token = web.choose_token()
    port = web.choose_port("SKYSLICE_DASHBOARD_PORT")
    audience = Audience()
    with closing(web.Server(dashboard_app(emulation, token, audience), port, _spawn)) as server:
        yield f"{server.address}/#token={quote(token, safe='')}"
        audience.dismiss()


def _spawn(function: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()


def dashboard_app(emulation: Emulation, token: str, audience: Audience) -> Flask:
    app, network = web.guarded_app(token), emulation.network
    scenario = network.scenario.model_dump(mode="json")
    stations = [each.name for each in network.stations]
    timeline = Timeline(scenario, network, stations, finest_step_s(scenario))

    @app.get("/")
    def page() -> str:
        data = {"scene": timeline.scene(), "history": HISTORY}
        return render("run.html", data, "live.js", title=emulation.folder.name, live=True)

    @app.get("/frames")
    def frames() -> dict[str, Any]:
        if audience.dismissed:
            return {"phase": "ending"}
        audience.polled_s = time.monotonic()
        return _news(emulation, timeline, *map(_count, ("frame", "event", "handover")))

    @app.post("/faults")
    def set_fault() -> dict[str, float]:
        fault = web.json_body()
        if not isinstance(heal := fault.pop("heal", False), bool):
            raise InputError("heal: write true or false")
        try:
            with emulation.connect() as run:
                return {"t_s": run.ask(SetFault(fault, heal))}
        except OSError:
            abort(503, "the network is not up")

    def forward(**_: str) -> Response:
        return _forward(emulation)

    for path in ("/api", "/api/<name:rest>", "/metrics", "/healthz"):
        app.add_url_rule(path, view_func=forward, methods=["GET", "POST", "PATCH"])
    return app


def _count(key: str) -> int:
    text = request.args.get(key, "0")
    if not text.isdecimal() or len(text) > 12:
        raise InputError(f"{key}: give a whole number, 0 or more")
    return int(text)


def _news(emulation: Emulation, timeline: Timeline, has: int, *after: int) -> dict[str, Any]:
    """For a page that has the frames up to one. If it is far behind, it starts afresh."""
    has_api = (emulation.runtime / web.ACCESS_FILE).exists()
    news: dict[str, Any] = {"phase": emulation.status.phase, "api": has_api}
    if emulation.status.ready_s is None:
        return news
    last = math.floor((emulation.now() - _LAG_S) / timeline.step_s)
    oldest = max(1, last - HISTORY + 1)
    first = max(oldest, min(has, last) - _RESENT + 1)
    with open_record(emulation.folder) as record:
        news["frames"] = timeline.frames(record, range(first, last + 1), final=False)
        (news["faults"],) = timeline.faults(record, [math.inf])
        if has < oldest:
            news["earlier"] = timeline.violations_before(record, first)
        return news | timeline.events(record, after)


def _forward(emulation: Emulation) -> Response:
    body = web.body_bytes()
    try:
        access = json.loads((emulation.runtime / web.ACCESS_FILE).read_text())
        with closing(http.client.HTTPConnection(web.LOOPBACK, access["port"], 40)) as api:
            # Reads need no token, so none is lent to them.
            changes = request.method not in ("GET", "HEAD")
            headers = {"Authorization": f"Bearer {access['token']}"} if changes else {}
            api.request(request.method, request.environ["RAW_URI"], body, headers)
            reply = api.getresponse()
            return Response(reply.read(), reply.status, content_type=reply.headers["Content-Type"])
    except (http.client.InvalidURL, UnicodeError):
        abort(400, "the address has characters that must be percent-encoded")
    except (OSError, http.client.HTTPException):
        abort(503, "Skyslice's controller is not connected to this run")
