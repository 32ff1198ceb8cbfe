"""The twin as an environment. Its reference is `simulate`, with the same model as the policy."""

import subprocess
import sys
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from sb3_contrib import RecurrentPPO
from stable_baselines3 import PPO, SAC, TD3
from stable_baselines3.common import env_checker

import skyslice as api
from policies.models import given_model
from skyslice.errors import InputError
from tests.scenarios import ACCESS

SLICING, ROUTING = "skyslice/Slicing-v0", "skyslice/Routing-v0"
STREAMS = {"kind": "streams", "rate_mbps": 1, "arrivals_per_s": 2, "mean_duration_s": 4}
#: Three cities whose traffic fills lasers, with rain, a dead satellite and a lost control channel.
BUSY = {
    "extends": "default",
    "ground": {"stations": ["London", "Tokyo", "Nairobi"], "terminals": 4},
    "links": {"isl": {"rate_mbps": 3}},
    "slicing": {"allocator": "headroom", "shadow": [], "pools": {"Tokyo": 20}},
    "slices": [
        {"name": "video", "traffic": [STREAMS], "max_mbps": 9},
        {"name": "web", "traffic": [{"kind": "bulk", "size_kb": 300, "arrivals_per_s": 1}]},
    ],
    "faults": [
        {"kind": "rain", "nodes": ["London"], "fade_db": 6, "at_s": 3, "duration_s": 4},
        {"kind": "satellite", "nodes": ["sat-1-2"], "at_s": 5.3, "duration_s": 4},
        {"kind": "control", "nodes": ["Tokyo"], "at_s": 9, "duration_s": 2},
    ],
}
DURATION_S, SEED = 150, 42


class Model:
    """Its actions depend on all that it sees, and it keeps what it has seen."""

    def __init__(self, env):
        self.observation_space = env.single_observation_space
        self.action_space = env.single_action_space
        shape = np.prod(self.observation_space.shape), *self.action_space.shape
        self.weights, self.seen = np.random.default_rng(0).normal(size=shape), []

    def predict(self, observation, deterministic):
        is_one = observation.shape == self.observation_space.shape
        rows = observation.reshape(-1, len(self.weights))
        self.seen += [tuple(row) for row in rows.tolist() if any(row)]
        actions = np.array([np.sin(1 + (row * self.weights.T).sum(axis=1)) for row in rows])
        return (actions[0] if is_one else actions), None


def play(name, num_envs):
    """The model, the first `info`, and each step's rewards and `info`."""
    env = gymnasium.make_vec(name, num_envs, scenario=BUSY, duration_s=DURATION_S)
    model, (observations, first), steps = Model(env), env.reset(seed=SEED), []
    truncated = np.zeros(1, bool)
    while not truncated.any():
        observations, rewards, _, truncated, info = env.step(model.predict(observations, True)[0])
        steps.append(info | {"reward": rewards})
    return model, first, steps


def simulate(tmp_path, **policy):
    run = api.simulate(BUSY, DURATION_S, overrides={"seed": SEED}, out=tmp_path, **policy)
    assert run.summary["policy_fallbacks"] == 0
    return run


def test_a_slicing_agent_sees_and_does_just_what_it_does_in_a_run(tmp_path):
    model, first, steps = play(SLICING, 6)
    in_training, model.seen = model.seen, []
    windows = simulate(tmp_path, allocator=model).table("windows")
    assert model.seen[: len(in_training)] == in_training
    assert len(steps) == 15
    assert 0 < windows["violated"].mean() < 1
    for seat, pool in enumerate(zip(first["station"], first["direction"], strict=True)):
        rows = windows.set_index(["station", "direction"]).sort_index().loc[pool]
        rows = rows.sort_values(["t_s", "slice"])
        for key in ("blocks", "peak_blocks", "violated", "dropped_bps"):
            assert np.ravel([step[key][seat] for step in steps]).tolist() == rows[key].tolist()
        cost = (rows["blocks"] + 100 * rows["violated"]).sum() / (20 if pool[0] == "Tokyo" else 200)
        assert sum(step["reward"][seat] for step in steps) == pytest.approx(-cost)


def test_a_routing_agent_sees_and_does_just_what_it_does_in_a_run(tmp_path):
    model, first, steps = play(ROUTING, 12)
    in_training, model.seen = model.seen, []
    flows = simulate(tmp_path, router=model).table("flows")
    assert len(set(in_training)) > 100
    assert model.seen[: len(in_training)] == in_training
    assert flows["received_bytes"].sum() < 0.99 * flows["sent_bytes"].sum()
    received = flows.groupby(["slice", "source", "destination"])["received_bytes"].sum()
    pairs = zip(first["slice"], first["source"], first["destination"], strict=True)
    for seat, pair in enumerate(pairs):
        bits = sum(step["goodput_bps"][seat] * step["step_s"][seat] for step in steps)
        assert bits / 8 == pytest.approx(received.get(pair, 0), abs=100)


def test_a_pair_that_wants_two_lasers_earns_more_by_splitting():
    flood = STREAMS | {"rate_mbps": 0.1, "arrivals_per_s": 15, "sources": ["London"]}
    keys = {"faults": [], "slices": [{"name": "s", "traffic": [flood]}], "slicing.pools": {}}
    keys |= {"ground.stations": ["London", "Tokyo"], "slicing.allocator": "static"}
    env = gymnasium.make(ROUTING, scenario=BUSY, overrides=keys)

    def earned(action):
        assert env.reset(seed=0)[1]["destination"] == "Tokyo"
        return np.mean([env.step(np.array(action, "f4"))[1] for _ in range(20)][3:])

    one_path = earned([1, -1, -1, -1])
    assert 0.3 < one_path <= 1
    assert earned([1, 1, 1, 1]) > 1.2 * one_path


@pytest.mark.filterwarnings("ignore:.*unconventional shape")
@pytest.mark.parametrize("name", [SLICING, ROUTING])
def test_both_checkers_pass(name):
    env = gymnasium.make(name, scenario=BUSY, duration_s=40).unwrapped
    check_env(env, skip_render_check=True)
    env_checker.check_env(env)


@pytest.mark.parametrize("name", [SLICING, ROUTING])
def test_an_access_network_with_short_windows_runs_to_its_end(name):
    keys = {"slices.0.traffic": [STREAMS], "slicing.window_s": 0.6}
    env = gymnasium.make(name, scenario=ACCESS, overrides=keys, duration_s=2.7)
    env.reset(seed=0)
    while not (step := env.step(env.action_space.sample()))[3]:
        assert step[0] in env.observation_space
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(env.action_space.sample())


@pytest.mark.parametrize(("name", "key"), [(SLICING, "allocator"), (ROUTING, "router")])
@pytest.mark.thorough
def test_a_trained_model_and_its_file_run_alike_with_no_glue(tmp_path, name, key):
    env = api.vec_env(name, BUSY, duration_s=50)
    model = PPO("MlpPolicy", env, n_steps=16, batch_size=32, seed=0).learn(1)
    assert {each["l"] for each in model.ep_info_buffer} == {5}
    model.save(tmp_path / "model.zip")
    scenario = api.load(BUSY, {"policies.sb3.weights": tmp_path / "model.zip"})
    given, saved = (
        api.simulate(scenario, 60, out=tmp_path / str(index), **{key: each}).table("flows")
        for index, each in enumerate((model, "sb3"))
    )
    assert given.equals(saved)
    other = "router" if key == "allocator" else "allocator"
    with pytest.raises(InputError, match="not trained on skyslice/"):
        api.simulate(scenario, 10, out=tmp_path / "wrong", **{other: "sb3"})


@pytest.mark.parametrize(
    "algorithm",
    [partial(SAC, buffer_size=9), partial(TD3, buffer_size=9), partial(PPO, use_sde=True)],
)
def test_any_algorithms_file_acts_as_the_algorithm_does(tmp_path, algorithm):
    env = gymnasium.make(SLICING, slices=2)
    model = algorithm("MlpPolicy", env, seed=0)
    model.save(tmp_path / "model.zip")
    seen = np.linspace(0, 1, 6, dtype="f4")
    loaded = given_model(tmp_path / "model.zip", None)
    assert np.array_equal(*(each.predict(seen, deterministic=True)[0] for each in (model, loaded)))


def test_models_that_cannot_run_are_refused(tmp_path):
    RecurrentPPO("MlpLstmPolicy", gymnasium.make(SLICING)).save(tmp_path / "recurrent.zip")
    (tmp_path / "text.zip").write_text("text")
    np.savez(tmp_path / "arrays.npz", a=1)
    causes = {"recurrent.zip": "memory", "text.zip": "not a model", "arrays.npz": "not a model"}
    for file, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            given_model(tmp_path / file, None)
    with pytest.raises(InputError, match="sb3 needs a model"):
        api.simulate(BUSY, 10, allocator="sb3", out=tmp_path / "run")


@pytest.mark.parametrize("mode", [None, "sync", "async"])
@pytest.mark.thorough
def test_every_way_to_vectorise_steps_past_an_episodes_end(mode):
    keys = {"scenario": BUSY, "duration_s": 20, "vector_kwargs": {}}
    if mode == "async":
        keys["vector_kwargs"] = {"context": "spawn"}
    env = gymnasium.make_vec(SLICING, 2, mode, **keys)
    env.reset(seed=0)
    ended = [env.step(env.action_space.sample())[3].all() for _ in range(5)]
    env.close()
    assert ended == [False, True, False, False, True]


def test_without_a_scenario_the_papers_environment_still_vectorises():
    env = gymnasium.make_vec(SLICING, 3, slices=2, area_share=False)
    assert env.reset(seed=0)[0].shape == (3, 4)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (partial(gymnasium.make, SLICING, station="Tokio"), "did you mean 'Tokyo'"),
        (partial(gymnasium.make, SLICING, direction="up"), "no direction 'up'"),
        (partial(gymnasium.make, SLICING, duration_s=0), "above 0"),
        (partial(gymnasium.make, ROUTING, slices=["vidoe"]), "did you mean 'video'"),
        (partial(gymnasium.make, ROUTING, overrides={"slices.*.traffic": []}), "no traffic"),
        (partial(gymnasium.make_vec, SLICING, 7), "from 1 to 6 pools"),
        (partial(api.vec_env, "Slicing"), "no environment 'Slicing'"),
    ],
)
def test_bad_settings(make, cause):
    with pytest.raises(InputError, match=cause):
        make(scenario=BUSY)


@pytest.mark.parametrize("action", [[0, 0], [0, np.nan, 0]])
def test_a_bad_action_is_refused_and_the_episode_goes_on(action):
    env = gymnasium.make(SLICING, scenario=BUSY).unwrapped
    env.reset(seed=0)
    with pytest.raises(InputError, match="an action is 3 finite numbers"):
        env.step(np.array(action))
    assert env.step(np.zeros(3))[1] < 0


@pytest.mark.parametrize(
    "imports", ["import gymnasium, skyslice", "import skyslice, gymnasium; skyslice.load"]
)
def test_importing_skyslice_registers_them(imports):
    subprocess.run([sys.executable, "-c", f"{imports}; gymnasium.spec({SLICING!r})"], check=True)
