import csv
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from scipy import stats

import skyslice as api
from emulation.live.controller_process import free_port
from skyslice.errors import InputError, RunError
from workbench.cli.sweep_view import parse_axes, present_sweep
from workbench.engines import EngineName
from workbench.sweeps.estimates import estimate
from workbench.sweeps.grid import plan_trials
from workbench.sweeps.trials import run_live
from workbench.workers import Lost, open_workers

EXAMPLE = Path(__file__).parents[2] / "examples/allocator"
SCENARIO = str(EXAMPLE / "scenario.toml")


def sweep(out, *vary, seeds=2, scenario=SCENARIO, workers=1):
    options = {"seeds": seeds, "duration_s": 50, "workers": workers, "advise": print}
    present_sweep(api.sweep(scenario, parse_axes(vary), out=out, **options), [])
    with (out / "runs.csv").open() as file:
        return list(csv.DictReader(file))


def test_values_keep_their_own_commas():
    option = 'k = 1, [2, 3],{a = 1, b = [","]},"x,y",mod:Class,São Paulo'
    values = ["1", "[2, 3]", '{a = 1, b = [","]}', '"x,y"', "mod:Class", "São Paulo"]
    assert list(parse_axes([option])["k"]) == values


@pytest.mark.parametrize("option", ["k", "=1", "k=1,,2", "k=[1,2", "k=1,1", "seed=1,2"])
def test_a_bad_axis_is_refused(option):
    with pytest.raises(InputError, match="--vary"):
        parse_axes([option])


def test_every_point_is_checked_first(tmp_path):
    with pytest.raises(InputError, match=r"slicing.allocator=statik.*did you mean 'static'"):
        sweep(tmp_path / "out", "slicing.allocator=static,statik")
    assert not (tmp_path / "out").exists()


def test_the_interval_is_students():
    values = [1.0, 2.5, 2.0, 4.0]
    wanted = stats.ttest_1samp(values, 0).confidence_interval(0.95)
    assert estimate(values)[2:] == pytest.approx(wanted)
    assert estimate([3.0]) == (1, 3.0, None, None)


def test_a_sweep_resumes_and_notices_an_edited_policy(tmp_path, capsys):
    scenario = tmp_path / "scenario.toml"
    shutil.copy(SCENARIO, scenario)
    source = Path(shutil.copy(EXAMPLE / "peak_hold.py", tmp_path / "edited.py"))
    arguments = tmp_path / "out", "slicing.allocator=edited:PeakHold,static"
    first = sweep(*arguments, scenario=str(scenario))
    assert len({(row["delivered_mbps"], row["mean_resource_blocks"]) for row in first}) == 4
    (tmp_path / "out/runs" / f"{first[1]['run']}.json").write_text('{"form')
    assert sweep(*arguments, seeds=3, scenario=str(scenario))[:4] == first
    assert "3 runs to do; 3 are already done" in capsys.readouterr().out
    source.write_text(source.read_text() + "# changed\n")
    sweep(*arguments, scenario=str(scenario))
    assert "2 runs to do; 2 are already done" in capsys.readouterr().out


def test_a_run_that_fails_costs_no_other(tmp_path):
    shutil.copy(SCENARIO, tmp_path)
    (tmp_path / "broken.py").write_text(
        "from policies.slicing.baselines import Static\n"
        "class Broken(Static):\n    def __init__(self): 1 / 0\n"
    )
    with pytest.raises(RunError, match=r"2 runs failed.*ZeroDivisionError.*broken.py, line 3"):
        sweep(
            tmp_path, "slicing.allocator=broken:Broken,static", scenario=f"{tmp_path}/scenario.toml"
        )
    assert "static,delivered_mbps,2," in (tmp_path / "results.csv").read_text()


def test_a_killed_process_loses_no_job(tmp_path):
    once = f"test -e {tmp_path}/died || {{ touch {tmp_path}/died; kill -9 $PPID; }}; echo again"
    with open_workers(2) as workers:
        assert workers.map(subprocess.getoutput, ["echo 1", once, "echo 3"]) == ["1", "again", "3"]
        assert (tmp_path / "died").exists()
        found = dict(workers.completed(subprocess.getoutput, ["kill -9 $PPID", "echo 2"]))
    assert found == {0: Lost(), 1: "2"}


def test_an_interrupted_sweep_keeps_its_runs_which_equal_the_serial_ones(tmp_path):
    command = ["sweep", SCENARIO, "--seeds", "5000", "--duration", "50", "--out", tmp_path]
    with subprocess.Popen(
        [sys.executable, "-m", "workbench", *command, "--workers", "2"]
    ) as process:
        while len(list(tmp_path.glob("runs/*-[12].json"))) < 2:
            assert process.poll() is None
            time.sleep(0.05)
        os.kill(process.pid, signal.SIGTERM)
    assert process.returncode == 130
    with (tmp_path / "runs.csv").open() as file:
        assert list(csv.DictReader(file))[:2] == sweep(tmp_path / "serial")


@pytest.mark.parametrize(("shares", "counts"), [([0.4, 0.01], True), ([0.4, 0.3, 0.2], False)])
def test_an_overloaded_live_run_is_repeated(tmp_path, monkeypatch, shares, counts):
    coming = iter(shares)

    def play(engine, end_s, out):
        out.mkdir()
        return SimpleNamespace(summary={"complete": 1, "overloaded_share": next(coming)})

    monkeypatch.setattr("emulation.live.engine.LiveEngine", lambda *_: None)
    monkeypatch.setattr("workbench.sweeps.trials.play", play)
    outcome = run_live(*plan_trials(SCENARIO, [], {}, 1, EngineName.LIVE, 5), tmp_path)
    assert outcome.attempts == len(shares) == len(list(tmp_path.iterdir()))
    assert outcome.summary == ({"complete": 1, "overloaded_share": 0.01} if counts else {})
    assert ("overloaded for 20%" in outcome.failure) != counts


def test_a_missing_cluster_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    for address, cause in ((f"127.0.0.1:{free_port()}", "nothing answers"), ("auto", "HOST:PORT")):
        with pytest.raises(InputError, match=cause), open_workers(ray_address=address):
            pass


def test_simulate_judges_slas_and_says_why_a_policy_gave_way(skyslice, tmp_path):
    shutil.copy(SCENARIO, tmp_path)
    (tmp_path / "peak_hold.py").write_text(
        (EXAMPLE / "peak_hold.py").read_text().replace("1.25 *", "-9 *")
    )
    sla = "slices.video.sla={rtt_ms=1}"
    done = skyslice("simulate", "scenario.toml", "--duration", 50, "--set", sla, "--require-sla")
    assert done.returncode == 3
    assert "MISSED" in done.stdout
    assert "peak_hold:PeakHold gave way to headroom" in done.stdout
