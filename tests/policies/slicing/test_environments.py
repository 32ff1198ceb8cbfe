import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from policies.slicing import make_allocator
from policies.slicing.env import play
from policies.slicing.labels_env import LabelsEnv
from policies.slicing.paper_env import PaperEnv
from policies.slicing.paper_traffic import (
    LOADS,
    Traffic,
    area_shares,
    blocks_needed,
    draw_traffic,
    spill_over,
)
from skyslice.errors import InputError


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("Slicing", {}),
        ("Slicing", {"load": "censored", "spill": True, "area_share": False, "slices": 3}),
        ("SlicingLabels", {}),
    ],
)
def test_gymnasium_accepts_it(name, settings):
    env = gymnasium.make(f"skyslice/{name}-v0", windows=20, **settings)
    check_env(env.unwrapped, skip_render_check=True)
    env.reset(seed=0)
    steps = [env.step(env.action_space.sample()) for _ in range(20)]
    assert [step[3] for step in steps] == [False] * 19 + [True]
    for _, reward, _, _, info in steps:
        assert info["blocks"].sum() <= 200
        assert reward == -(info["blocks"].sum() + 100 * info["violated"].sum()) / 200


def test_a_user_needs_three_blocks_anywhere_in_reach():
    assert blocks_needed(np.array([0.0, 90.0])).tolist() == [3, 3]


@pytest.mark.parametrize(("load", "users"), [("steady", 5), ("heavy", 30)])
def test_users_are_an_infinite_server_queue(load, users):
    """M/M/∞: a Poisson count, with correlation exp(−10 s / 30 s) from window to window."""
    traffic = draw_traffic(np.random.default_rng(0), LOADS[load](np.arange(40_000)), 5)
    present = traffic.requested.sum(axis=1) / 3
    assert present.mean() == pytest.approx(users, rel=0.03)
    assert present.var() == pytest.approx(users, rel=0.08)
    assert np.corrcoef(present[1:], present[:-1])[0, 1] == pytest.approx(np.exp(-1 / 3), abs=0.02)


def test_loads_follow_their_timetables():
    n = np.arange(1500)
    assert LOADS["diurnal"](n)[[0, 125, 375]] == pytest.approx([1, 1.6, 0.4])
    assert np.flatnonzero(LOADS["step"](n) == 2).tolist() == list(range(500, 1000))
    flashes = [start + k for start in (400, 800, 1200) for k in range(30)]
    assert np.flatnonzero(LOADS["flash"](n) == 3).tolist() == flashes
    with pytest.raises(InputError, match="did you mean 'flash'"):
        PaperEnv("flsh")


def test_area_share_matches_a_circular_segment():
    """Two satellites split the disc along a chord half a radius from its centre."""
    segment = (np.pi / 3 - np.sqrt(3) / 4) / np.pi
    shares = area_shares(np.array([[0, 20 + 0j]]))
    assert shares[0] == pytest.approx([1 - segment, segment], abs=0.005)


def test_peaks_agree_with_admitting_users_one_by_one():
    traffic = draw_traffic(np.random.default_rng(1), np.full(60, 3.0), 4)
    for window in range(60):
        peak, unserved = spill_over(traffic, window, np.full(4, 999))
        assert (peak.tolist(), unserved) == (traffic.peak[window].tolist(), 0)


def test_a_refused_user_asks_the_next_nearest_satellite():
    start, end = np.array([0, 0.1, 0.2, 0.6]), np.array([0.5, 1, 0.3, 1])
    satellites = np.array([[0, 30 + 0j]])
    traffic = Traffic(satellites, np.array([0, 4]), np.zeros(4, complex), start, end, None, None)
    peak, unserved = spill_over(traffic, 0, np.array([3, 3]))
    assert (peak.tolist(), unserved) == ([9, 6], 1)


def test_censoring_hides_the_peak_but_not_the_violation():
    env = PaperEnv("censored", windows=50)
    env.reset(seed=0)
    infos = [env.advance(np.full(5, 4)) for _ in range(50)]
    true = env.traffic.peak[:50]
    np.testing.assert_equal([info["peak"] for info in infos], np.minimum(true, 4))
    np.testing.assert_equal([info["violated"] for info in infos], true > 4)


def test_the_label_environment_shows_no_demand_and_rewards_blocks():
    env = LabelsEnv(windows=200)
    assert env.reset(seed=0)[1]["requested"] is None
    assert env.advance(np.full(5, 9))["peak"] is None
    none, few, many = (
        play(make_allocator("static", slices=5, budget=budget), env, 0).violated.mean()
        for budget in (1, 40, 200)
    )
    assert none > 0.9 > few > 0.1 > many
