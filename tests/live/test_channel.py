"""The OpenFlow port: TLS, and peers that misbehave."""

import json
import socket
import ssl
from contextlib import ExitStack
from pathlib import Path

import pytest

from emulation.live.controller_process import ControllerProcess, free_port
from skyslice.record.folder import new_run_folder
from skyslice.scenario import parse_scenario
from tests.certificates import certify


@pytest.mark.thorough
def test_garbage_and_stalled_peers_harm_no_switch(start, ring, until):
    run = start(ring())
    address, pid = ("127.0.0.1", run.controller.address.port), run.controller.process.pid

    def threads():
        return len(list(Path(f"/proc/{pid}/task").iterdir()))

    before = threads()
    hello_with_an_empty_element = bytes.fromhex("0400001000000001" + "0001000000000000")
    with ExitStack() as stack:
        # Open vSwitch itself would hang up on a controller that is this slow to say hello.
        slow = stack.enter_context(socket.socket(socket.AF_UNIX))
        slow.connect(str(run.emulation.runtime / "s1" / "s1.mgmt"))
        for data in (
            b"",
            b"GET / HTTP/1.1\r\n\r\n",
            hello_with_an_empty_element,
            b"\x04" * 999,
        ) * 3:
            stack.enter_context(socket.create_connection(address)).sendall(data)
        run.wait_for(f"SELECT count(DISTINCT t_s) FROM windows WHERE t_s > {run.now()}", 3)
        slow.sendall(bytes.fromhex("0400000800000001" + "0402000800000007"))
        assert bytes.fromhex("0403000800000007") in slow.recv(24, socket.MSG_WAITALL)  # The echo.
    until(lambda: threads() <= before)
    assert run.one("SELECT count(*) FROM events WHERE kind = 'switch'") == 0
    assert run.finish()["handover_lost_packets"] == 0


def test_tls_admits_only_switches_with_a_certificate(ring, tmp_path, skyslice):
    (key, certificate), (own_key, own) = (
        certify(tmp_path, "controller"),
        certify(tmp_path, "switch"),
    )
    folder = new_run_folder(tmp_path / "controller", parse_scenario(ring()))
    port = free_port()
    flags = "--ctl-privkey", key, "--ctl-cert", certificate, "--ca-certs", own
    with ControllerProcess(folder, [*flags, "--ofp-ssl-listen-port", str(port), "controller.app"]):
        done = skyslice(
            *("emulate", folder / "scenario.json", "--duration", 2, "--out", "out"),
            *("--controller", f"127.0.0.1:{port}", "--tls-ca", certificate),
            *("--tls-key", own_key, "--tls-cert", own),
            timeout=200,
        )
        assert done.returncode == 0
        anonymous = ssl.create_default_context(cafile=certificate)
        raw = socket.create_connection(("127.0.0.1", port))
        with (
            pytest.raises(OSError),
            anonymous.wrap_socket(raw, server_hostname="127.0.0.1") as sock,
        ):
            sock.recv(8)[0]
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["windows"] >= 1
