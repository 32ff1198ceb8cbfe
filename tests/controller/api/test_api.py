"""The API over HTTP, on the real session and core, with time standing still."""

import http.client
import json
import sys
import threading
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import quote

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from controller.api import web
from controller.api.routes import api_app
from controller.jobs.dispatcher import Dispatcher
from controller.openflow.session import Session
from skyslice.control.inputs import FunctionsRunning, Observation
from skyslice.errors import InputError
from skyslice.network import Network
from skyslice.scenario import load_scenario
from tests.scenarios import LIGHT

TOKEN = "a-test-token"
ODD = '/a"b\\\n<i>{x}'
SIGNED = {"Authorization": f"Bearer {TOKEN}"}


class StillDriver:
    """Stands in for the driver: no sockets, and a clock that the test turns."""

    is_standby = False

    def __init__(self, *overrides):
        plain = ["slicing.allocator=headroom", "slicing.shadow=[]", "slices.iot.routing=min-hop"]
        self.network = Network(
            load_scenario(LIGHT, [*plain, *overrides, f"slices.1.name={json.dumps(ODD)}"])
        )
        self.now_s = 0.0
        self.identity = SimpleNamespace(now=lambda: self.now_s)
        self.jobs = Dispatcher(self.network)
        self.session = Session(self.network, self.jobs, 0.0)
        for node, switch in enumerate(self.session.installer.switches):
            self.session.connected(node, 0.0)
            switch.known = True
        self.session.decide(0.0)
        self.session.install(0.0)
        for node in range(self.network.nodes):
            self.session.installer.confirm(node, 1)
        self.session.install(0.0)

    def call(self, function):
        return function()

    def reconfigure(self, scenario):
        self.network.scenario = scenario
        self.jobs.choose_policies()
        self.session.reconfigure()

    def window(self, demand_bps=1e5):
        """One window passes, in which every slice asks for this much everywhere."""
        rates, session = np.full((6, 2, 3), demand_bps), self.session
        seen = session.amend(Observation(self.now_s, rates, rates, rates, 0 * rates))
        self.now_s += 1
        session.tell(seen)
        session.step(self.now_s)
        rows = session.take_rows()
        self.watch_rows(rows)
        return rows


def connect(*overrides):
    driver = StillDriver(*overrides)
    client = api_app(driver, TOKEN, threading.Lock()).test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = SIGNED["Authorization"]
    return driver, client


@pytest.fixture
def fresh():
    return connect()


@pytest.fixture(scope="module")
def shared():
    """For requests that must change nothing."""
    driver, client = connect()
    before = driver.network.scenario
    yield driver, client
    assert driver.network.scenario is before


def meters(client):
    rows = client.get("/api/plan").json["meters"]
    return {(m["slice"], m["station"], m["direction"]): m["rate_mbps"] for m in rows}


def test_paths_are_the_shortest_by_networkx(shared):
    driver, client = shared
    network, graph = driver.network, driver.network.graph(0.0)
    links = nx.Graph()
    for (a, b), delay_s in zip(graph.links, graph.delay_s, strict=True):
        links.add_edge(network.names[a], network.names[b], ms=1e3 * delay_s)
    paths = client.get("/api/paths").json["paths"]
    assert len(paths) == 3 * 6 * 5
    for path in paths:
        ends = path["source"], path["destination"]
        own = links.subgraph([*network.names[: network.satellites], *ends])
        assert (path["nodes"][0], path["nodes"][-1], path["weight"]) == (*ends, 1)
        assert path["delay_ms"] == pytest.approx(nx.path_weight(own, path["nodes"], "ms"))
        if path["slice"] == "iot":
            assert path["layer"] == "overlay"
            assert len(path["nodes"]) == 1 + nx.shortest_path_length(own, *ends)
        else:
            # A base tree is drawn for the middle of its few seconds.
            assert path["delay_ms"] <= 1.05 * nx.shortest_path_length(own, *ends, "ms")


def test_a_chains_path_passes_its_functions_in_order():
    functions = '[{kind = "monitor"}, {kind = "monitor"}]'
    chain = f'{{source = "London", destination = "Tokyo", functions = {functions}}}'
    driver, client = connect(f"slices.video.chain={chain}", "chaining.placer=least-loaded")
    asked = "/api/paths?slice=video&source=London&destination=Tokyo"
    assert client.get(asked).json["paths"] == []
    driver.session.tell(FunctionsRunning(tuple(driver.session.desired.instances)))
    driver.window()
    (path,) = client.get(asked).json["paths"]
    hosts = [each["satellite"] for each in client.get("/api/plan").json["functions"]]
    assert (path["layer"], path["nodes"][-1], len(hosts)) == ("chain", "Tokyo", 2)
    assert hosts[1] in path["nodes"][path["nodes"].index(hosts[0]) :]


def test_a_switch_shows_ports_and_rules_that_lead_along_the_path(shared):
    _, client = shared
    (path,) = client.get("/api/paths?slice=video&source=London&destination=Tokyo").json["paths"]
    station = client.get("/api/switches/London").json
    port = next(each for each in station["ports"] if each["peer"] == path["nodes"][1])
    to_tokyo = "00:00:00:00:00:03/00:00:00:00:ff:ff"
    rules = (r for r in station["rules"] if r["match"].get("eth_dst") == to_tokyo)
    push, label, output = next(rules)["actions"]
    assert (push, output, port["state"]) == ("push_mpls", f"output:{port['port']}", "up")
    satellite = client.get(f"/api/switches/{path['nodes'][1]}").json
    assert int(label.rpartition("=")[2]) in {
        r["match"].get("mpls_label") for r in satellite["rules"]
    }


def test_a_new_guarantee_moves_only_that_slices_meters(fresh):
    (driver, client), (control, untouched) = fresh, connect()
    reply = client.patch(f"/api/slices/{quote(ODD, safe='')}", json={"guaranteed_mbps": 0.9})
    assert reply.json["guaranteed_mbps"] == 0.9
    assert (0.0, "change", ODD, '{"guaranteed_mbps": 0.9}') in driver.window()
    control.window()
    before = meters(untouched)
    for place, mbps in meters(client).items():
        assert mbps >= 0.9 > before[place] if place[0] == ODD else mbps == before[place]


def test_policies_change_by_name(fresh):
    driver, client = fresh
    assert client.patch("/api/slices/iot", json={"routing": "min-delay"}).status_code == 200
    assert client.patch("/api/slicing", json={"allocator": "static"}).status_code == 200
    driver.window()
    assert {row.allocator for row in driver.window()} == {"static"}
    assert {each["layer"] for each in client.get("/api/paths").json["paths"]} == {"base"}


def test_reports_stand_in_for_counters_until_they_expire(fresh):
    driver, client = fresh
    report = {"station": "Tokyo", "direction": "downlink", "slice": "video", "peak_mbps": 0.8}
    assert client.post("/api/reports", json={"reports": [report]}).json["until_s"] == 2

    def reported():
        driver.window()
        demand = client.get("/api/state").json["demand"]
        return [(d["station"], d["direction"], d["slice"]) for d in demand if d["peak_mbps"] != 0.1]

    assert reported() == reported() == [("Tokyo", "downlink", "video")]
    assert meters(client)["video", "Tokyo", "downlink"] >= 0.8
    assert reported() == []


def test_metrics_parse_and_keep_names_as_text(fresh):
    driver, client = fresh
    rows = driver.window(1e6) + driver.window(1e6)
    families = text_string_to_metric_families(client.get("/metrics").text)
    found = {(s.name, s.labels.get("slice")): s.value for f in families for s in f.samples}
    assert found["skyslice_switches", None] == 54
    assert found["skyslice_windows_total", ODD] == 24
    assert (
        found["skyslice_violations_total", ODD]
        == sum(r.violated for r in rows if r.slice == ODD)
        > 0
    )
    assert found["skyslice_demand_bits_per_second", ODD] == 1e6


def test_without_a_network_it_is_healthy_and_says_that_it_waits(fresh):
    driver, client = fresh
    driver.session = driver.identity = None
    assert client.get("/healthz").json["status"] == "waiting"
    assert client.get("/metrics").status_code == 200
    assert client.get("/api/state").status_code == 503


def report(**keys):
    plain = {"station": "Tokyo", "direction": "uplink", "slice": "iot", "peak_mbps": 1}
    return plain | keys


@pytest.mark.parametrize(
    ("request_line", "body", "status", "cause"),
    [
        ("PATCH /api/slices/vidoe", {"delta": 0.1}, 404, "did you mean 'video'"),
        ("PATCH /api/slices/video", {"detla": 0.1}, 400, "did you mean 'delta'"),
        ("PATCH /api/slices/video", {"delta": 0.1, "max_mbps": 0.01}, 400, "below guaranteed"),
        ("PATCH /api/slices/video", {"delta": float("nan")}, 400, "finite"),
        ("PATCH /api/slices/video", {"priority": True}, 400, "not a switch"),
        ("PATCH /api/slices/video", {"priority": 10**30}, 400, "priority"),
        ("PATCH /api/slices/video", {"name": "x"}, 400, "fixed for the run"),
        ("PATCH /api/slices/video", {"guaranteed_mbps": 90, "max_mbps": None}, 400, "pool has 200"),
        ("PATCH /api/slices/video", {"routing": "min-dela"}, 400, "did you mean 'min-delay'"),
        ("PATCH /api/slices/video", {"routing": "colorsys:X"}, 400, "only if the scenario"),
        ("PATCH /api/slicing", {"allocator": "colorsys:X"}, 400, "only if the scenario"),
        ("PATCH /api/slicing", {}, 400, "nothing to change"),
        ("PATCH /api/slicing", [], 400, "JSON object"),
        ("PATCH /api/slicing", b"{", 400, "not JSON"),
        pytest.param("PATCH /api/slicing", b"[" * 100_000, 400, "not JSON", id="deep"),
        pytest.param("PATCH /api/slicing", b" " * (2 << 20), 413, "1048576 bytes", id="large"),
        ("POST /api/reports", {"reports": [report(), report()]}, 400, "twice"),
        ("POST /api/reports", {"reports": [report(), report(station="Tokio")]}, 400, "'Tokyo'"),
        ("POST /api/reports", {"reports": [report(peak_mbps=-1)]}, 400, "peak_mbps"),
        ("POST /api/reports", {"reports": [report(mean_mbps=2)]}, 400, "above peak_mbps"),
        ("GET /api/plan?ahead_s=1e9", b"", 400, "from 0 to 600"),
        ("GET /api/paths?slise=iot", b"", 400, "did you mean 'slice'"),
        ("GET /api/nothing", b"", 404, "GET /api lists"),
        ("DELETE /api/slices/video", b"", 405, "PATCH"),
    ],
)
def test_bad_requests_name_their_cause(shared, monkeypatch, request_line, body, status, cause):
    driver, client = shared
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    method, path = request_line.split()
    reply = client.open(path, method=method, data=body if type(body) is bytes else json.dumps(body))
    assert reply.status_code == status
    assert cause in reply.json["error"]
    assert "colorsys" not in sys.modules
    assert not driver.session.take_rows()


@given(
    st.sampled_from(["guaranteed_mbps", "max_mbps", "delta", "priority", "routing"]),
    st.lists(st.none() | st.floats())
    | st.text("xé:\ud800")
    | st.dictionaries(st.text(), st.none()),
)
def test_values_of_the_wrong_kind_are_refused(shared, key, value):
    reply = shared[1].patch("/api/slices/video", data=json.dumps({key: value}))
    assert reply.status_code == 400


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 401),
        ({"Authorization": "Bearer another-token"}, 401),
        ({"Authorization": "Bearer é"}, 401),
        (SIGNED | {"Origin": "http://localhost:1"}, 403),
        (SIGNED | {"Origin": "null"}, 403),
        (SIGNED | {"Host": "elsewhere.invalid", "Origin": "http://elsewhere.invalid"}, 403),
    ],
)
def test_changes_need_the_token_and_our_own_origin(shared, headers, status):
    client = shared[1].application.test_client()
    reply = client.patch("/api/slices/video", json={"delta": 0.5}, headers=headers)
    assert reply.status_code == status
    assert "Access-Control-Allow-Origin" not in reply.headers


def test_the_server_refuses_a_long_chunked_body_and_a_taken_port(shared):
    def spawn(function, *arguments):
        threading.Thread(target=function, args=arguments).start()

    app = shared[1].application
    with (
        closing(web.Server(app, 0, spawn)) as server,
        closing(http.client.HTTPConnection("127.0.0.1", server.port)) as link,
    ):
        link.request(
            "PATCH", "/api/slices/iot", iter([b'{"delta": 0.5}', b" " * (1 << 20)]), SIGNED
        )
        assert link.getresponse().status == 413
        with pytest.raises(InputError, match="already in use"):
            web.Server(app, server.port, spawn)


def test_every_endpoint_is_documented(shared, pytestconfig):
    manual = (pytestconfig.rootpath / "docs/api.md").read_text()
    endpoints = shared[1].get("/api").json
    assert len(endpoints) > 10
    assert [each for each in endpoints if f"`{each.replace('<name>', 'NAME')}`" not in manual] == []
