"""Serves a live run's page, and passes the controller's API on under the same address and token."""

import http.client
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import quote

from flask import Flask, Response, abort, request

from controller.api import web
from emulation.live.launch import Emulation
from policies import routing, slicing
from skyslice.errors import InputError
from skyslice.protocol.run_socket import SetFault
from skyslice.record.store import open_record
from workbench.dashboard.control import ask_controller, controller_health
from workbench.dashboard.judging import Judge
from workbench.dashboard.page import render
from workbench.dashboard.timeline import Timeline, finest_step_s

#: How many frames the page keeps.
HISTORY = 120
#: A frame is first sent this long after its end, and sent again until lost probes are in it.
_LAG_S, _RESENT = 0.6, 6
#: A page that has not asked for this long is closed or hidden.
_ABSENT_S = 4.0
_WATCH_S, _API_TIMEOUT_S = 0.5, 40
#: A hidden page asks only for the end, and is kept waiting for it this long each time.
_HELD_S = 20


class Watch:
    """What is too slow to find out while a page waits. It is kept up only while one is open."""

    def __init__(self, emulation: Emulation) -> None:
        self._emulation = emulation
        self.judge = Judge(emulation.folder)
        self.polled_s = self._held_until_s = -math.inf
        self.controller: dict[str, Any] = {"status": "unknown"}
        #: Once the run is over, what the pages are told.
        self.ending: dict[str, Any] | None = None
        self._is_over, self.is_delivered = threading.Event(), threading.Event()

    @property
    def has_audience(self) -> bool:
        return time.monotonic() < self.polled_s + _ABSENT_S

    def keep_up(self) -> None:
        with closing(self.judge):
            while not (self.ending or self._emulation.is_leaving):
                if self.has_audience and self._emulation.status.ready_s is not None:
                    self.judge.poll()
                    self.controller = controller_health(self._emulation)
                else:
                    self.controller = {"status": "unknown"}
                time.sleep(_WATCH_S)

    def hold(self) -> bool:
        """Wait a while for the end, and say whether it has come."""
        self._held_until_s = time.monotonic() + _HELD_S + _ABSENT_S
        return self._is_over.wait(_HELD_S)

    def end(self, error: BaseException | None) -> None:
        """Wait until an open page has been told, and has taken the report if there is one."""
        has_report = (self._emulation.folder / "report.html").exists()
        failure = {"phase": "failed", "error": str(error)} if isinstance(error, Exception) else {}
        self.ending = {"phase": "ended", "has_report": has_report} | failure
        self._is_over.set()
        if self.has_audience or time.monotonic() < self._held_until_s:
            self.is_delivered.wait(_ABSENT_S)


@contextmanager
def serve_dashboard(emulation: Emulation) -> Iterator[str]:
    """Yields the address to print. Its fragment holds the token, which browsers do not send.

    Leave it after the report is written, and let any error that ended the run pass through it.
    """
    token, port = web.choose_token(), web.choose_port("SKYSLICE_DASHBOARD_PORT")
    watch = Watch(emulation)
    with closing(web.Server(dashboard_app(emulation, token, watch), port, _spawn)) as server:
        _spawn(watch.keep_up)
        try:
            yield f"{server.address}/#token={quote(token, safe='')}"
        except BaseException as error:
            watch.end(error)
            raise
        watch.end(None)


def _spawn(function: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()


def dashboard_app(emulation: Emulation, token: str, watch: Watch) -> Flask:
    app, network = web.guarded_app(token), emulation.network
    scenario = network.scenario.model_dump(mode="json")
    stations = [each.name for each in network.stations]
    timeline = Timeline(scenario, network, stations, finest_step_s(scenario))

    @app.get("/")
    def page() -> str:
        live = {
            "history": HISTORY,
            "folder": str(emulation.folder),
            "allocators": [*slicing.REGISTRY.builtin, *scenario["policies"]],
            "routers": [*routing.REGISTRY.builtin, *scenario["policies"]],
        }
        data = {"scene": timeline.scene(), "live": live}
        return render("run.html", data, title=emulation.folder.name)

    @app.get("/frames")
    def frames() -> Response:
        watch.polled_s = time.monotonic()
        if not watch.ending:
            return app.make_response(_news(emulation, timeline, watch))
        response = app.make_response(watch.ending)
        if not watch.ending["has_report"]:
            response.call_on_close(watch.is_delivered.set)
        return response

    @app.get("/end")
    def end() -> dict[str, bool]:
        return {"is_over": watch.hold()}

    @app.get("/report")
    def report() -> Response:
        if not (watch.ending and watch.ending["has_report"]):
            abort(404, "the report is written when the run ends")
        response = Response((emulation.folder / "report.html").read_bytes(), mimetype="text/html")
        response.call_on_close(watch.is_delivered.set)
        return response

    @app.post("/token")
    def check_token() -> tuple[str, int]:
        """Only a request with the right one gets this far."""
        return "", 204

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


def _news(emulation: Emulation, timeline: Timeline, watch: Watch) -> dict[str, Any]:
    """What the page lacks. If it is far behind, it starts afresh."""
    has, has_probes, has_standing = map(_count, ("frame", "probes", "standing"))
    if emulation.is_leaving:  # The record is being sealed.
        return {"phase": "ending"}
    news: dict[str, Any] = {"phase": emulation.status.phase, "controller": watch.controller}
    news["folder"] = str(emulation.folder)
    if emulation.status.ready_s is None:
        return news
    if has_standing != (number := watch.judge.number):
        news |= {"standing": watch.judge.standing, "standing_number": number}
    last = math.floor((emulation.now() - _LAG_S) / timeline.step_s)
    oldest = max(1, last - HISTORY + 1)

    def after(frame: int) -> range:
        return range(max(oldest, min(frame, last) - _RESENT + 1), last + 1)

    with open_record(emulation.folder) as record:
        news["frames"] = timeline.frames(record, after(has), final=False)
        pair = _count("source"), _count("destination")
        probes = timeline.pairs.series(record, after(has_probes), timeline.step_s, pair)
        news["probes"] = probes | {"from_s": (after(has_probes).start - 1) * timeline.step_s}
        (news["faults"],) = timeline.happenings.faults(record, [math.inf])
        query = "SELECT t_s FROM emulator ORDER BY rowid DESC LIMIT 1"
        (recorded_s,) = record.execute(query).fetchone() or [emulation.status.ready_s]
        news["silent_s"] = emulation.now() - recorded_s
        if has < oldest:
            news["earlier"] = timeline.violations_before(record, after(has).start)
        return news | timeline.happenings.events(record, [_count("event"), _count("handover")])


def _forward(emulation: Emulation) -> Response:
    body, address = web.body_bytes(), request.environ["RAW_URI"]
    try:
        reply = ask_controller(emulation, request.method, address, body, _API_TIMEOUT_S)
    except (http.client.InvalidURL, UnicodeError):
        abort(400, "the address has characters that must be percent-encoded")
    except (OSError, http.client.HTTPException):
        abort(503, "Skyslice's controller is not connected to this run")
    return Response(reply.body, reply.status, content_type=reply.content_type)
