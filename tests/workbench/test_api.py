"""`import skyslice`, as a script or a notebook uses it."""

import json
import re
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from functools import partial
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from nbclient import NotebookClient
from scipy import stats

import skyslice as api
from skyslice.routes import Routing

ROOT = Path(__file__).parents[2]
SMALL = {
    "time_scale": 10,
    "constellation": {
        "walker": {"inclination_deg": 0, "satellites": 10, "planes": 1, "altitude_km": 1400}
    },
    "ground": {
        "stations": [
            {"name": "Quito", "lat": 0, "lon": -78},
            {"name": "Nairobi", "lat": -1, "lon": 37},
        ]
    },
    "slicing": {"allocator": "headroom"},
    "slices": [
        {
            "name": "video",
            "traffic": [{"kind": "streams", "rate_mbps": 2}],
            "sla": {"rtt_ms": 1, "loss": 0.5},
        }
    ],
}


class Fixed:
    def __init__(self, slices, blocks=7):
        self.blocks = np.full(slices, blocks)

    def allocate(self, requested, context):
        return self.blocks

    def learn(self, violated, peak):
        pass


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def blocks(run):
    return run.summary["mean_resource_blocks"]


def test_importing_loads_nothing():
    script = (
        "import sys; before = set(sys.modules); import skyslice; "
        "print(*set(sys.modules) - before); print(skyslice.load().seed, 'pandas' in sys.modules)"
    )
    loaded, used = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert (loaded, used) == ("skyslice", "1 False")
    assert all(getattr(api, name).__doc__ for name in api.__all__)


def test_a_name_a_file_a_dictionary_and_a_scenario_load_alike(tmp_path):
    overrides = {"slicing.resource_blocks": np.int64(100), "slices.video.delta": 0.2}
    scenario = api.load("default", overrides)
    assert (scenario.slicing.resource_blocks, scenario.slices[0].delta) == (100, 0.2)
    (tmp_path / "a.toml").write_text('extends = "default"')
    for source in (tmp_path / "a.toml", {"extends": "default"}, api.load("default")):
        assert api.load(source, overrides).model_dump() == scenario.model_dump()
    assert api.load("default", ["slicing.resource_blocks=100", "slices.0.delta=0.2"]) == scenario


def test_loading_leaves_the_callers_values_alone():
    given, traffic = json.loads(json.dumps(SMALL)), [{"kind": "bulk"}]
    overrides = {"slices.*.traffic": traffic, "slices.0.traffic.0.size_kb": 5, "seed": 3}
    assert api.load(given, overrides).slices[0].traffic[0].size_kb == 5
    assert (given, traffic) == (SMALL, [{"kind": "bulk"}])


def test_the_api_and_the_command_give_the_same_run(skyslice, tmp_path):
    (tmp_path / "small.json").write_text(json.dumps(SMALL))
    assert skyslice("simulate", "small.json", "--duration", 100, "--out", "cli").returncode == 0
    run = api.simulate(SMALL, duration_s=100)
    assert run.folder.parent == tmp_path / "runs"
    assert run.summary == json.loads((tmp_path / "cli/summary.json").read_text())
    assert run.summary == api.open_run("cli").summary


def test_results_are_data_frames_and_figures():
    run = api.simulate(SMALL, duration_s=100)
    with closing(sqlite3.connect(run.folder / "run.db")) as record:
        names = [name for (name,) in record.execute("SELECT name FROM sqlite_master")]
        assert sorted(names) == sorted(run.tables)
        for name in names:
            assert len(run.table(name)) == len(record.execute(f"SELECT * FROM {name}").fetchall())
    assert run.table("windows")["blocks"].mean() == pytest.approx(blocks(run))
    assert run.query("SELECT count(*) AS n FROM windows WHERE station = ?", "Quito")["n"][0] == 20
    verdicts = run.verdicts.set_index(["station", "objective"])
    assert verdicts["met"]["Quito"].to_dict() == {"rtt_ms": False, "loss": True}
    assert verdicts["measured"]["Quito", "rtt_ms"] == pytest.approx(
        run.summary["sla.video.Quito.rtt_ms"]
    )
    figures = run.figures()
    assert isinstance(figures["allocation"], Figure)
    assert figures["allocation"].axes[0].get_title() == "video"
    assert "Quito" in run.report().read_text()


def test_a_run_without_slas_has_verdicts_with_the_same_columns():
    verdicts = api.simulate(SMALL, 20, overrides={"slices.0.sla": None}).verdicts
    assert (len(verdicts), list(verdicts)[-5:]) == (
        0,
        ["cause", "pool", "detail", "since_s", "met"],
    )


@pytest.mark.parametrize(
    ("policy", "name", "given"),
    [
        (Fixed, "Fixed", 7),
        (partial(Fixed, blocks=9), "Fixed(blocks=9)", 9),
        (lambda slices: Fixed(slices, 11), "lambda", 11),
        ("static", "static", 200),
    ],
)
def test_an_allocator_is_a_name_a_class_or_a_factory(policy, name, given):
    run = api.simulate(SMALL, duration_s=50, allocator=policy)
    assert (blocks(run), set(run.table("windows")["allocator"])) == (given, {name})
    assert run.caveats == []


@pytest.mark.parametrize("engine", ["fluid", "packet"])
def test_a_router_from_the_caller_is_asked_in_the_callers_process(engine):
    asked = []

    class Silent:
        def route(self, graph, demands, load_bps):
            from policies.routing import make_router

            asked.append(len(demands.sources))
            return Routing(make_router("min-hop").route(graph, demands, load_bps).paths)

    run = api.simulate(SMALL, duration_s=50, router=Silent, engine=engine)
    assert len(asked) >= 5
    assert run.caveats == []


def test_a_placer_and_a_surface_come_from_the_caller_too(monkeypatch):
    for kind in ("placer", "surface"):
        monkeypatch.syspath_prepend(ROOT / "examples" / kind)
    import stay_put
    import weakest_first

    for kind, module in (("placer", stay_put), ("surface", weakest_first)):
        path = ROOT / "examples" / kind / "scenario.toml"
        (policy,) = (
            each
            for each in vars(module).values()
            if getattr(each, "__module__", "") == module.__name__
        )
        builtin = (
            {"chaining.placer": "least-loaded"} if kind == "placer" else {"cells.0.policy": "off"}
        )
        given = api.simulate(api.load(path, builtin), 100, **{kind: policy})
        assert given.summary == api.simulate(path, 100).summary


def test_settings_reach_a_policy_and_two_of_them_can_be_compared():
    overrides = {
        "slices.0.traffic": [],
        "probes.slice_interval_ms": 0,
        "slices.0.sla": None,
        "policies.headroom.margin": 20,
        "policies.narrow": {"use": "headroom", "margin": 3},
        "policies.Fixed.blocks": 5,
        "slicing.shadow": ["narrow", Fixed],
    }
    summary = api.simulate(SMALL, 50, overrides=overrides).summary
    prefixes = "", "shadow.narrow.", "shadow.Fixed."
    assert [summary[f"{prefix}mean_resource_blocks"] for prefix in prefixes] == [20, 3, 5]


def test_a_failing_policy_and_an_unused_table_are_told(caplog):
    class Broken(Fixed):
        def allocate(self, requested, context):
            raise KeyError("no")

    run = api.simulate(SMALL, 50, allocator=Broken, overrides={"policies.headrom.margin": 1})
    assert "policies.headrom has no effect" in caplog.text
    assert "a policy failed" in caplog.text
    assert "a policy failed" in run.caveats[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (
            {"overrides": {"policies.headroom.margn": 1}},
            "no setting 'margn'; did you mean 'margin'",
        ),
        ({"overrides": {"policies.headroom.margin": "wide"}}, "constructor raised TypeError"),
        ({"overrides": {"policies.headroom.margin": float("nan")}}, "policies.headroom.margin"),
        ({"overrides": {"policies.headroom.use": "static"}}, "is a built-in allocator"),
        ({"overrides": {"policies.min-delay.x": 1}}, "no setting 'x'"),
        (
            {"overrides": {"policies.Fixed.slices": 3}, "allocator": Fixed},
            "comes from the scenario",
        ),
        ({"overrides": {"slicing.shadow": [lambda: 1, lambda: 2]}}, "both called 'lambda'"),
        ({"overrides": {"slicing.blocks": 1}}, "unknown key 'blocks'"),
        ({"overrides": 5}, "a dictionary"),
        ({"allocator": Fixed(1)}, "its class"),
        ({"allocator": lambda: object()}, r"needs a method allocate"),
        ({"router": Fixed}, r"needs a method route"),
        ({"surface": "off"}, "has none there"),
        ({"duration_s": -1}, "duration_s -1"),
        ({"duration_s": "60"}, "duration_s '60'"),
        ({"engine": "live"}, "no engine 'live'"),
    ],
)
def test_bad_input_is_explained_and_leaves_nothing(tmp_path, options, cause):
    with pytest.raises(api.InputError, match=cause):
        api.simulate(SMALL, **options)
    assert list(tmp_path.iterdir()) == []


def test_a_wrong_table_folder_or_query_is_explained():
    run = api.simulate(SMALL, 20)
    with pytest.raises(api.InputError, match="did you mean 'windows'"):
        run.table("window")
    with pytest.raises(api.InputError, match="no such column"):
        run.query("SELECT nothing_here FROM windows")
    with pytest.raises(api.InputError, match=r"no run\.db"):
        api.open_run("nowhere")


def test_an_interrupted_simulation_keeps_what_it_had(tmp_path):
    def interrupt(done):
        if done >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        api.simulate(SMALL, 100, out="cut", watch=interrupt)
    summary = api.open_run("cut").summary
    assert (summary["complete"], summary["duration_s"], summary["windows"]) == (0, 5, 5)


def test_a_sweep_keeps_records_when_asked_and_its_intervals_are_students():
    vary = {"policies.headroom.margin": np.array([2, 10])}
    options = {"seeds": 3, "duration_s": 100, "workers": 1}
    bare = api.sweep(SMALL, vary, **options)
    with pytest.raises(api.InputError, match="keep_records"):
        bare.table("windows")
    kept = api.sweep(SMALL, vary, keep_records=True, **options)
    pd.testing.assert_frame_equal(kept.runs, bare.runs)
    by_run = kept.table("windows").groupby([*vary, "seed"])["blocks"].mean()
    wanted = stats.ttest_1samp(by_run[10], 0).confidence_interval(0.95)
    found = kept.intervals("mean_resource_blocks").loc[10, "mean_resource_blocks"]
    assert found.tolist() == pytest.approx([by_run[10].mean(), *wanted])
    assert kept.open_run(kept.runs["run"][0]).summary["mean_resource_blocks"] == by_run[2, 1]
    on_disk = pd.read_csv(kept.folder / "results.csv")
    pd.testing.assert_frame_equal(on_disk, kept.results, check_dtype=False)


def test_a_sweep_of_seeds_alone_and_one_whose_runs_fail():
    options = {"seeds": 2, "duration_s": 20, "workers": 1}
    assert api.sweep(SMALL, **options).intervals("windows").iloc[0, 0] == 2
    failed = api.sweep(
        SMALL, {"slicing.allocator": {"bad": lambda: 1 / 0, "good": Fixed}}, **options
    )
    assert len(failed.failures) == 2
    assert list(failed.intervals().index) == ["good"]
    assert "leave out 2 runs" in failed.caveats[0]


@pytest.mark.parametrize(
    "vary", [{"seed": [1]}, {"time_scale": 5}, {"time_scale": []}, {"k": [1, 1]}]
)
def test_a_bad_grid_is_refused(vary):
    with pytest.raises(api.InputError, match="vary"):
        api.sweep(SMALL, vary)


def test_a_policy_that_cannot_leave_its_process_is_refused_before_a_sweep():
    lock = threading.Lock()
    with pytest.raises(api.InputError, match="cannot be sent to another process"):
        api.sweep(SMALL, allocator=lambda slices: lock and Fixed(slices))


def test_a_script_sweeps_its_own_class_on_workers_and_an_edit_is_noticed(tmp_path):
    """The script has no `__main__` guard, so a worker that ran it again would start a sweep."""
    script = f"""
import skyslice
class Mine:
    def allocate(self, requested, context): return [BLOCKS]
    def learn(self, violated, peak): pass
for BLOCKS in (4, 4, 6):
    found = skyslice.sweep({SMALL}, allocator=Mine, seeds=2, duration_s=20, workers=2, advise=print)
    print(found.runs["mean_resource_blocks"].tolist())
"""
    (tmp_path / "script.py").write_text(script)
    printed = subprocess.check_output([sys.executable, "script.py"], text=True)
    assert re.findall(r"\[\d.*|\d+ runs to do", printed) == [
        "[4.0, 4.0]",
        "0 runs to do",
        "[4.0, 4.0]",
        "[6.0, 6.0]",
    ]


@pytest.mark.thorough
def test_the_notebook_ends_in_a_table_with_confidence_intervals(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    notebook = nbformat.read(ROOT / "examples/new_allocator.ipynb", as_version=4)
    for cell in notebook.cells:  # Shorter runs take the same steps.
        cell.source = cell.source.replace("duration_s=1200", "duration_s=400")
    check = "print(sweep.failures, sweep.caveats, sweep.intervals('sla_violation_rate').to_csv())"
    notebook.cells.append(nbformat.v4.new_code_cell(check))
    NotebookClient(notebook, timeout=280).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in each.get("data", ()) for each in outputs) == 2
    printed = outputs[-1]["text"]
    assert printed.startswith("[] []")
    rows = {
        name: figures for name, *figures in (line.split(",") for line in printed.splitlines()[3:-1])
    }
    assert list(rows) == ["PeakHold", "PeakHold(margin=6)", "headroom", "wide-headroom", "forecast"]
    for mean, low, high in rows.values():
        assert float(low) < float(mean) < float(high)
    assert float(rows["wide-headroom"][0]) < float(rows["headroom"][0])
