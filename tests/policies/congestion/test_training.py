import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from policies.congestion.layout import GAINS, SHAPE
from policies.congestion.links import Links
from policies.congestion.qlearning import advantages, q_values
from policies.congestion.records import DECISION
from policies.congestion.simulator import Link
from policies.congestion.spaces import LearnerSpace, RivalSpace
from policies.congestion.tables import Threshold, read_control, tabulate
from policies.congestion.training import _Task, score, train
from policies.evolution import Budget, evolve
from workbench.cli.commands.train.qlcc import DECAY, STEP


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


@pytest.mark.thorough
def test_the_command_trains_repeatably(skyslice, tmp_path):
    done = skyslice("train", "qlcc", "--seed", 3, "--generations", 6, "--links", 2)
    assert done.returncode == 0, done.stderr
    again = train(Links(), Budget(6, 2, STEP, DECAY), 3).control
    assert read_control(tmp_path / "qlcc.npz").record() == again.record()


@pytest.mark.thorough
def test_the_search_lifts_a_table_that_starves_the_link():
    space = LearnerSpace(np.full(np.prod(SHAPE), 900.0))
    unseen = Links().draw_each(np.random.default_rng(1), 3)
    found = evolve(_Task(space, Links()), space.origin, Budget(8, 4, step=3), seed=1)
    assert score(space.control(found), unseen) > score(space.control(space.origin), unseen) + 0.1


def test_the_rivals_search_starts_from_the_hand_written_rule():
    assert np.array_equal(RivalSpace().control(RivalSpace().origin).table, tabulate(Threshold()))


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
