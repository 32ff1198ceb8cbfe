"""The dashboard, the API behind it and link capture, on one run."""

import json
import re
import subprocess
import sys
from types import SimpleNamespace
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from controller.api.web import ACCESS_FILE
from skyslice import open_run
from skyslice.scenario.traffic import PROBE_TIMEOUT_S
from tests.browsing import chromium, visit
from workbench.dashboard.server import serve_dashboard


@pytest.fixture(scope="module")
def up(launch, ring, until):
    slices = [{"name": "first"}, {"name": "second"}]
    with launch(ring(slices=slices)) as run, serve_dashboard(run.emulation) as address:
        base, _, token = address.partition("/#token=")

        def ask(path, method="GET", **body):
            data = json.dumps(body).encode() if body else None
            request = Request(
                base + path, data, {"Authorization": f"Bearer {token}"}, method=method
            )
            with build_opener(ProxyHandler({})).open(request) as reply:
                return reply.read().decode() if path == "/metrics" else json.load(reply)

        until((run.emulation.runtime / ACCESS_FILE).exists)
        yield SimpleNamespace(run=run, address=address, token=token, ask=ask)


def test_a_capture_follows_a_station_through_a_handover(up, tmp_path, until):
    run, path = up.run, tmp_path / "quito.pcapng"
    words = ["capture", "Quito", "--run", run.folder, "--out", path]
    with subprocess.Popen([sys.executable, "-m", "workbench", *words]) as capture:
        try:
            until(lambda: path.exists() and path.stat().st_size > 1000)
            began_s = run.now()
            run.wait_for(
                "SELECT count(*) FROM probes WHERE source = 'Quito' AND t_s > 1 + (SELECT min(t_s) "
                f"FROM handovers WHERE station = 'Quito' AND t_s > {began_s + 0.5})"
            )
        finally:
            capture.terminate()
    assert capture.returncode == 0
    fields = "frame.time_epoch", "frame.interface_name", "mpls.label", "ip.src", "udp.dstport"
    reader = ["tshark", "-n", "-r", path, "-T", "fields", *(f"-e{each}" for each in fields)]
    lines = subprocess.run(reader, capture_output=True, text=True, check=True).stdout.splitlines()
    frames = [line.split("\t") for line in lines]
    assert frames == sorted(frames, key=lambda frame: frame[0])
    query = "SELECT old, new FROM handovers WHERE station = 'Quito' AND t_s > ?"
    old, new = run.rows(query, began_s + 0.5)[0]
    ways = {way for each in (old, new) for way in (f"Quito > {each}", f"{each} > Quito")}
    assert ways <= {frame[1] for frame in frames}
    for _, way, label, source, port in frames:
        assert way.startswith("Quito") == source.endswith(".0.1")
        assert port in ("28790", "28791") and (label or not way.startswith("Quito"))


@pytest.mark.thorough
def test_one_link_is_piped_to_tcpdump_and_a_wrong_one_is_refused(up, skyslice, until):
    words = ["capture", "--run", up.run.folder, "--out", "-", "--duration", 0.5]
    wrong = skyslice(*words, "sat-0-0", "sat-0-5")
    assert wrong.returncode == 2 and "links to sat-0-1, sat-0-9" in wrong.stderr

    def frames_on_a_laser():
        """The sky moves on while the command starts, so its link may have fallen idle."""
        paths = up.ask("/api/paths?slice=first&source=Quito&destination=Nairobi")["paths"]
        if not paths:
            return []
        command = [sys.executable, "-m", "workbench", *map(str, words), *paths[0]["nodes"][1:3]]
        captured = subprocess.run(command, capture_output=True, check=True)
        read = subprocess.run(["tcpdump", "-nr", "-"], input=captured.stdout, capture_output=True)
        lines = read.stdout.decode().splitlines()
        assert captured.stderr.startswith(b"%d frames captured, 0 missed" % len(lines))
        return lines

    assert all(re.search(r"MPLS \(label .* IP 10\.", line) for line in until(frames_on_a_laser))


def test_the_page_shows_rules_and_fails_and_heals_a_link(up):
    with chromium() as browser, visit(browser, up.address) as page:
        page.wait_for_selector("#delay canvas")
        page.fill("#find", "sat-0-0")
        page.wait_for_selector(".rules tr:has-text('mpls_label')")
        link = page.locator("#ports tr", has_text="sat-0-1")
        link.get_by_role("button", name="Fail").click()
        link.get_by_text("failed").wait_for()
        # The controller learns of it only from the switches' carrier.
        page.wait_for_selector("#events tr:has-text('down')")
        assert up.ask("/api/state")["failed_links"] == [["sat-0-0", "sat-0-1"]]
        link.get_by_role("button", name="Heal").click()
        page.wait_for_selector("#events tr:has-text('healed')")


def test_changes_and_reports_reach_the_network_and_spare_the_other_slice(up, until):
    run, began_s = up.run, up.run.now()
    up.ask("/api/slices/first", "PATCH", max_mbps=0.5, routing="min-hop")
    report = {"station": "Quito", "direction": "uplink", "slice": "first", "peak_mbps": 0.25}
    up.ask("/api/reports", "POST", reports=[report], valid_s=60)
    run.wait_for("SELECT count(*) FROM windows WHERE offered_bps = 250000")
    until(lambda: "overlay" in {each["layer"] for each in up.ask("/api/paths")["paths"]})
    for meter in up.ask("/api/plan")["meters"]:
        assert (meter["rate_mbps"] == 0.5) == (meter["slice"] == "first")
    since = f"FROM probes WHERE slice = 'second' AND t_s BETWEEN {began_s} AND {run.now()}"
    # A lost probe is recorded only once it has been given up.
    run.wait_for(f"SELECT max(t_s) > {run.now() + PROBE_TIMEOUT_S + 0.5} FROM probes")
    assert run.one(f"SELECT count(*) {since}") > 0
    assert run.one(f"SELECT count(*) {since} AND lost = 'other'") == 0
    assert up.ask("/healthz") == {"status": "ok", "switches": 13, "switches_expected": 13}
    assert re.search(r'skyslice_windows_total{.*slice="first"} [1-9]', up.ask("/metrics"))


def test_the_page_changes_the_run_and_shows_what_became_of_the_controller(up):
    with chromium() as browser, visit(browser, up.address, requests_may_fail=True) as page:
        page.get_by_text("Change the run").click()
        page.select_option("[name=slice]", "second")
        page.fill("#change-slice [name=guaranteed_mbps]", "9000")
        page.get_by_role("button", name="Change the slice").click()
        page.wait_for_selector("#answer:has-text('the guarantees need')")
        page.fill("#change-slice [name=guaranteed_mbps]", "0.07")
        page.get_by_role("button", name="Change the slice").click()
        page.wait_for_selector("#events tr:has-text('guaranteed_mbps = 0.07')")
        page.fill("#change-allocator input", "headroom")
        page.get_by_role("button", name="Change the allocator").click()
        up.run.wait_for("SELECT count(*) FROM windows WHERE allocator = 'headroom'")

        page.fill("#find", "sat-0-0")
        page.select_option("[name=fault]", "controller")
        page.fill("[name=node]", "quito")
        for effect, state in (("freeze", "controller not answering"), ("kill", "controller down")):
            page.select_option("[name=effect]", effect)
            page.get_by_role("button", name="Start the fault").click()
            page.wait_for_selector(f"#phase:text-is('{state}')")
            page.locator("#faults").get_by_role("button", name="Heal").click()
            page.wait_for_selector("#phase:text-is('live')")


def test_no_token_is_in_the_folder_that_is_shared(up):
    access = up.run.emulation.runtime / ACCESS_FILE
    assert access.stat().st_mode & 0o777 == 0o600
    open_run(up.run.folder).report()
    everything = b"".join(path.read_bytes() for path in up.run.folder.iterdir() if path.is_file())
    for token in (up.token, json.loads(access.read_text())["token"]):
        assert token.encode() not in everything
