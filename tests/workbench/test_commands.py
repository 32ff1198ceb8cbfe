"""What `check`, `run` and their neighbours say before anything starts."""

import json
import os

import pytest


def test_check_reports_coverage_and_handovers(skyslice):
    report = json.loads(skyslice("check", "default", "--json", "--duration", 900).stdout)
    assert (report["satellites"], report["lasers"], report["left_out"]) == (48, 96, [])
    assert [each["covered"] for each in report["coverage"]] == [1] * 6
    assert report["handovers"] >= 10
    assert report["handovers_without_overlap"] == 0


def test_check_says_when_time_runs_too_fast_for_an_overlap(skyslice):
    done = skyslice("check", "default", "--set", "time_scale=100", "--set", "handover.overlap_s=6")
    assert "no room for an overlap" in done.stdout


def test_a_single_plane_is_valid_and_shows_its_gaps(skyslice):
    shell = "constellation.walker={inclination_deg=50, satellites=12, planes=1, altitude_km=1400}"
    report = json.loads(skyslice("check", "default", "--json", "--set", shell).stdout)
    assert report["lasers"] == 12
    assert any(each["gaps"] for each in report["coverage"])


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["check", "nowhere.toml"], "nowhere.toml: not a file"),
        (["run", "--duration", "0"], "above 0"),
        (["run", "--set", "ground.antennas=unlimited"], "give a number"),
        (["emulate", "--controller", "6653"], "HOST:PORT"),
        (["emulate", "--tls-key", "key.pem"], "TLS needs all of"),
        (["hosts", "--run", "nowhere"], "no run of yours is up in nowhere"),
    ],
)
def test_bad_input_exits_2_and_leaves_nothing(skyslice, tmp_path, words, expected):
    done = skyslice(*words)
    assert (done.returncode, expected in done.stderr, "Traceback" in done.stderr) == (
        2,
        True,
        False,
    )
    assert list(tmp_path.iterdir()) == []


def test_a_missing_program_is_named_with_its_package(skyslice):
    done = skyslice("run", env=os.environ | {"PATH": "/nowhere"})
    assert done.returncode == 2
    assert "mnexec" in done.stderr
    assert "sudo apt install" in done.stderr


@pytest.mark.parametrize("line", ["exec london-iot -- true", "hosts", "fault satellite sat-0-0"])
def test_commands_for_a_run_that_is_up_load_none_of_the_model(skyslice, line):
    """They share the machine with that run, and a script may start dozens at once."""
    command, *rest = line.split()
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    said = skyslice(command, "--run", "nowhere", *rest, env=environment).stderr
    assert "no run of yours is up" in said and " typer" in said
    assert " numpy" not in said
