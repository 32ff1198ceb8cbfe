"""Users' apps under `ryu-manager`, without switches."""

import signal
import socket
import ssl
import subprocess
import sys
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest

from controller.manager.apps import need_ryu
from emulation.live.controller_process import free_port
from tests.certificates import certify

HEAD = """
from ryu.base import app_manager
from ryu.lib import hub
def say(*words):
    print(*words, flush=True)
class Mine(app_manager.RyuApp):
"""
TIMERS = """
    def start(self):
        super().start()
        return hub.spawn(self.work)
    def work(self):
        order = []
        hub.spawn(order.append, "other")
        sum(range(3_000_000))
        order.append("own")
        hub.sleep(0)
        try:
            with hub.Timeout(0.01):
                hub.sleep(1000)
        except hub.Timeout:
            say(order, hub.Event().wait(0.01))
        hub.sleep(1000)
    def stop(self):
        say("stop")
        super().stop()
    def close(self):
        say("close")
"""
READY = """
    def start(self):
        super().start()
        hub.spawn_after(0.01, say, "ready")
        return hub.spawn(hub.sleep, 1000)
"""


@pytest.fixture
def manager(tmp_path):
    """Starts it with the app `mine.py`, whose class has this body."""

    @contextmanager
    def start(body, *words, apps="mine.py"):
        (tmp_path / "mine.py").write_text(HEAD + body)
        command = sys.executable, "-m", "controller.launcher", "--ofp-tcp-listen-port", free_port()
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        words = [str(word) for word in (*command, *words, apps)]
        with subprocess.Popen(words, text=True, cwd=tmp_path, **pipes) as process:
            try:
                yield process
            finally:
                process.kill()

    return start


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_threads_take_turns_timers_fire_and_a_signal_runs_the_hooks(manager, number):
    with manager(TIMERS, "--observe-links", apps="ryu.topology.switches,mine.py") as process:
        assert process.stdout.readline() == "['own', 'other'] False\n"
        process.send_signal(number)
        assert (process.stdout.read().split(), process.wait()) == (["stop", "close"], 0)


@pytest.mark.parametrize(
    "body",
    [
        "    say('ready')\n    while True: pass",
        "    import controller.manager.stopping as stopping; stopping.GRACE_S = 1\n"
        "    def start(self): return hub.spawn(self.spin)\n"
        "    def spin(self):\n        say('ready')\n        while True: pass",
    ],
    ids=["at import", "while running"],
)
def test_a_signal_stops_an_app_that_never_yields(manager, body):
    with manager(body) as process:
        assert process.stdout.readline() == "ready\n"
        process.terminate()
        assert process.wait() > 0


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("    def broken(self)", "SyntaxError"),
        ("    import no_such_module", "No module named 'no_such_module'"),
        ("    def __init__(self): 1 / 0", "ZeroDivisionError"),
        ("    def start(self): raise SystemExit('why')", "SystemExit: why"),
    ],
)
def test_an_app_that_cannot_start_gives_its_own_error_and_line(manager, body, error):
    with manager(body) as process:
        _, printed = process.communicate()
    assert (process.returncode, error in printed, 'mine.py", line 7' in printed) == (1, True, True)
    assert printed.count('File "') <= 2, printed


@pytest.mark.parametrize(
    ("app", "path", "status"),
    [
        ("ofctl_rest", "stats/switches", 200),
        ("rest_topology", "v1.0/topology/links", 200),
        ("rest_firewall", "firewall/module/status", 400),  # It has no switch.
        ("rest_qos", "qos/rules/0000000000000001", 400),
        ("rest_router", "router/0000000000000001", 404),
    ],
)
def test_rest_apps_answer_on_loopback(manager, app, path, status):
    with manager(READY, "--wsapi-port", port := free_port(), apps=f"ryu.app.{app},mine.py") as ryu:
        assert ryu.stdout.readline() == "ready\n"
        try:
            reply = build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/{path}")
        except HTTPError as error:
            reply = error
        with reply:
            assert reply.status == status
        listening = subprocess.check_output(["ss", "-Hltn", f"sport = {port}"], text=True)
        assert listening.split()[3] == f"127.0.0.1:{port}"


def test_a_rest_port_that_is_taken_is_refused(manager):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        flags = "--wsapi-port", taken.getsockname()[1]
        with manager(READY, *flags, apps="ryu.app.ofctl_rest") as process:
            assert ("--wsapi-port" in process.stderr.read(), process.wait()) == (True, 2)


def test_tls_serves_more_than_one_switch(manager, tmp_path):
    (key, certificate), port = certify(tmp_path, "both"), free_port()
    flags = "--ctl-privkey", key, "--ctl-cert", certificate, "--ca-certs", certificate
    context = ssl.create_default_context(cafile=certificate)
    context.load_cert_chain(certificate, key)
    apps = "mine.py,ryu.app.simple_switch_13"
    with manager(READY, *flags, "--ofp-ssl-listen-port", port, apps=apps) as process:
        assert process.stdout.readline() == "ready\n"
        for _ in range(2):
            raw = socket.create_connection(("127.0.0.1", port))
            with context.wrap_socket(raw, server_hostname="127.0.0.1") as switch:
                assert switch.recv(2) == b"\4\0"  # OpenFlow 1.3's hello.


def test_only_apps_for_ryu_choose_ryu(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "pack").mkdir()
    (tmp_path / "pack" / "old.py").write_text("from ryu.base import app_manager")
    (tmp_path / "new.py").write_text("from os_ken.base import app_manager")
    for words in ("pack/old.py", "pack.old", "new.py,pack.old", "--app-lists=ryu.app.ofctl_rest"):
        assert need_ryu(["--verbose", words])
    for words in ("", "controller/app.py", "--ofp-listen-host 127.0.0.1 controller.app new.py"):
        assert not need_ryu(words.split())
