"""The report and the dashboard in a real browser, as an operator would use them."""

import json
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from controller.api import web
from skyslice import open_run, simulate
from skyslice.errors import RunError
from skyslice.network import Network
from skyslice.protocol.run_socket import Phase, Status
from skyslice.scenario import load_scenario
from tests.browsing import BROKEN_NUMBERS, chromium, visit
from workbench.dashboard.server import _spawn, serve_dashboard

STATIONS = [{"name": f"site {n}", "lat": 0, "lon": 10 * n} for n in range(14)]
STREAM = {"kind": "many-to-one", "sources": ["site 0"], "destinations": ["site 13"], "rate_mbps": 2}
#: "capped" is offered twice its maximum. A satellite that "site 13" needs fails for a while.
SCENARIO = {
    "constellation": {
        "walker": {"inclination_deg": 0, "satellites": 10, "planes": 1, "altitude_km": 1400}
    },
    "ground": {"stations": STATIONS, "antennas": 2},
    "slicing": {"allocator": "headroom"},
    "slices": [
        {"name": "free"},
        {
            "name": "capped",
            "max_mbps": 1,
            "traffic": [STREAM],
            "sla": {"loss": 0.2, "stations": ["site 0"]},
        },
        {"name": "steady", "sla": {"availability": 0.99, "stations": ["site 13"]}},
        {"name": "easy", "sla": {"rtt_ms": 900, "percentile": 50}},
    ],
}


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    network = Network(load_scenario(SCENARIO))
    (contact,) = (x for x in network.plan.routable(12, 12) if x.b == network.node("site 13", ""))
    fault = {"kind": "satellite", "nodes": [network.names[contact.a]], "at_s": 10, "duration_s": 5}
    run = simulate(SCENARIO | {"faults": [fault]}, 30, out=tmp_path_factory.mktemp("pages") / "run")
    run.victim, run.address = network.names[contact.a], run.report().as_uri()
    return run


def words(page, selector):
    return " ".join(page.locator(selector).first.inner_text().split())


def test_the_verdict_comes_first_with_each_miss_and_its_cause(run, browser):
    with visit(browser, run.address) as page:
        assert words(page, "main section h2").startswith("SLA missed in 2 of 3 slices")
        badges = {words(row, "th"): words(row, ".badge") for row in page.locator("#slas tr").all()}
        assert badges == {"capped": "missed", "steady": "missed", "easy": "met", "free": "no SLA"}
        assert page.locator("#slices .card:has(h2:text-is('free')) .bad").count() == 0
        assert "round trip at p50 ≤ 900 ms" in words(page, "#slas")
        _, capped, steady = (words(page, f"#misses tr:nth-child({n})") for n in (1, 2, 3))
        assert "site 0 loss ≤ 20%" in capped
        assert "max_mbps held it to 1 Mbit/s in the uplink of site 0" in capped
        assert f"the satellite fault of {run.victim}, from 10 s to 15 s" in steady

        card = page.locator("#slices .card:has(h2:text-is('capped'))")
        card.get_by_text("By station").click()
        worst = card.locator(".by-station tr").nth(1).locator("td").all_inner_texts()
        assert (worst[0], round(float(worst[1])), worst[2]) == ("site 0, uplink", 2, "1")
        assert 45 < float(worst[3].removesuffix("%")) < 55


def test_any_pair_is_written_out_and_outlasts_a_reload(run, browser):
    with visit(browser, run.address) as page:
        assert page.locator("#source option").count() == len(STATIONS)
        page.select_option("#source", "site 13")
        page.select_option("#destination", "site 12")
        page.reload()
        assert words(page, "#pair") == "site 13 – site 12"
        assert re.search(
            rf"[\d.]+ ms .* site 13 › {run.victim} .*site 12$", words(page, "#paths tr:has(td)")
        )
        page.select_option("#filter", "faults")
        page.locator("#events tr", has_text="fault").click()
        assert words(page, "#clock").startswith("10 s") and run.victim in words(page, "#inspector")
        page.fill("#time", "12")
        assert "unreachable" in words(page, "#paths")
        assert page.locator("#marks .fault").count() == 1


def test_search_ignores_case_and_a_slip_opens_nothing(run, browser):
    with visit(browser, run.address) as page:
        page.type("#find", "SAT-0-1")
        assert words(page, "#inspector h2").startswith("sat-0-1 ")
        page.type("#find", "1")
        assert page.locator("#inspector").count() == 0
        assert words(page, "#not-found") == "Nothing has that name."


def test_a_narrow_window_and_paper_have_everything_whole(run, browser, tmp_path):
    with visit(browser, run.address, width=390) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert page.evaluate(BROKEN_NUMBERS) == []
    with visit(browser, run.address, width=1900) as page:
        listed = page.locator("#events tr").count()
        page.pdf(path=tmp_path / "report.pdf")
        page.emulate_media(media="print")
        page.evaluate("document.body.style.width = '700px'")
        edges = (
            "[...document.querySelectorAll('canvas')].map((x) => x.getBoundingClientRect().right)"
        )
        assert 600 < max(page.evaluate(edges)) <= 700
    printed = subprocess.check_output(
        ["pdftotext", "-layout", tmp_path / "report.pdf", "-"], text=True
    )
    rows = re.findall(r"^\s*[\d.]+ s +[a-z]+ ", printed, re.MULTILINE)
    assert len(rows) == listed > 10


@pytest.fixture
def going(run, tmp_path):
    """The finished run as if it were at its 25th second, with a stand-in for its controller."""
    folder = tmp_path / "run"
    shutil.copytree(run.folder, folder, ignore=shutil.ignore_patterns("report.html"))
    emulation = SimpleNamespace(
        network=Network(load_scenario(folder / "scenario.json")),
        folder=folder,
        runtime=tmp_path,
        status=Status(Path(), Phase.READY, ready_s=24.0),
        now=lambda: 25.0,
        is_leaving=False,
        relays=[None],
    )

    def listen_at(port):
        (tmp_path / "draft").write_text(json.dumps({"port": port, "token": "none"}))
        (tmp_path / "draft").replace(tmp_path / web.ACCESS_FILE)

    well = web.guarded_app("none")
    well.get("/healthz")(lambda: {"status": "ok"})
    with closing(web.Server(well, 0, _spawn)) as controller:
        listen_at(controller.port)
        yield SimpleNamespace(emulation=emulation, listen_at=listen_at, well=controller.port)


def wait_for_state(page, state):
    page.wait_for_selector(f"#phase:text-is('{state}')")


def test_each_state_is_shown_and_the_page_recovers(going, browser):
    with (
        serve_dashboard(going.emulation) as address,
        visit(browser, address.partition("#")[0], requests_may_fail=True) as page,
        socket.create_server(("127.0.0.1", 0)) as hanging,
        socket.socket() as refusing,
    ):
        wait_for_state(page, "live")
        assert words(page, "#watching") == "watching only"
        page.wait_for_selector("#verdict h2:has-text('SLA missed in 2 of 3 slices')")
        page.fill("#find", "sat-0-0")
        assert page.get_by_role("button", name="Fail satellite").is_disabled()
        page.locator("#misses .cause").first.select_text()

        going.listen_at(hanging.getsockname()[1])
        wait_for_state(page, "controller not answering")
        going.emulation.now = lambda: 27.0
        page.wait_for_selector("#clock:has-text('26 s')")
        refusing.bind(("127.0.0.1", 0))
        going.listen_at(refusing.getsockname()[1])
        wait_for_state(page, "controller down")
        going.listen_at(going.well)

        page.context.set_offline(True)
        wait_for_state(page, "no connection")
        assert page.locator("main.stale").count() == 1
        page.context.set_offline(False)
        wait_for_state(page, "live")
        assert page.evaluate("getSelection().toString()").startswith("max_mbps held it")

        going.emulation.now = lambda: 40.0
        wait_for_state(page, "stalled")


def test_a_clean_end_gives_the_report_and_a_crash_its_cause(going, browser):
    with ExitStack() as pages:
        with pytest.raises(RunError), serve_dashboard(going.emulation) as address:
            page = pages.enter_context(visit(browser, address))
            wait_for_state(page, "live")
            raise RunError("the emulator was killed")
        wait_for_state(page, "failed")
        assert "the emulator was killed. No report was written" in words(page, ".note")
        assert page.locator("#report").count() == 0

    open_run(going.emulation.folder).report()
    with ExitStack() as pages:
        with serve_dashboard(going.emulation) as address:
            page = pages.enter_context(visit(browser, address))
            wait_for_state(page, "live")
            # The operator is looking at the terminal when the run ends.
            with page.expect_request("**/end"):
                page.evaluate("Object.defineProperty(document, 'hidden', { value: true }); 0")
        wait_for_state(page, "ended")
        with page.expect_popup() as opened:
            page.click("#report")
        assert "for the whole run" in words(opened.value, "#verdict h2")
