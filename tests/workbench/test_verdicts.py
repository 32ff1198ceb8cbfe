"""Broken networks and broken runs, through the command line: none may pass for a sound one."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from benchmarks.live.faults import gap_ms
from benchmarks.live.soak import find_outages
from skyslice import simulate
from skyslice.errors import RunError
from skyslice.network import Network
from skyslice.record.summary import summarise
from skyslice.scenario import load_scenario

SKYSLICE = [sys.executable, "-m", "workbench"]
RELEASED = Path(__file__).parents[1] / "released" / "run"
SCENARIO = """
[constellation]
walker = { inclination_deg = 50, satellites = 48, planes = 8, phasing = 1, altitude_km = 1400 }
[ground]
stations = [
    { name = "Lisbon", lat = 38.7, lon = -9.1 },
    { name = "Madrid", lat = 40.4, lon = -3.7 },
    { name = "Sydney", lat = -33.9, lon = 151.2 },
    { name = "Canberra", lat = -35.3, lon = 149.1 },
]
[[slices]]
name = "a"
traffic = [{ kind = "permutation", rate_mbps = 0.2 }]
sla = { rtt_ms = 400, loss = 0.01, availability = 0.99, throughput_mbps = 0.15 }
"""
DEAD_LINKS = "links.changes=[{at_s=2, loss=1}]"
NO_PROBES = "probes={path_interval_ms=0, slice_interval_ms=0}"
TCP = "slices.a.traffic.0.protocol=tcp"
#: An ordinary account that owns the test's files, for which a folder's permissions count.
ORDINARY = ["unshare", "--user", "--map-user=54321"] if os.geteuid() == 0 else []


@pytest.fixture
def scenario(tmp_path):
    (path := tmp_path / "scenario.toml").write_text(SCENARIO)
    return path


def simulated(scenario, *overrides):
    network = Network(load_scenario(scenario, overrides))
    return network, simulate(network.scenario, 20, out=scenario.with_name("out")).folder


@pytest.mark.parametrize(
    ("sla", "overrides", "figure", "cause"),
    [
        ("availability=0.999", ["constellation.lasers=false"], 0, "coverage"),
        ("rtt_ms=400", [DEAD_LINKS], None, "link"),
        ("jitter_ms=50", [DEAD_LINKS], None, "link"),
        ("loss=0.01", [DEAD_LINKS, TCP, NO_PROBES], 0.9, "link"),
        ("loss=0.01", ["links.ground.loss=0.05", TCP, NO_PROBES], 0.0975, "link"),
        ("throughput_mbps=50", ["slices.a.traffic=[]"], None, "unmeasured"),
    ],
)
def test_a_broken_network_misses_its_sla(scenario, sla, overrides, figure, cause):
    summary = summarise(simulated(scenario, f"slices.a.sla={{{sla}}}", *overrides)[1])
    key = f"sla.a.Lisbon.{sla.partition('=')[0]}"
    assert (summary["sla_met"], summary[f"{key}.cause.{cause}"]) == (0, 1)
    assert summary.get(key) == pytest.approx(figure, abs=0.02)


def test_the_exit_status_tells_a_sound_network_from_a_broken_one(scenario, skyslice):
    command = "simulate", scenario, "--duration", 20, "--require-sla"
    assert skyslice(*command).returncode == 0
    assert skyslice(*command, "--set", DEAD_LINKS).returncode == 3


def test_idle_pools_do_not_dilute_the_violation_rate_and_the_worst_is_named(scenario, skyslice):
    # A block carries a few Mbit/s, so a pool of one is always short of 50.
    flood = 'kind="many-to-one", sources=["Lisbon"], destinations=["Madrid"], rate_mbps=50'
    overrides = f"slices.a.traffic=[{{{flood}}}]", "slicing.resource_blocks=1"
    words = [word for each in overrides for word in ("--set", each)]
    done = skyslice("simulate", scenario, "--duration", 20, "--out", "out", *words)
    summary = json.loads(scenario.with_name("out").joinpath("summary.json").read_text())
    with closing(sqlite3.connect(scenario.with_name("out") / "run.db")) as database:
        query = "SELECT avg(violated) FROM windows WHERE station || direction IN (?, ?)"
        ((loaded,),) = database.execute(query, ["Lisbonuplink", "Madriddownlink"])
    assert summary["sla_violation_rate"] == pytest.approx(loaded)
    assert summary["worst_pool_violation_rate"] == 1
    assert "short of blocks in 20 of 20 windows" in done.stdout


def test_the_soaks_outages_and_the_gaps_can_be_found_and_need_probes(scenario):
    changes = "links.changes=[{at_s=5, between=['Lisbon'], loss=1}, {at_s=8, loss=0}]"
    network, folder = simulated(scenario, changes)
    assert [seconds for seconds, *_ in find_outages(network, folder)] == pytest.approx([3] * 3)
    with pytest.raises(RunError, match="only 0 probes"):
        gap_ms(folder, 30, 34)


def test_a_simulation_that_is_stopped_is_not_met(scenario):
    summary = simulate(
        scenario, 20, out=scenario.with_name("out"), watch=lambda done: done >= 0.5
    ).summary
    assert (summary["complete"], summary["duration_s"], summary["sla_met"]) == (0, 10, 0)


def test_one_that_is_stopped_before_it_begins_leaves_its_folder_free(scenario):
    out = scenario.with_name("out")
    with pytest.raises(RunError, match="before anything was measured"):
        simulate(scenario, 20, out=out, watch=lambda _: True)
    assert list(out.iterdir()) == []
    assert simulate(scenario, 2, out=out).summary["complete"] == 1


@pytest.mark.parametrize("module", ["pydantic_core", "llvmlite", "_sqlite3"])
def test_ctrl_c_while_a_library_loads_leaves_no_traceback(scenario, module):
    command = [*SKYSLICE, "simulate", "--duration", "1e6", "--out", scenario.with_name("out")]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        while module not in Path(f"/proc/{process.pid}/maps").read_text():
            assert process.poll() is None
            time.sleep(0.001)
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=200)[1]
    assert (process.returncode in (0, 130), b"Traceback" in errors) == (True, False)


@pytest.mark.parametrize("is_released", [False, True])
def test_a_finished_record_is_read_from_a_read_only_folder(scenario, tmp_path, is_released):
    folder = shutil.copytree(RELEASED, tmp_path / "old") if is_released else simulated(scenario)[1]
    folder.chmod(0o555)
    if not is_released:
        script = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('SELECT * FROM probes')"
        subprocess.run([*ORDINARY, sys.executable, "-c", script, folder / "run.db"], check=True)
    subprocess.run([*ORDINARY, *SKYSLICE, "report", folder, "--out", tmp_path], check=True)
    assert (tmp_path / "report.html").stat().st_size > 10_000


def test_report_rebuilds_a_missing_summary(scenario, skyslice):
    path = simulated(scenario)[1] / "summary.json"
    before = path.read_text()
    path.unlink()
    assert skyslice("report", path.parent).returncode == 0
    assert path.read_text() == before


def test_a_record_that_the_first_release_wrote_opens_whole_and_unchanged(skyslice, tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "old")
    then, now = json.loads((folder / "summary.json").read_text()), summarise(folder)
    # Errors now keep their sign, which shows that this run's packets were too fast.
    assert then.pop("rtt_error_p50_ms") > 0 > now["rtt_error_p50_ms"]
    assert then.pop("rtt_error_p95_ms") > now["rtt_error_p95_ms"]
    # A percentile is now one of the round trips, and no longer lies between two of them.
    assert {key: now[key] for key in then} == pytest.approx(then, rel=0.02)
    assert (now["complete"], now["windows_unjudged"]) == (1, 1)
    assert skyslice("report", folder, "--csv").returncode == 0
    with closing(sqlite3.connect(f"file:{folder / 'run.db'}?immutable=1", uri=True)) as database:
        for table in ("probes", "windows", "flows", "emulator", "flow_results"):
            ((rows,),) = database.execute(f"SELECT count(*) FROM {table}")
            assert (folder / "csv" / f"{table}.csv").read_text().count("\n") - 1 == rows > 0
    assert (folder / "run.db").read_bytes() == (RELEASED / "run.db").read_bytes()


def test_a_sweep_says_when_its_seeds_change_nothing(scenario, skyslice):
    options = "--set", "slices.a.traffic=[]", "--seeds", 2, "--duration", 3, "--workers", 1
    done = skyslice("sweep", scenario, *options, "--set", "slicing.allocator=static")
    assert "The seeds changed nothing" in done.stdout
    assert "± 0" not in done.stdout
