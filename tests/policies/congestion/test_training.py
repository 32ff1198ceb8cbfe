import gymnasium
import numpy as np
from gymnasium.utils.env_checker import check_env

from policies.congestion.layout import GAINS, SHAPE
from policies.congestion.links import draw_episodes
from policies.congestion.qlearning import advantages, q_values
from policies.congestion.records import DECISION
from policies.congestion.simulator import Link
from policies.congestion.tables import read_table
from policies.congestion.training import (
    Settings,
    _ascent,
    nearest_actions,
    score,
    smooth_basis,
    train,
)


def test_q_learning_finds_a_known_optimum_whose_reward_comes_late():
    rng = np.random.default_rng(0)
    best = {0: 2, np.prod(SHAPE) - 1: 9}
    log = np.zeros(200_000, DECISION)
    log["state"] = rng.choice(list(best), len(log))
    log["action"] = rng.integers(len(GAINS), size=len(log))
    miss = np.abs(log["action"] - np.where(log["state"], 9, 2))
    log["reward"] = np.roll(-miss, 3) + rng.normal(size=len(log))
    chosen = q_values(*advantages([log], 0.8)).argmax(axis=-1).ravel()
    assert {state: chosen[state] for state in best} == best


def test_the_command_trains_repeatably(skyslice, tmp_path):
    done = skyslice("train", "qlcc", "--seed", 3, "--generations", 6, "--links", 2)
    assert done.returncode == 0, done.stderr
    table = read_table(tmp_path / "qlcc.npz")
    assert np.array_equal(table, train(Settings(search_generations=6, links=2), 3).table)


def test_the_search_lifts_a_table_that_starves_the_link():
    rng, gains = np.random.default_rng(1), np.full(np.prod(SHAPE), 900.0)
    unseen = draw_episodes(rng, 3)
    before = score(nearest_actions(gains), unseen)
    for _ in range(8):
        gains += 3 * _ascent(gains, smooth_basis(), draw_episodes(rng, 4), rng)
    assert score(nearest_actions(gains), unseen) > before + 0.1


def test_a_bad_destination_is_refused_before_training(skyslice):
    done = skyslice("train", "qlcc", "--out", "absent/table.npz")
    assert (done.returncode, "folder that exists" in done.stderr) == (2, True)


def test_environment_passes_the_checker():
    check_env(gymnasium.make("skyslice/Congestion-v0").unwrapped, skip_render_check=True)


def test_environment_obeys_actions_and_rewards_a_full_link_without_a_queue():
    def play(gain):
        env = gymnasium.make("skyslice/Congestion-v0", link=Link(20e6), duration_s=8)
        env.reset(seed=0)
        rewards, truncated = [], False
        while not truncated:
            _, reward, _, truncated, info = env.step(GAINS.index(gain))
            rewards.append(reward)
        return np.mean(rewards), info["outcome"]

    (low, starved), (best, _), (high, queued) = map(play, (800, 1070, 1700))
    assert best > max(low, high)
    assert starved.utilisation < 0.8
    assert queued.delay_ms > 20
