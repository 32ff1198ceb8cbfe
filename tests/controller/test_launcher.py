import os
import socket
import subprocess
import sys

import pytest

from emulation.live.controller_process import free_port


def manager(*words, **environment):
    command = [
        sys.executable,
        "-m",
        "controller.launcher",
        "--ofp-tcp-listen-port",
        *map(str, words),
    ]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def refused(done, expected):
    return done.returncode == 2 and expected in done.stderr and "Traceback" not in done.stderr


def test_a_port_in_use_is_refused():
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        port = taken.getsockname()[1]
        assert refused(manager(port, "controller/app.py"), f"cannot listen on 127.0.0.1:{port}")


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--ctl-privkey", "key.pem"], "TLS also needs --ctl-cert and --ca-certs"),
        (
            [
                "--ctl-privkey",
                "k",
                "--ctl-cert",
                "c",
                "--ca-certs",
                "a",
                "--ofp-ssl-listen-port",
                0,
            ],
            "cannot use",
        ),
        (["nowhere.py"], "no such file"),
        (["controller.jobs.worker"], "defines no app"),
    ],
)
def test_bad_flags_are_refused(words, expected):
    assert refused(manager(free_port(), *words), expected)


def test_a_bad_scenario_is_refused():
    assert refused(manager(free_port(), SKYSLICE_SCENARIO="defualt"), "did you mean 'default'")


def test_a_free_port_is_held_until_its_server_starts():
    address = "127.0.0.1", free_port()
    with socket.socket() as other, pytest.raises(OSError, match="in use"):
        other.bind(address)
    socket.create_server(address).close()
