import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from policies.starris import Answer, Cell, check_cell
from skyslice.errors import InputError
from skyslice.scenario import load_scenario
from skyslice.scenario.cells import CellSettings

SLICES = ("video", "web", "iot")


def cell(seed=1, **settings):
    return Cell(CellSettings(**{"station": "Tokyo", **settings}), SLICES, seed)


@pytest.fixture
def own_policy(monkeypatch):
    """Installs `own:Even`, which splits everything evenly and records what it is given."""

    class Even:
        changes, seen = {}, []

        def configure(self, channels, rules):
            users, elements = channels.onward.shape
            half = [0.5**0.5] * elements
            answer = Answer(half, half, [1 / users] * users)
            self.seen.append((channels, rules))
            return replace(answer, **self.changes) if self.changes is not None else None

    module = type(sys)("own")
    module.Even = Even
    monkeypatch.setitem(sys.modules, "own", module)
    return Even


def test_a_slice_gets_the_rate_that_its_users_can_all_share(own_policy):
    users = {"video": {"indoors": 2, "min_rate": 3}, "web": {"indoors": 0, "outdoors": 0}}
    efficiency = cell(policy="own:Even", users=users).step(0)
    channels, rules = own_policy.seen[0]
    assert channels.indoor.tolist() == [False, True, True, False, True]
    assert rules.min_rates.tolist() == [3, 3, 3, 0.5, 0.5]
    total = channels.direct + 0.5**0.5 * channels.onward @ channels.incident
    blocks_per_bit = 1 / np.log2(1 + np.linalg.norm(total, axis=1) ** 2 / 5)
    expected = [3 / blocks_per_bit[:3].sum(), np.inf, 2 / blocks_per_bit[3:].sum()]
    assert efficiency == pytest.approx(expected)


def test_a_policy_cannot_change_the_channels_that_it_is_scored_on(own_policy):
    honest, configure = cell(policy="own:Even").step(0), own_policy.configure

    def scaling(self, channels, rules):
        channels.onward[:] *= 100
        return configure(self, channels, rules)

    own_policy.configure = scaling
    assert cell(policy="own:Even").step(0).tolist() == honest.tolist()


def test_a_user_with_no_power_stops_its_slice(own_policy):
    own_policy.changes = {"powers": [0, 0.2, 0.2, 0.2, 0.2, 0.2]}
    assert (cell(policy="own:Even").step(0) > 0).tolist() == [False, True, True]


def test_channels_depend_on_seed_station_and_window_alone(own_policy):
    # This policy ignores its estimates, so only the true channels can change its rates.
    first, second = cell(policy="own:Even"), cell(policy="own:Even", csi_error=0.5)
    first.step(0)
    assert first.step(7).tolist() == second.step(7).tolist()
    first = cell()
    for other in (first.step(8), cell(seed=2).step(7), cell(station="Lima").step(7)):
        assert not np.allclose(other, first.step(7), atol=1e-2)


def test_the_surface_is_what_brings_service_indoors():
    on, learned, off = cell(), cell(policy="ppo"), cell(policy="off")
    for window in range(20):
        assert min(on.step(window).min(), learned.step(window).min()) > 4
        assert 0 < off.step(window).min() < 0.5
        assert on.unmet_users.sum() == 0 < off.unmet_users.sum()


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        (None, {}, "returned NoneType"),
        ({"transmit": [1, 0]}, {}, r"transmit has shape \(2,\); it must be \(3,\)"),
        ({"reflect": [0, np.nan, 0]}, {}, r"reflect\[1\] is NaN"),
        ({"reflect": "wide"}, {}, "reflect must be an array of numbers"),
        ({"reflect": [0, 0, 0.8]}, {}, "element 2 sends out more energy"),
        ({"powers": [0.2] * 6}, {}, "powers add up to 1.2"),
        ({"powers": [-1, 2, 0, 0, 0, 0]}, {}, r"powers\[0\] is negative"),
        ({"powers": [0.1j] * 6}, {}, "real numbers"),
        ({}, {"mode": "mode-switching"}, "both transmits and reflects"),
        ({}, {"coupled_phases": True}, "not 90° apart"),
        ({"reflect": [0.5j] * 3}, {"phase_bits": 1}, "1 bits cannot set"),
        ({}, {"mode": "time-switching"}, "give transmit_time"),
        ({"transmit_time": 2}, {"mode": "time-switching"}, "between 0 and 1"),
    ],
)
def test_an_unlawful_answer_is_refused(own_policy, changes, settings, message):
    own_policy.changes = changes
    with pytest.raises(InputError, match=f"surface 'own:Even': .*{message}"):
        cell(policy="own:Even", elements=3, **settings).step(0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"users": {"vidoe": {}}}, "no slice 'vidoe'; did you mean 'video'"),
        ({"indoors": 0, "outdoors": 0}, "no users"),
        ({"indoors": 1000}, "over the limit"),
        ({"policy": "optimizer"}, "did you mean 'optimiser'"),
        ({"policy": "ppo", "weights": __file__}, "cannot be read as weights"),
    ],
)
def test_a_cell_that_cannot_run_is_refused(settings, message):
    with pytest.raises(InputError, match=f"the cell at Tokyo: .*{message}"):
        check_cell(CellSettings(station="Tokyo", **settings), SLICES)


def test_the_table_is_read_from_a_scenario():
    table = 'cells=[{station = "Tokyo", users = {iot = {indoors = 3}}, %s}]'
    assert load_scenario("default", [table % "phase_bits = 2"]).cells[0].users["iot"].indoors == 3
    with pytest.raises(InputError, match="phase_bits of 2 or more"):
        load_scenario("default", [table % "phase_bits = 1, coupled_phases = true"])


def test_checking_needs_no_numba_and_ppo_needs_no_torch():
    script = """
import sys
from policies.starris import Cell, check_cell
from skyslice.scenario.cells import CellSettings
settings = CellSettings(station="Tokyo", policy="ppo", elements=7)
check_cell(settings, ["a"])
assert not {"numba", "torch"} & set(sys.modules)
Cell(settings, ["a"], 1).step(0)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
