import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from benchmarks.congestion.dumbbell import Trial, measure
from emulation.congestion import KernelQlcc, check_available
from policies.congestion.layout import ACK, SENDER
from policies.congestion.sender import rounds, terms
from policies.congestion.simulator import Flow, Link, Simulation, summarise
from policies.congestion.tables import load_control
from skyslice.errors import InputError

pytestmark = pytest.mark.live


@pytest.fixture
def bpf():
    try:
        check_available("qlcc")
    except InputError as error:
        pytest.skip(str(error))


def algorithms():
    return Path("/proc/sys/net/ipv4/tcp_available_congestion_control").read_text().split()


def wait_for(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def acknowledgements(rng):
    """Stretches of calm, growing queues, loss, silence and hints."""
    now, hint = 1_800_000_000_000_000, 0
    for stretch in range(150):
        base, slope = rng.choice([20_000, 20_000, 24_000, 40_000]), rng.choice([0, 0, 30])
        base += 8000 * max(stretch - 110, 0)
        loss, jitter = rng.choice([0, 0, 0.3]), rng.choice([100, 3000, 15_000])
        gap, limited = rng.choice([1000, 2000, 6000]), rng.random() < 0.1
        hint = now + 150_000 if rng.random() < 0.1 else hint
        now += rng.choice([0, 80_000])
        for index in range(200):
            now += rng.integers(2 * gap)
            rtt = (base + slope * index + rng.integers(jitter)) * (rng.random() >= loss)
            yield np.array([(now, rtt, rng.integers(4), rng.random() < loss, limited, hint)], ACK)[
                0
            ]


def test_kernel_and_simulator_choose_the_same_action_in_the_same_state(bpf):
    policy, model = load_control("qlcc").record()[0], np.zeros(1, SENDER)[0]
    real, seen = model.copy(), []
    with KernelQlcc() as kernel:
        for ack in acknowledgements(np.random.default_rng(0)):
            real = kernel.step(real, ack)
            rounds.on_ack(model, policy, ack)
            assert real.item() == model.item()
            seen.append(real)
    seen = np.array(seen)
    assert len(set(seen["state"])) > 100
    assert len(set(seen["action"])) > 4
    assert set(seen["phase"]) == {0, 1, 2, 3}
    assert seen["rivalry"].max() >= terms.RIVALRY
    assert seen["ceiling"].any()


@pytest.mark.thorough
def test_kernel_tcp_behaves_as_simulated(bpf):
    names = {"qlcc": "qlcc", "cubic": "cubic", "reno": "newreno"}
    trials = [Trial(Link(queue_packets=30), (Flow(name),)) for name in names]
    measured = measure(trials, 10, seed=0)
    for trial, history, name in zip(trials, measured.histories, names.values(), strict=True):
        real = summarise(history, trial.link, 3)
        model = Simulation(trial.link, [Flow(name)], 10).run().outcome(3)
        assert real.utilisation == pytest.approx(model.utilisation, abs=0.15), name
        assert real.delay_ms == pytest.approx(model.delay_ms, rel=0.25), name


def test_a_hint_reaches_only_that_hosts_flows(bpf):
    server = socket.create_server(("127.0.0.2", 0))
    with KernelQlcc() as kernel, server, socket.socket() as client:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, kernel.name.encode())
        client.bind(("127.0.0.3", 0))
        client.connect(server.getsockname())

        def talk():
            client.sendall(b"?")
            peer.sendall(peer.recv(1))
            client.recv(1)
            return kernel.sender(client)

        with server.accept()[0] as peer:
            kernel.hint("127.0.0.4")
            wait_for(lambda: talk()["phase"] == terms.CRUISING)
            assert talk()["hint"] == 0
            for address in ("127.0.0.2", "127.0.0.3"):
                before = talk()["hint"]
                kernel.hint(address)
                wait_for(lambda before=before: talk()["hint"] > before)


def test_each_run_has_its_own_name_and_leaves_nothing(bpf):
    default = Path("/proc/sys/net/ipv4/tcp_congestion_control")
    before = default.read_text()
    with KernelQlcc() as one, KernelQlcc("threshold") as other:
        assert len({one.name, other.name} & set(algorithms())) == 2
        assert default.read_text() == before
    assert not {one.name, other.name} & set(algorithms())


def test_nothing_stays_registered_after_sigkill(bpf):
    script = "from emulation.congestion import *\nwith KernelQlcc() as k: input(k.name + '\\n')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        name = process.stdout.readline().strip()
        assert name in algorithms()
        process.kill()
    wait_for(lambda: name not in algorithms())


def test_without_real_root_qlcc_says_so():
    script = "from emulation.congestion import check_available as c; c('reno'); c('qlcc')"
    prefix = ["unshare", "--user", "--map-root-user"] if os.geteuid() == 0 else []
    done = subprocess.run([*prefix, sys.executable, "-c", script], capture_output=True, text=True)
    assert "InputError: qlcc loads a BPF program into the kernel, which needs real" in done.stderr


def test_without_clang_qlcc_says_so(bpf, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="clang is missing"):
        check_available("qlcc")


def test_an_unknown_algorithm_gets_the_nearest_name():
    with pytest.raises(InputError, match="did you mean 'reno'"):
        check_available("renno")
