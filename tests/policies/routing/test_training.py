import pickle
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.routing.learners import Mad2qn, Reinforce, Sarsa
from policies.routing.fl_a2c.a2c import A2C
from policies.routing.fl_a2c.clusters import form_clusters
from policies.routing.fl_a2c.local import stacked_outputs
from policies.routing.fl_a2c.networks import initial_weights, load_actor, outputs, save_arrays
from policies.routing.fl_a2c.settings import Training
from policies.routing.fl_a2c.trainer import Trainer
from policies.routing.packets.forwarders import Greedy
from policies.routing.packets.run import simulate_packets
from policies.routing.shells import PAPER_SHELL, gravity, scaled, shell_network
from skyslice.errors import InputError
from workbench.cli.main import main

SMALL = {"inclination_deg": 55, "satellites": 16, "planes": 4, "phasing": 1, "altitude_km": 4000}
SHORT = Training(episodes=1, episode_slots=100, aggregate_slots=100, steps=1, batch=8)


@pytest.fixture(scope="module")
def small():
    return shell_network(SMALL)


def test_compiled_inference_agrees_with_torch():
    rng = np.random.default_rng(0)
    weights = np.stack([initial_weights(7, rng) for _ in range(3)])
    weights += rng.normal(0, 0.05, weights.shape).astype("f4")
    inputs = rng.normal(size=(3, 5, 4, 7)).astype("f4")
    expected = stacked_outputs(torch.tensor(weights), torch.tensor(inputs)).numpy().reshape(15, 4)
    is_open = rng.random((15, 4)) < 0.8
    found = outputs(weights, np.repeat(range(3), 5), inputs.reshape(15, 4, 7), is_open)
    assert found == pytest.approx(np.where(is_open, expected, -np.inf), abs=1e-4)


@pytest.mark.parametrize("change", [{}, {"satellites": 48, "planes": 8, "altitude_km": 1400}])
def test_clusters_have_six_to_eight_members_within_three_hops(change):
    graph = shell_network(PAPER_SHELL | change).graph(0)
    clusters = form_clusters([graph])
    assert sorted(np.concatenate([c.members for c in clusters])) == list(range(graph.satellites))
    assert all(6 <= len(c.members) <= 8 and c.hops.max() <= 3 for c in clusters)
    assert all(c.head in c.members for c in clusters)


# Sarsa and REINFORCE learn more slowly than the other two.
@pytest.mark.parametrize(
    ("method", "episodes"), [(A2C(), 1), (Sarsa(), 2), (Mad2qn(), 1), (Reinforce(), 3)], ids=repr
)
@pytest.mark.thorough
def test_every_learner_finds_nearly_the_shortest_paths(small, method, episodes):
    settings = Training(episodes=episodes, episode_slots=1000, aggregate_slots=0, batch=16)
    graph = small.graph(0)
    demands = scaled(gravity(np.arange(16), np.ones(16), np.ones(16)), 1e8)

    def measure(router):
        return simulate_packets(lambda _: graph, demands, router, 0.05).totals()

    def measure_actor(trainer):
        return measure(Greedy(trainer.models.actor.weights))

    # Half of all untrained actors find their way by chance, and would prove nothing.
    untrained = (Trainer(small, replace(settings, seed=seed), method) for seed in range(20))
    trainer = next(each for each in untrained if measure_actor(each)["delivered"] < 0.8)
    for _ in range(episodes):
        trainer.run_episode()
    after = measure_actor(trainer)
    assert after["delivered"] > 0.95
    assert after["energy_j"] < 1.3 * measure("min-delay")["energy_j"]


def test_aggregation_joins_a_cluster_and_costs_energy(small):
    federated, alone = Trainer(small, SHORT), Trainer(small, replace(SHORT, aggregate_slots=0))
    assert federated.run_episode().uploads_j > alone.run_episode().uploads_j == 0
    assert len(np.unique(federated.models.actor.weights.sum(axis=1))) == len(federated.clusters)
    assert len(np.unique(alone.models.actor.weights.sum(axis=1))) > 12


def test_jobs_may_run_elsewhere_in_any_order_and_twice(small):
    def elsewhere(function, jobs):
        function, jobs = pickle.loads(pickle.dumps((function, jobs)))
        function(jobs[0])
        return [function(job) for job in jobs[::-1]][::-1]

    here, there = Trainer(small, SHORT), Trainer(small, SHORT)
    assert here.run_episode() == there.run_episode(elsewhere)
    assert np.array_equal(here.models.actor.weights, there.models.actor.weights)


@pytest.mark.thorough
def test_the_command_resumes_to_the_same_weights(tmp_path, monkeypatch, capsys):
    def train(name, *options):
        shell = [f"--set=constellation.walker.{key}={value}" for key, value in SMALL.items()]
        out = tmp_path / name
        words = [
            "skyslice",
            "train",
            "fl-a2c",
            "default",
            *shell,
            f"--out={out}",
            "--generations=0",
            *options,
        ]
        monkeypatch.setattr(sys, "argv", words)
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, capsys.readouterr().err

    train("whole.npz", "--episodes=2")
    train("parts.npz", "--episodes=1")
    half = load_actor(tmp_path / "parts.npz")
    assert "Resuming" in train("parts.npz", "--episodes=2")[1]
    assert np.array_equal(load_actor(tmp_path / "whole.npz"), load_actor(tmp_path / "parts.npz"))
    assert not np.array_equal(half, load_actor(tmp_path / "parts.npz"))
    code, message = train("parts.npz", "--seed=1")
    assert code == 2
    assert "seed 0, not 1" in message


def test_bad_weights_are_refused(tmp_path):
    path = tmp_path / "weights.npz"
    with pytest.raises(InputError, match="cannot be read"):
        load_actor(path)
    path.write_text("weights")
    with pytest.raises(InputError, match="damaged"):
        load_actor(path)
    save_arrays(path, actor=np.zeros(3))
    with pytest.raises(InputError, match="one row of"):
        load_actor(path)
