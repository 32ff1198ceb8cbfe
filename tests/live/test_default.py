"""The default scenario, through the commands that a user types."""

import json
import re
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.live.processes import marked, survivors

ECHO = """
import socketserver
class Echo(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(self.rfile.read())
server = socketserver.ThreadingTCPServer(("", 7000), Echo)
print("listening", flush=True)
server.serve_forever()
"""
ASK = """
import os, socket, sys
data = os.urandom(4000)
for host in sys.argv[1:]:
    with socket.create_connection((host, 7000), timeout=60) as sock:
        sock.sendall(data)
        sock.shutdown(socket.SHUT_WR)
        assert sock.makefile("rb").read() == data
"""


@pytest.mark.alone
def test_a_run_carries_tcp_between_every_pair_and_ctrl_c_keeps_its_results(
    tmp_path, skyslice, until
):
    out, environment = tmp_path / "out", marked()
    command = [sys.executable, "-m", "workbench"]
    run = subprocess.Popen(
        [*command, "run", "--out", out, "--duration", "250"],
        stdout=subprocess.PIPE,
        text=True,
        env=environment,
    )
    try:
        assert any(line.startswith("Ready") for line in run.stdout)
        hosts = json.loads(skyslice("hosts", "--json", "--run", out).stdout)
        assert len(hosts) == 18
        assert hosts[9] == {
            "name": "sao-paulo-video",
            "station": "São Paulo",
            "slice": "video",
            "address": "10.1.0.4",
        }

        def on(host, *words):
            return [*command, "exec", "--run", out, host, "--", *words]

        names = [host["name"] for host in hosts if host["slice"] == "broadband"]
        servers = [
            subprocess.Popen(
                on(n, sys.executable, "-ISc", ECHO), stdout=subprocess.PIPE, env=environment
            )
            for n in names
        ]
        assert all(server.stdout.readline() for server in servers)
        asks = [on(name, sys.executable, "-ISc", ASK, *set(names) - {name}) for name in names]
        assert [each.wait() for each in list(map(subprocess.Popen, asks))] == [0] * 6
        assert subprocess.call(on("london-iot", "sh", "-c", "exit 7")) == 7
        terminals = json.loads(skyslice("hosts", "--terminals", "--json", "--run", out).stdout)
        assert len({each["address"] for each in terminals}) == 18 * 40
        wrong = skyslice("exec", "--run", out, "londn-iot", "--", "true")
        assert (wrong.returncode, "did you mean 'london-iot'" in wrong.stderr) == (2, True)

        with closing(sqlite3.connect(out / "run.db")) as database:
            until(lambda: database.execute("SELECT max(t_s) FROM windows").fetchone()[0] >= 5)
        run.send_signal(signal.SIGINT)
        printed = run.communicate(timeout=60)[0]
    finally:
        run.kill()
    summary = json.loads((out / "summary.json").read_text())
    assert run.returncode == 0
    assert "Probes lost: " in printed
    assert summary["handover_lost_packets"] == summary["openflow_errors"] == 0
    assert summary["windows"] >= 5
    assert (summary["complete"], "cut short" in printed) == (0, True)
    assert 0 < summary["mean_resource_blocks"] <= 200
    assert 0 < summary["shadow.forecast.mean_resource_blocks"] <= 200
    assert 10 < summary["delivered_mbps"] < 80
    assert (out / "allocators.npz").exists()
    assert (out / "report.html").exists()
    assert not re.search(
        "silent|down|no run socket|Traceback", (out / "controller.log").read_text()
    )
    until(lambda: not survivors(environment))
