"""The API's endpoints. Whatever touches the session does so inside the controller's loop."""

import math
import queue
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from flask import Flask, Response, abort, request
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from controller.api import changes, paths, state, switches, web
from controller.api.metrics import Metrics
from controller.api.reports import RadioReports, read_reports
from controller.openflow.driver import Driver
from controller.openflow.session import Session
from skyslice.errors import InputError, RunError, suggest
from skyslice.record.rows import EventRow
from skyslice.scenario import Scenario

T = TypeVar("T")
Json = dict[str, Any]
MOST_AHEAD_S, MOST_PAIRS, MOST_RULES = 600, 10_000, 100_000


def api_app(driver: Driver, token: str, one_change: AbstractContextManager[Any]) -> Flask:
    """`one_change` is a lock of the framework's kind."""
    app, network = web.guarded_app(token), driver.network
    stations = [each.name for each in network.stations]
    slices = [each.name for each in network.scenario.slices]
    original = network.scenario
    metrics, reports = Metrics(), RadioReports(network)
    driver.watch_rows = metrics.count
    app.register_error_handler(queue.Empty, lambda _: ({"error": "the controller is stuck"}, 503))
    app.register_error_handler(RunError, lambda error: ({"error": str(error)}, 503))

    def now() -> float:
        return driver.identity.now() if driver.identity else 0.0

    def in_run(function: Callable[[Session], T]) -> T:
        def run() -> T:
            if driver.is_standby:
                abort(503, "this controller is a standby; ask the master")
            if not (driver.session and driver.session.desired and driver.session.switches):
                abort(503, "the controller is waiting for a network")
            return function(driver.session)

        return driver.call(run)

    def change(kind: str, subject: str, changed: Callable[[], tuple[Scenario, str]]) -> None:
        """Checking is slow, so it is done outside the loop."""
        with one_change:
            scenario, detail = changed()
            changes.check(network, scenario)

            def apply() -> None:
                driver.reconfigure(scenario)
                if driver.session:
                    driver.session.record(EventRow(now(), kind, subject, detail))

            if scenario != network.scenario:
                driver.call(apply)

    @app.get("/api")
    def index() -> Json:
        """This list."""
        return {
            f"{max(rule.methods - {'HEAD', 'OPTIONS'})} {rule.rule.replace('name:', '')}": (
                app.view_functions[rule.endpoint].__doc__
            )
            for rule in app.url_map.iter_rules()
            if rule.methods
        }

    @app.get("/healthz")
    def health() -> Json:
        """Whether the controller's loop is turning, and how many switches it has."""
        found = driver.call(lambda: state.health(network, driver.session))
        return found | {"status": "standby"} if driver.is_standby else found

    @app.get("/metrics")
    def prometheus() -> Response:
        """Metrics for Prometheus."""
        snapshot = driver.call(lambda: metrics.snapshot(network, driver.session, now()))
        return Response(generate_latest(snapshot), content_type=CONTENT_TYPE_LATEST)

    @app.get("/api/state")
    def get_state() -> Json:
        """The clock, what has failed, and each pool's last demand."""
        return in_run(lambda session: state.state(session, now()))

    @app.get("/api/plan")
    def get_plan() -> Json:
        """The meters, the chains' functions, and the ground links and handovers to come."""
        _refuse_unknown("ahead_s")
        ahead_s = _number("ahead_s", 60, MOST_AHEAD_S)
        return state.outlook(network, in_run(lambda session: session.desired), now(), ahead_s)

    @app.get("/api/paths")
    def get_paths() -> Json:
        """The paths that each slice's packets take now."""
        _refuse_unknown("slice", "source", "destination")
        chosen = [
            [_find(key, request.args[key], names)] if key in request.args else range(len(names))
            for key, names in (("slice", slices), ("source", stations), ("destination", stations))
        ]
        if math.prod(map(len, chosen)) > MOST_PAIRS:
            raise InputError(f"there are over {MOST_PAIRS} pairs; choose a slice or a source")
        desired, t_s = in_run(lambda session: (session.desired, now()))
        assert desired
        return {"t_s": t_s, "paths": paths.list_paths(network, desired, t_s, *chosen)}

    @app.get("/api/switches/<name:name>")
    def get_switch(name: str) -> Json:
        """A satellite's or a station's ports and rules."""
        _refuse_unknown("limit")
        node = _find("switch", name, network.names)
        limit = int(_number("limit", MOST_RULES, MOST_RULES))
        found, rules = in_run(lambda session: switches.read_switch(session, node, now()))
        return found | {"rules": [switches.describe(rule) for rule in rules[:limit]]}

    @app.get("/api/slices")
    def get_slices() -> Json:
        """The allocator, and every slice's settings."""
        return network.scenario.model_dump(mode="json", include={"slicing", "slices"})

    @app.get("/api/slices/<name:name>")
    def get_slice(name: str) -> Json:
        """One slice's settings."""
        return network.scenario.slices[_find("slice", name, slices)].model_dump(mode="json")

    @app.patch("/api/slices/<name:name>")
    def patch_slice(name: str) -> Json:
        """Change a slice's rates, SLA, priority or routing."""
        index, table = _find("slice", name, slices), web.json_body()
        change("change", name, lambda: changes.of_slice(network.scenario, original, index, table))
        return get_slice(name)

    @app.patch("/api/slicing")
    def patch_slicing() -> Json:
        """Change the allocator."""
        table = web.json_body()
        change("policy", "allocator", lambda: changes.of_slicing(network.scenario, original, table))
        return network.scenario.slicing.model_dump(mode="json")

    @app.post("/api/reports")
    def post_reports() -> Json:
        """A radio network's own demand reports, to use in place of the counters."""
        posted, valid_s = read_reports(network, web.json_body())
        until_s = in_run(lambda session: reports.take(session, posted, now(), valid_s))
        return {"accepted": len(posted), "until_s": until_s}

    return app


def _find(what: str, name: str, names: Sequence[str]) -> int:
    if name not in names:
        abort(404, f"no {what} {name[:100]!r}; {suggest(name[:100], names)}")
    return names.index(name)


def _refuse_unknown(*known: str) -> None:
    for key in request.args.keys() - known:
        raise InputError(f"unknown parameter {key[:100]!r}; {suggest(key[:100], known)}")


def _number(key: str, default: float, most: float) -> float:
    value = request.args.get(key, math.nan, float) if key in request.args else default
    if not 0 <= value <= most:
        raise InputError(f"{key}: give a number from 0 to {most}")
    return value
