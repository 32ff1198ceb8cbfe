"""Every policy trains on a scenario, a scenario names the result, and the file says what it saw."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import skyslice as api
from policies.provenance import read_provenance
from policies.routing.packets.episodes import draw_episode
from skyslice.errors import InputError
from skyslice.network import Network
from tests.scenarios import ACCESS, LIGHT
from workbench.cli.main import build_app
from workbench.learning.tcp_paths import tcp_paths

CELL = '--set \'cells=[{station="London", elements=8, policy="ppo"}]\''


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(line):
        words = shlex.split(line)
        return CliRunner().invoke(build_app(), words, prog_name="skyslice", catch_exceptions=False)

    return lambda line: invoke(line).stdout


def arrays(path):
    with np.load(path) as stored:
        return {key: stored[key].tolist() for key in stored}


@pytest.mark.thorough
def test_the_recorded_command_makes_the_same_file_again(run):
    run(f"train qlcc {LIGHT} --generations 2 --links 1 --workers 1 --set time_scale=5")
    record = read_provenance(Path("qlcc.npz"))
    assert record["scenario"]["time_scale"] == 5
    assert record["command"] in run("weights qlcc.npz")
    run(record["command"].removeprefix("skyslice") + " --workers 1 --out again.npz")
    assert arrays("again.npz") == arrays("qlcc.npz")


def test_each_shipped_file_records_the_command_that_the_manual_gives(run):
    manual = (Path(__file__).parents[2] / "docs" / "learning.md").read_text()
    records = json.loads(run("weights --json"))
    assert len(records) == 5
    for record in records.values():
        assert f"\n{record['command']}\n" in manual


def test_weights_without_a_record_and_files_that_are_none(run):
    released = Path(__file__).parents[1] / "released"
    assert "does not record" in run(f"weights {released / 'qlcc.npz'}")
    with pytest.raises(InputError, match="cannot be read as weights"):
        run(f"weights {released / 'small.toml'}")


def test_trained_allocators_start_where_a_long_run_ends(run):
    run(f"train allocators {LIGHT} --duration 600")
    cold, warm = (
        api.simulate(LIGHT, 10, overrides=keys).table("windows").query("shadow == 0")
        for keys in ({}, {"slicing.warm_start": Path("allocators.npz").resolve()})
    )
    assert warm["blocks"].mean() < 0.8 * cold["blocks"].mean()
    assert read_provenance(Path("allocators.npz"))["scenario"]["slices"]


def test_a_surface_trains_for_a_scenarios_cell(run):
    assert "Saved" in run(f"train starris {LIGHT} {CELL} --steps 1")
    assert read_provenance(Path("starris.safetensors"))["scenario"]["cells"][0]["elements"] == 8


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train starris default", "no surface"),
        (f"train starris default {CELL} --elements 9", "--set cells.0.elements"),
        (f"train starris default {CELL} --station Tokyo", "has a cell: London"),
        ("train qlcc --set seed=2", "name one"),
        ("train fl-a2c --out absent/a.npz", "folder that exists"),
        ("train allocators default --duration -1", "above 0"),
    ],
)
def test_bad_input(run, line, cause):
    with pytest.raises(InputError, match=cause):
        run(line)


def test_qlccs_links_have_the_delay_that_the_twins_probes_measure(tmp_path):
    keys = {"access.model": "starlink", "slices.0.max_mbps": 7, "radio.preset": "vsat"}
    scenario = api.load(ACCESS, keys)
    links = tcp_paths(Network(scenario))
    probes = api.simulate(scenario, 60, out=tmp_path).table("probes").query("kind == 'path'")
    round_trip_ms = 2e3 * np.mean([link.trace.delay_s.mean() for link in links])
    assert round_trip_ms == pytest.approx(probes["rtt_ms"].mean(), rel=0.03)
    assert {(link.rate_bps, link.handovers_s[1]) for link in links} == {(7e6, 15)}


def test_fl_a2cs_own_episodes_have_the_scenarios_traffic():
    flood = {"kind": "many-to-one", "destinations": ["Tokyo"], "rate_mbps": 1}
    keys = {"slices": [{"name": "s", "traffic": [flood]}]}
    world = draw_episode(Network(api.load(LIGHT, keys)), np.random.default_rng(0), own_traffic=True)
    assert (len(set(world.demands.sources)), len(set(world.demands.destinations))) == (5, 1)


def test_fl_a2c_trains_on_an_access_network(run):
    traffic = {"slices.0.traffic": [{"kind": "permutation", "rate_mbps": 1}]}
    Path("access.json").write_text(api.load(ACCESS, traffic).model_dump_json())
    run("train fl-a2c access.json --episodes 2 --generations 1")
    keys = {"policies.fl-a2c.weights": "fl-a2c.npz"}
    summary = api.simulate("access.json", 5, overrides=keys, router="fl-a2c").summary
    assert summary["policy_fallbacks"] == 0 < summary["delivered_mbps"]
