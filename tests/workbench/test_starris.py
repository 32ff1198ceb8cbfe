import json
import re
import sys

import numpy as np
import pytest
from matplotlib.image import imread

from workbench.cli.main import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, which has the solver loaded already."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["skyslice", *line.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run


def save(**changes):
    """Two elements, one antenna, and one user indoors."""
    arrays = {"incident": [[1e-3], [2e-3j]], "onward": [[1e-3, -1e-3]], "indoor": [1]} | changes
    np.savez("own.npz", **{name: value for name, value in arrays.items() if value is not None})


def test_a_generated_scene_is_solved_plotted_and_can_be_read_back(run):
    code, out, _ = run("starris --elements 16 --indoors 1 --out a --json")
    result = json.loads(out)
    assert code == 0
    assert result["sum_rate_without_surface"] < result["sum_rate"] <= result["bound"]
    assert imread("a/coverage.png").std() > 0.1
    with np.load("a/surface.npz") as surface, np.load("a/scene.npz") as scene:
        facing = np.where(scene["indoor"][:, None], surface["transmit"], surface["reflect"])
        total = scene["direct"] + (facing * scene["onward"]) @ scene["incident"]
        snr = surface["powers_w"] * np.sum(abs(total) ** 2, axis=1) / 10**-13.7
        assert np.log2(1 + snr) == pytest.approx(result["rates"])
        assert surface["powers_w"].sum() == pytest.approx(0.1)
    assert f"Sum rate {result['sum_rate']:.2f}" in run("starris a/scene.npz --out b")[1]


def test_own_channels_give_the_rate_worked_out_by_hand(run):
    save()
    result = json.loads(run("starris own.npz --power-dbm 30 --noise-dbm -90 --json")[1])
    assert result["sum_rate"] == pytest.approx(np.log2(1 + (1e-6 + 2e-6) ** 2 * 1e12))


def test_an_unmet_minimum_rate_is_said_and_the_best_effort_is_kept(run, tmp_path):
    save(min_rates=[20])
    code, _, err = run("starris own.npz --out a")
    assert code == 1
    assert "cannot meet the minimum rate of user 0" in err
    assert (tmp_path / "a" / "surface.npz").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"onward": [[1e-3], [1e-3]]}, "onward has shape (2, 1); it must be (1, 2)"),
        ({"incident": [1e-3, 1e-3]}, "incident has shape (2,)"),
        ({"incident": np.zeros((5000, 1))}, "1 to 4096 elements"),
        ({"onward": [[0, np.nan]]}, "onward[0, 1] is NaN"),
        ({"direct": [[np.inf]]}, "direct[0, 0] is NaN or infinite"),
        ({"direct": [[1e200]]}, "direct reaches 1e+200"),
        ({"onward": [["a", "b"]]}, "onward must be an array of numbers"),
        ({"onward": np.array([None])}, "cannot be read"),
        ({"indoor": None}, "no array 'indoor'"),
        ({"indoor": [2]}, "indoor must hold only"),
        ({"indoor": []}, "no users"),
        ({"drect": [[0]]}, "did you mean 'direct'"),
        ({"min_rates": [-1]}, "min_rates must lie between"),
        ({"format": 2}, "its format is 2"),
    ],
)
def test_bad_channels_are_refused_by_name(run, tmp_path, changes, message):
    save(**changes)
    code, _, err = run("starris own.npz")
    assert code == 2
    assert "own.npz: " in err
    assert message in err
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("starris missing.npz", "missing.npz: cannot be read"),
        ("starris own.npz --elements 9", "--elements is for a generated scene"),
        ("starris --elements 0", "--elements 0: "),
        ("starris --csi-error nan", "--csi-error nan: "),
        ("starris --mode both", "'energy-splitting'"),
        ("starris --policy opt", "no surface 'opt'"),
        ("starris --weights own.npz", "takes no weights"),
        ("starris --out own.npz", "cannot write there"),
        ("train starris --out nowhere/w", "a folder that exists"),
        ("train starris --learning-rate 0", "must be above 0"),
    ],
)
def test_bad_options_are_refused(run, line, message):
    save()
    code, _, err = run(line)
    assert code == 2
    assert message in err


@pytest.mark.thorough
def test_trained_weights_are_the_ones_used(run):
    save(incident=[[1e-3], [2e-3]], onward=[[1e-3, -1e-3], [3e-3j, 1e-3]], indoor=[1, 0])
    code, out, _ = run("train starris --steps 1 --elements 16 --out w")
    assert code == 0
    assert "untrained" in out
    own, shipped = (
        json.loads(run(f"starris own.npz --policy ppo --json {more}")[1])["sum_rate"]
        for more in ("--weights w", "")
    )
    assert own != shipped


def solved(run, options):
    code, out, err = run(f"starris --elements 8 --out a --json {options}")
    assert code == 0, err
    with np.load("a/surface.npz") as surface, np.load("a/scene.npz") as scene:
        return json.loads(out) | {"surface": dict(surface), "scene": dict(scene)}


def test_options_shape_the_scene(run):
    usual = solved(run, "--antennas 3 --indoors 1 --outdoors 4")["scene"]
    assert usual["incident"].shape == (8, 3)
    assert usual["indoor"].tolist() == [False] * 4 + [True]
    assert not usual["direct"][-1].any()
    other = solved(run, "--antennas 3 --indoors 1 --outdoors 4 --frequency-ghz 7 --wall-loss-db 5")
    # Twice the frequency halves the amplitude of a direct link.
    assert other["scene"]["direct"][:-1] == pytest.approx(usual["direct"][:-1] / 2)
    assert other["scene"]["direct"][-1].all()


def test_options_limit_the_hardware(run):
    surface = solved(run, "--phase-bits 2 --coupled-phases")["surface"]
    transmit, reflect = surface["transmit"], surface["reflect"]
    assert (transmit * reflect.conj()).real == pytest.approx(0, abs=1e-9)
    # With four phases, every coefficient lies on the real or the imaginary axis.
    assert np.r_[transmit.real * transmit.imag, reflect.real * reflect.imag] == pytest.approx(
        0, abs=1e-9
    )


def test_a_minimum_rate_lifts_the_weakest_user(run):
    owed = min(solved(run, "")["rates"]) + 0.05
    assert min(solved(run, f"--min-rate {owed}")["rates"]) >= owed - 1e-9


def test_training_takes_the_scene_of_its_options(run):
    def optimum(options):
        code, out, _ = run(f"train starris --steps 1 --elements 4 --indoors 0 --out w {options}")
        assert code == 0
        return float(re.search(r"optimiser +([\d.]+)", out)[1])

    least = optimum("--outdoors 1 --antennas 1")
    assert optimum("--outdoors 3 --antennas 1") > least + 1
    assert optimum("--outdoors 1 --antennas 4") > least + 1
