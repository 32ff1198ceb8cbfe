"""Starting and ending runs, the two-terminal way included."""

import json
import os
import pty
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from emulation.live.controller_process import free_port
from skyslice.record.summary import summarise
from tests.live.processes import marked, survivors

ROOT = Path(__file__).parents[2]
SKYSLICE = [sys.executable, "-m", "workbench"]
OURS = (Path(sys.executable).with_name("ryu-manager"),)


@pytest.fixture
def scenario(tmp_path, ring):
    path = tmp_path / "ring.json"
    traffic = [{"kind": "streams", "arrivals_per_s": 2}]
    path.write_text(json.dumps(ring(slices=[{"name": "s", "routing": "ecmp", "traffic": traffic}])))
    return path


@contextmanager
def process(*command, **options):
    with subprocess.Popen([str(word) for word in command], text=True, **options) as started:
        try:
            yield started
        finally:
            started.kill()


def manager(scenario, port, *more):
    environment = os.environ | {"SKYSLICE_SCENARIO": str(scenario)}
    flags = "--ofp-tcp-listen-port", port
    return process(*OURS, *flags, "controller/app.py", *more, cwd=ROOT, env=environment)


def emulate(skyslice, scenario, port, *flags):
    address = f"127.0.0.1:{port}"
    return skyslice(
        "emulate", scenario, "--controller", address, "--duration", 3, *flags, timeout=200
    )


def check_traffic_passed(folder):
    summary = json.loads((folder / "summary.json").read_text())
    assert summary["delivered_mbps"] > 0
    assert summary["windows"] >= 2
    assert summary["handover_lost_packets"] == summary["openflow_errors"] == 0


def test_sigkill_leaves_nothing_and_the_record_is_whole(scenario, tmp_path, until):
    environment, interfaces = marked(), socket.if_nameindex()
    command = *SKYSLICE, "run", scenario, "--out", tmp_path / "out"
    with process(*command, stdout=subprocess.PIPE, env=environment) as run:
        assert any(line.startswith("Ready") for line in run.stdout)
        until(lambda: summarise(tmp_path / "out")["windows"] >= 2)
        daemons = [each for each in survivors(environment) if each.startswith(b"ovs-vswitchd")]
        assert len(daemons) == 5  # One for each station, and two for the satellites.
    until(lambda: not survivors(environment))
    assert socket.if_nameindex() == interfaces
    assert summarise(tmp_path / "out")["delivered_mbps"] > 0


@pytest.mark.thorough
def test_one_controller_refuses_another_scenario_and_then_serves_its_own(
    scenario, skyslice, tmp_path
):
    with manager(scenario, port := free_port()):
        wrong = emulate(skyslice, scenario, port, "--set", "ground.min_elevation_deg=5")
        assert wrong.returncode == 2
        assert "the controller has another scenario" in wrong.stderr
        assert emulate(skyslice, scenario, port, "--out", "right").returncode == 0
        check_traffic_passed(tmp_path / "right")
        again = emulate(skyslice, scenario, port, "--out", "right")
        assert (again.returncode, "holds an earlier run" in again.stderr) == (2, True)


def test_the_same_app_runs_in_the_original_ryu_and_on_loopback(scenario, skyslice, tmp_path):
    with manager(scenario, port := free_port(), "ryu.controller.dpset"):
        assert emulate(skyslice, scenario, port, "--out", "out").returncode == 0
        listening = subprocess.check_output(["ss", "-Hltn", f"sport = {port}"], text=True)
    assert listening.split()[3] == f"127.0.0.1:{port}"
    check_traffic_passed(tmp_path / "out")


def test_ctrl_c_while_waiting_for_a_controller_ends_cleanly(scenario, tmp_path, until):
    environment = marked()
    command = *SKYSLICE, "emulate", scenario, "--controller", f"127.0.0.1:{free_port()}"
    with process(*command, cwd=tmp_path, stdout=subprocess.PIPE, env=environment) as run:
        assert "Waiting for the controller\n" in run.stdout
        run.send_signal(signal.SIGINT)
        run.communicate(timeout=60)
        assert run.returncode == 0
    until(lambda: not survivors(environment))


def test_mininets_prompt(scenario, tmp_path):
    ours, theirs = pty.openpty()
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs}

    def read_to(text):
        seen = b""
        while text not in seen:
            seen += os.read(ours, 4096)
        return seen

    with manager(scenario, port := free_port()):
        command = *SKYSLICE, "emulate", scenario, "--cli", "--controller", f"127.0.0.1:{port}"
        environment = os.environ | {"HOME": str(tmp_path)}
        with process(*command, cwd=tmp_path, env=environment, **terminal) as run:
            os.close(theirs)
            read_to(b"mininet> ")
            for line, expected in (
                (b"quito-s ping -c 1 nairobi-s", b"1 received"),
                (b"dpctl dump-meters", b"type=drop"),
            ):
                os.write(ours, line + b"\n")
                assert expected in read_to(b"mininet> ")
            os.write(ours, b"exit\n")
            read_to(b"Results are in")
            assert run.wait(60) == 0


@pytest.mark.parametrize(("satellites", "planes"), [(1, 1), (4, 2)])
@pytest.mark.thorough
def test_the_smallest_shells_run(start, ring, satellites, planes):
    shell = {"inclination_deg": 10, "satellites": satellites, "planes": planes, "altitude_km": 8000}
    # Under the first satellite at the start.
    stations = [{"name": name, "lat": lat, "lon": -100} for name, lat in (("a", 5), ("b", -5))]
    run = start(ring(time_scale=1, constellation={"walker": shell}, ground={"stations": stations}))
    assert run.on("a-default", "ping", "-c", "1", "b-default").returncode == 0
    assert run.finish()["openflow_errors"] == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="every other live test then runs without root")
@pytest.mark.parametrize("protocol", ["openflow", pytest.param("ospf", marks=pytest.mark.thorough)])
def test_a_run_needs_no_root(scenario, tmp_path, protocol):
    # Inside this, we are an ordinary account that owns our files and has no privileges.
    ordinary = "unshare", "--user", "--map-user=54321", "--map-group=54321"
    command = *ordinary, *SKYSLICE, "run", scenario, "--duration", 5, "--out", tmp_path / "out"
    command += "--set", f"control.protocol={protocol}", "--set", "control.timers=fast"
    with process(*command, stdout=subprocess.PIPE) as run:
        assert any(line.startswith("Ready") for line in run.stdout)
        ping = "exec", "--run", tmp_path / "out", "quito-s", "--", "ping", "-c", "1", "nairobi-s"
        same_account = "nsenter", "--user", "--preserve-credentials", f"--target={run.pid}"
        assert subprocess.call([*same_account, *SKYSLICE, *ping]) == 0
        run.communicate(timeout=60)
        assert run.returncode == 0
    assert summarise(tmp_path / "out")["delivered_mbps"] > 0
    if protocol == "openflow":
        check_traffic_passed(tmp_path / "out")
