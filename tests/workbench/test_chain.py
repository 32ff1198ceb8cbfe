import json
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from skyslice.errors import InputError
from workbench.cli.main import build_app

MANUAL = (Path(__file__).parents[2] / "docs" / "chaining.md").read_text()


def example(language):
    return re.search(f"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command in this process, beside the manual's scenario."""
    monkeypatch.chdir(tmp_path)
    Path("secure.toml").write_text(example("toml"))

    def invoke(line):
        result = CliRunner().invoke(build_app(), line.split(), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return invoke


def only_chain(output):
    (chain,) = json.loads(output)["chains"]
    return chain


def test_the_manuals_example_prints_what_it_shows(run):
    line, shown = example("console").removeprefix("$ skyslice ").split("\n", 1)
    assert run(line) == shown


def test_the_parts_add_up_and_the_way_is_that_of_the_paths_command(run):
    chain = only_chain(run("chain secure.toml --at 300 --json"))
    parts = ("propagation_ms", "processing_ms", "links_ms", "fronthaul_ms")
    assert sum(chain[part] for part in parts) == pytest.approx(chain["delay_ms"])
    rtt_ms = float(run("paths secure.toml --at 300").splitlines()[1].split(",")[2])
    assert chain["propagation_ms"] - chain["detour_ms"] == pytest.approx(rtt_ms / 2)
    assert [each["kind"] for each in chain["functions"]] == ["firewall", "monitor"]


def test_stations_out_of_reach_are_reported(run):
    hidden = "secure.toml --set ground.min_elevation_deg=89.9"
    assert "no path joins" in run(f"chain {hidden}")
    assert only_chain(run(f"chain {hidden} --json"))["placed"] is False


def test_the_manuals_placer_runs(run, monkeypatch):
    Path("nearest.py").write_text(example("python"))
    monkeypatch.syspath_prepend(Path.cwd())
    chain = only_chain(run("chain secure.toml --json --set chaining.placer=nearest:Nearest"))
    assert len({each["satellite"] for each in chain["functions"]}) == 1


def test_training_gives_weights_that_place_and_transfer(run):
    heavy = "secure.toml --set slices.0.chain.rate_mbps=12"
    alone = f"chain {heavy} --json --set chaining.placer=taca-paper --set chaining.learning_steps=0"
    assert only_chain(run(alone))["fallback"]
    assert "(0 overloaded)" in run(f"train taca {heavy} --paper --steps 20000 --out first")
    run(f"train taca {heavy} --steps 1 --source first --out second")
    assert not only_chain(run(f"{alone} --set chaining.weights=second"))["fallback"]


def test_a_guide_for_one_scenario_places_chains_of_any_name_and_length(run):
    assert "(0 overloaded)" in run("train taca secure.toml --steps 160 --out guide")
    longer = 'slices.0.chain.functions=[{kind="monitor"},{kind="monitor"},{kind="monitor"}]'
    keys = "slices.0.name=other", "chaining.placer=taca", "chaining.weights=guide", longer
    chain = only_chain(run(f"chain secure.toml --json --set {' --set '.join(keys)}"))
    assert (len(chain["functions"]), chain["fallback"]) == (3, False)
    with pytest.raises(InputError, match="is a guide"):
        run("train taca secure.toml --paper --source guide")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("chain default", "default: no slice has a chain"),
        ("chain secure.toml --at nan", "--at nan"),
        ("train taca --paper", "name the scenario"),
        ("train taca default", "no slice has a chain"),
        ("train taca secure.toml --out missing/weights", "a folder that exists"),
        ("train taca secure.toml --source secure.toml", "cannot be read as safetensors"),
        ("train taca secure.toml --set links.ground.rate_mbps=1", "do not fit"),
    ],
)
def test_bad_input_is_refused(run, line, cause):
    with pytest.raises(InputError, match=cause):
        run(line)


def test_a_chain_that_cannot_fit_exits_2_naming_the_resource(run, skyslice):
    result = skyslice("chain", "secure.toml", "--set", "chaining.cpu_mhz=10")
    assert result.returncode == 2
    assert re.fullmatch(r"skyslice: secure.toml: slices.0.chain.* CPU has 10; .*\n", result.stderr)
