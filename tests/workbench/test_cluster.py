"""A real Ray cluster of two nodes, on loopback."""

import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest

from policies.routing.fl_a2c.settings import Training
from policies.routing.fl_a2c.trainer import Trainer
from policies.routing.shells import shell_network
from workbench.workers import open_workers

ROOT = Path(__file__).parents[2]
#: It notes which node runs it. While the file `hold` is there, it waits to be killed.
HELD = """
import os, pathlib, time
from peak_hold import PeakHold

class Held(PeakHold):
    def __init__(self, slices):
        super().__init__(slices)
        here = pathlib.Path(__file__).parent
        (here / f"raylet-{os.getppid()}").touch()
        while (here / "hold").exists():
            time.sleep(0.05)
"""


@contextmanager
def node(folder, *head):
    command = [sys.executable, Path(__file__).with_name("ray_node.py"), folder, *head]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        address, raylet = process.stdout.readline().decode().split()
        yield address, int(raylet)


@pytest.fixture(scope="module")
def cluster():
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("RAY_AUTH_MODE", "token")
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
        # A socket's path is too short for pytest's own folders.
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="ray", dir="/tmp"))
        address, first = stack.enter_context(node(folder))
        _, second = stack.enter_context(node(folder, address))
        assert address.startswith("127.0.0.1:")
        yield address, first, second


@pytest.mark.thorough
def test_federated_training_on_the_cluster_gives_the_serial_weights(cluster):
    # Ray is told to keep to loopback as it is imported, so this must be a fresh process.
    subprocess.run([sys.executable, __file__, cluster[0]], check=True, timeout=200)


@pytest.mark.thorough
def test_a_sweep_loses_nothing_with_a_node_and_equals_the_local_one(cluster, skyslice, tmp_path):
    address, *raylets = cluster
    for name in ("scenario.toml", "peak_hold.py"):
        (tmp_path / name).write_text((ROOT / "examples/allocator" / name).read_text())
    (tmp_path / "held.py").write_text(HELD)
    sweep = ["sweep", "scenario.toml", "--set", "slicing.allocator=held:Held", "--duration", "50"]
    sweep += ["--vary", "slicing.resource_blocks=20,200", "--seeds", "2"]
    assert skyslice(*sweep, "--workers", 1, "--out", "local").returncode == 0

    (tmp_path / "hold").touch()
    command = [sys.executable, "-m", "workbench", *sweep, "--ray", address, "--out", "ray"]
    with subprocess.Popen(command, cwd=tmp_path) as process:
        try:
            while not all((tmp_path / f"raylet-{pid}").exists() for pid in raylets):
                assert process.poll() is None
                time.sleep(0.05)
            os.kill(raylets[1], signal.SIGKILL)
        finally:
            (tmp_path / "hold").unlink()
    assert process.returncode == 0
    for table in ("runs.csv", "results.csv"):
        assert (tmp_path / "ray" / table).read_text() == (tmp_path / "local" / table).read_text()


def trained_weights(mapper):
    shell = {"inclination_deg": 53, "satellites": 36, "planes": 6, "altitude_km": 1400}
    trainer = Trainer(shell_network(shell), Training(episodes=1, episode_slots=100))
    before = trainer.models.actor.weights.copy()
    trainer.run_episode(mapper)
    assert len(trainer.clusters) > 1
    assert not np.array_equal(before, trainer.models.actor.weights)
    return trainer.models.actor.weights


if __name__ == "__main__":
    with open_workers(ray_address=sys.argv[1]) as workers:
        assert np.array_equal(trained_weights(workers.map), trained_weights(map))
