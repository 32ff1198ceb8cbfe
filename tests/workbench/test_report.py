import csv
import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from skyslice import open_run, simulate
from skyslice.errors import InputError
from skyslice.network import Network
from skyslice.protocol.run_socket import Phase, Status
from skyslice.record.store import Recorder
from skyslice.scenario import load_scenario, parse_scenario
from tests.browsing import BROKEN_NUMBERS, chromium, visit
from workbench.cli.commands import check, report
from workbench.dashboard.server import HISTORY, Watch, dashboard_app
from workbench.report import replay
from workbench.report.coverage import share_in_sight
from workbench.report.outcomes import policy_outcomes

STATION = "=A1 > </script><img src=x> – é"
SLICE = "_$\\x$ <b>{{7*7}}</b>"
#: An equatorial ring, with two stations on either side of the date line.
SCENARIO = {
    "time_scale": 10,
    "seed": 4711,
    "constellation": {
        "walker": {"inclination_deg": 0, "satellites": 10, "planes": 1, "altitude_km": 1400}
    },
    "ground": {
        "stations": [
            {"name": STATION, "lat": 0, "lon": 140},
            {"name": "East", "lat": 0, "lon": -140},
        ]
    },
    "slicing": {"allocator": "headroom", "shadow": ["static"]},
    "probes": {"path_interval_ms": 500},
    "slices": [{"name": SLICE, "traffic": [{"kind": "streams", "rate_mbps": 5}]}],
    "faults": [{"kind": "link", "nodes": ["sat-0-0", "sat-0-1"], "at_s": 4.5, "duration_s": 3}],
}


def call(module, *arguments):
    app = typer.Typer()
    app.command()(module.command)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def data_of(path):
    return json.loads(re.search(r'application/json">(.*?)</script>', path.read_text())[1])


def rows(folder, query):
    with closing(sqlite3.connect(folder / "run.db")) as record:
        return record.execute(query).fetchall()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = simulate(SCENARIO, 1505, out=tmp_path_factory.mktemp("one") / "run").folder
    open_run(folder).report()
    return folder


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    scenario = parse_scenario(SCENARIO | {"seed": 2})
    return simulate(scenario, 100, out=tmp_path_factory.mktemp("two") / "run").folder


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.mark.parametrize("budget", [replay.FRAME_BYTES, 10_000])
def test_frames_add_up_to_the_record_at_any_size(run, tmp_path, monkeypatch, budget):
    monkeypatch.setattr(replay, "FRAME_BYTES", budget)
    call(report, run, "--out", tmp_path)
    data = data_of(tmp_path / "report.html")
    assert len(json.dumps(data["frames"], separators=(",", ":"))) <= budget
    acting = [row for frame in data["frames"] for row in frame["windows"] if not row[2]]
    counted = rows(run, "SELECT sum(violated), count(*) FROM windows WHERE NOT (shadow OR idle)")
    assert [(sum(row[5] for row in acting), sum(row[6] for row in acting))] == counted
    delivered = np.mean([sum(mbps for _, mbps in frame["delivered"]) for frame in data["frames"]])
    summary = json.loads((run / "summary.json").read_text())
    assert delivered == pytest.approx(summary["delivered_mbps"], rel=0.05)
    assert sum(each["kind"] == "handover" for each in data["events"]) == summary["handovers"] > 0
    paths = data["probes"]["paths"]
    sent = sum(row[4] for row in data["probes"]["series"]["10 11"])
    until_s = data["frames"][-1]["t"]
    assert [(sent,)] == rows(
        run, f"SELECT count(*) FROM probes WHERE kind = 'slice' AND t_s < {until_s}"
    )
    assert {(path[0], path[-1]) for path in paths} == {(10, 11)}


def test_the_dashboard_joins_a_long_run_and_then_gets_only_the_news(run, tmp_path):
    emulation = SimpleNamespace(
        network=Network(parse_scenario(SCENARIO)),
        folder=run,
        runtime=tmp_path,
        status=Status(Path(), Phase.READY, ready_s=0.0),
        now=lambda: 151.0,
        is_leaving=False,
    )
    client = dashboard_app(emulation, "a-test-token", Watch(emulation)).test_client()
    first = client.get("/frames").json
    assert first["frames"][:-1] == data_of(run / "report.html")["frames"][-HISTORY:-1]
    earlier = sum(each["count"] for each in first["earlier"])
    recent = sum(row[6] for frame in first["frames"] for row in frame["windows"])
    assert [(earlier + recent,)] == rows(run, "SELECT count(*) FROM windows WHERE NOT idle")
    then = client.get("/frames?frame=149&event={}&handover={}".format(*first["after"])).json
    assert (then["frames"], then["events"]) == (first["frames"][-7:], [])
    assert client.get("/frames?frame=-1").status_code == 400
    assert client.post("/faults", json={}).status_code == 401
    assert client.patch("/api/slicing", json={}).status_code == 401
    assert client.get("/healthz").status_code == 503
    assert "a-test-token" not in client.get("/").text
    emulation.is_leaving = True
    assert client.get("/frames").json == {"phase": "ending"}


def path_columns(page):
    """For each tenth of the map's width, whether the first slice's colour is in it."""
    return page.evaluate("""() => {
        const map = document.getElementById("map");
        const { data } = map.getContext("2d").getImageData(0, 0, map.width, map.height);
        const found = Array(10).fill(false);
        for (let at = 0; at < data.length; at += 4)
            if (data[at] > 215 && data[at + 2] < 110)
                found[Math.floor(10 * ((at / 4) % map.width) / map.width)] = true;
        return found;
    }""")


def test_the_report_replays_in_a_browser_with_names_as_text(run, browser):
    with visit(browser, (run / "report.html").as_uri()) as page:
        assert SLICE in page.inner_text("#slices h2")
        assert STATION in page.inner_text("#pair")
        assert page.locator("img, #slices h2 b").count() == 0
        assert "4711" in page.inner_text("#versions")
        assert parse_scenario(json.loads(page.text_content("#scenario"))) == parse_scenario(
            SCENARIO
        )
        # The path leaves by one edge and comes back by the other, until the map turns to it.
        columns = path_columns(page)
        assert columns[0] and columns[-1] and not any(columns[3:7])
        page.select_option("#destination", "East")
        columns = path_columns(page)
        assert columns[4] and columns[5] and not columns[0] and not columns[-1]

        box = page.locator("#map").bounding_box()
        page.fill("#find", "sat-0-0")
        for frame, failed, events in ((2, False, 0), (5, True, 2), (9, False, 4)):
            page.fill("#time", str(frame))
            assert page.inner_text("#clock").startswith(f"{frame + 1} s")
            assert ("failed" in page.inner_text("#ports")) == failed
            past = page.locator("#events tr:not(.later)", has_text="sat-0-0 – sat-0-1")
            assert past.count() == events
        page.mouse.click(box["x"] + 5, box["y"] + 5)
        assert page.locator("#inspector").is_hidden()

        page.set_viewport_size({"width": 360, "height": 700})
        page.fill("#time", "20")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_clicking_where_a_satellite_is_selects_it_among_1584(tmp_path, browser):
    scenario = load_scenario("starlink")
    Recorder(tmp_path, scenario, "live").close()
    x, y, z = Network(scenario).sky.positions(1.0)[700]
    lon, lat = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
    with visit(browser, open_run(tmp_path).report().as_uri()) as page:
        box = page.locator("#map").bounding_box()
        across = box["width"] * ((lon - 10 + 180) % 360) / 360
        down = box["height"] / 2 - (lat - 4) * box["width"] / 360
        page.mouse.click(box["x"] + across, box["y"] + down)
        assert page.inner_text("#inspector h2").startswith("sat-31-18 ")
        assert "cut short" in page.inner_text(".note")


def test_a_record_whose_element_file_is_gone_has_all_but_the_map(other, tmp_path, browser):
    shutil.copytree(other, tmp_path, dirs_exist_ok=True)
    with closing(sqlite3.connect(tmp_path / "run.db")) as record, record:
        moved = """json_set(value, '$.constellation', json('{"elements": "gone.tle"}'))"""
        record.execute(f"UPDATE run SET value = {moved} WHERE key = 'scenario'")
    with visit(browser, open_run(tmp_path).report().as_uri()) as page:
        assert "gone.tle" in page.inner_text(".note")
        assert page.locator("#map").is_hidden()
        assert page.locator("#delay canvas, #slices .chart canvas").count() == 2


def test_runs_are_compared_and_exported(run, other, tmp_path, browser):
    call(report, run, other, "--out", tmp_path, "--csv", "--figures", "svg")
    with visit(browser, (tmp_path / "comparison.html").as_uri()) as page:
        assert page.inner_text("#differences").split() == [
            "one0/run",
            "two0/run",
            *("duration_s", "150", "10"),
            *("seed", "4711", "2"),
        ]
        assert "The runs lasted 2 min 30 s, 10 s" in page.inner_text(".note")
        first, second = (open_run(each).summary["delivered_mbps"] for each in (run, other))
        change = f"{second / first - 1:+.1%}".replace("-", "−")
        assert change in page.inner_text("#changes tr:has(th:text-is('delivered_mbps'))")
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate(BROKEN_NUMBERS) == []
        assert page.evaluate("[...document.images].filter((each) => each.naturalWidth).length") == 5
    with (tmp_path / "csv/probes.csv").open(newline="") as stream:
        probes = list(csv.DictReader(stream))
    assert len(probes) == sum(
        rows(each, "SELECT count(*) FROM probes")[0][0] for each in (run, other)
    )
    assert {each["source"] for each in probes} == {f"'{STATION}"}
    words = ElementTree.parse(tmp_path / "figures/allocation.svg").getroot().itertext()
    assert {SLICE, "one0/run", "two0/run"} <= set(words)


def test_an_export_has_its_labels_and_leaves_no_stale_figure(run, other, tmp_path):
    (tmp_path / "figures").mkdir()
    for name in ("round-trip.pdf", "violations.svg", "mine.svg"):
        (tmp_path / "figures" / name).write_text("earlier")
    bare = simulate(SCENARIO | {"probes": {"slice_interval_ms": 0}}, 30, out=tmp_path / "bare")
    call(report, bare.folder, "--out", tmp_path, "--figures", "pdf", "--label", "Ours, δ = 1%")
    left = {
        path.name for path in (tmp_path / "figures").iterdir() if path.read_bytes() == b"earlier"
    }
    assert left == {"mine.svg"} and not (tmp_path / "figures/round-trip.pdf").exists()
    assert "Ours, δ = 1%" in (tmp_path / "figures/throughput.svg").read_text()
    with pytest.raises(InputError, match="each of the 2 runs"):
        call(report, run, other, "--label", "one")


def test_runs_differ_without_colour(run):
    figures = open_run(run, "0").figures(*(open_run(run, str(n)) for n in range(1, 5)))
    for name in ("throughput", "violations"):
        lines = figures[name].axes[0].lines
        looks = {(x.get_marker(), x.get_fillstyle(), str(x._unscaled_dash_pattern)) for x in lines}
        assert len(looks) == 5 * (1 + (name == "violations")) + (name == "violations")


def test_pdf_figures_embed_real_fonts(other):
    call(report, other, "--figures", "pdf")
    figure = (other / "figures/violations.pdf").read_bytes()
    assert figure.startswith(b"%PDF") and b"/FontFile2" in figure and b"/Type3" not in figure


def test_a_bad_folder_is_named_and_nothing_is_written(run, tmp_path):
    with pytest.raises(InputError, match="no run"):
        call(report, run, tmp_path, "--out", tmp_path / "out")
    (tmp_path / "run.db").write_text("not a database")
    with pytest.raises(InputError, match="not a run's record"):
        call(report, tmp_path)
    assert [each.name for each in tmp_path.iterdir()] == ["run.db"]


def test_the_coverage_map_has_the_footprint_of_a_ring():
    share = share_in_sight(Network(parse_scenario(SCENARIO)).sky, 3000)
    latitudes = np.abs(np.arange(-88.5, 90, 3))
    footprint = np.degrees(np.arccos(6371 / 7771 * np.cos(np.radians(10)))) - 10
    always = np.degrees(np.arccos(np.cos(np.radians(footprint)) / np.cos(np.radians(18))))
    assert np.array_equal(share.max(axis=1) > 0, latitudes < footprint)
    assert np.array_equal(share.min(axis=1) == 1, latitudes < always)


@pytest.mark.parametrize("antennas", [2, "unlimited"])
def test_check_plots_the_gaps(tmp_path, antennas):
    ground = {"stations": [{"name": SLICE, "lat": 23, "lon": 0}], "antennas": antennas}
    path = tmp_path / "scenario.json"
    path.write_text(json.dumps({"constellation": SCENARIO["constellation"], "ground": ground}))
    call(check, path, "--duration", 7300, "--plot-file", tmp_path / "plot.svg")
    words = ElementTree.parse(tmp_path / "plot.svg").getroot().itertext()
    (covered,) = (float(word.split()[-1][:-1]) for word in words if word.startswith(f"{SLICE} "))
    # At 23°, a footprint of 26.2° spans ±12.9° of the ring's 36° spacing.
    assert covered == pytest.approx(100 * 12.9 / 18, abs=2)


def test_many_left_out_satellites_are_counted_by_kind():
    stale = [{"name": f"s{n}", "reason": f"stale: {n} days"} for n in range(30)]
    lines = check._left_out([{"name": "d", "reason": "decayed: low"}, *stale])
    assert lines[:2] == ["stale: 30 (s0, s1, s2, ...)", "decayed: 1 (d)"]


def test_the_report_tells_what_each_policy_did(tmp_path):
    folder = simulate("showcase", 100, out=tmp_path / "run").folder
    outcomes = policy_outcomes(open_run(folder), Network(load_scenario("showcase")))
    told = {(each.job, each.policy): each.text for each in outcomes}
    helped = {each.policy: each.help for each in outcomes}
    ((on, off),) = rows(
        folder, "SELECT avg(efficiency), avg(efficiency_without_surface) FROM cells"
    )
    assert on > 2 * off
    assert f"{on:.3g} bit/s/Hz, against {off:.3g}" in told["Surface", "ppo"]
    ((placed,),) = rows(folder, "SELECT detail FROM events WHERE kind = 'placement'")
    assert placed in told["Chain", "taca"]
    blocks = json.loads((folder / "summary.json").read_text())["mean_resource_blocks"]
    assert told["Slicing", "mbrl"].startswith(f"Gave {blocks:.3g} of 200")
    # The twin has no kernel TCP, so it must not speak for QLCC.
    assert (helped["qlcc"], helped["ppo"]) == ("not simulated", "helped")
    assert {helped["taca"], helped["fl-a2c"]} <= {"helped", "level", "mixed", "worse"}
    assert all(each.baseline for each in outcomes if each.policy != "qlcc")
    shown = data_of(open_run(folder).report())["standing"]["policies"]
    assert [each["text"] for each in shown] == [each.text for each in outcomes]


def test_a_record_of_format_1_opens_whole_and_is_left_unchanged(run, tmp_path):
    old = shutil.copytree(run, tmp_path / "old")
    with closing(sqlite3.connect(old / "run.db")) as record:
        record.executescript("DROP TABLE cells; PRAGMA user_version = 1")
    before = (old / "run.db").read_bytes()
    call(report, old, "--csv")
    assert data_of(old / "report.html") == data_of(run / "report.html")
    assert (old / "csv" / "cells.csv").read_text().count("\n") == 1
    assert (old / "run.db").read_bytes() == before
