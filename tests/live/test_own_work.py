"""A user's own traffic, programs, SLAs and Ryu app. The tests of one run share it."""

import json
import random
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from emulation.live.links.trail import PROBE_BYTES
from skyslice.workload.flow import UDP_HEADER_BYTES

EXAMPLE = Path(__file__).parents[2] / "examples" / "reactive_app.py"
SLA = {"rtt_ms": 400, "loss": 0.02, "throughput_mbps": 0.3, "availability": 0.99}
VOICE = {"name": "voice", "sla": SLA, "traffic": [{"kind": "permutation", "rate_mbps": 0.4}]}
PROBES = {"slice_interval_ms": 200}
#: Drops pings to one host in the user's table, and leaves the rest to Skyslice.
FIREWALL = """
from ryu.base.app_manager import RyuApp
from ryu.controller import ofp_event
from ryu.controller.handler import CONFIG_DISPATCHER, set_ev_cls
from ryu.ofproto import ofproto_v1_3

class Firewall(RyuApp):
    OFP_VERSIONS = [ofproto_v1_3.OFP_VERSION]

    @set_ev_cls(ofp_event.EventOFPSwitchFeatures, CONFIG_DISPATCHER)
    def connected(self, event):
        switch = event.msg.datapath
        parser = switch.ofproto_parser
        match = parser.OFPMatch(eth_type=0x0800, ip_proto=1, ipv4_dst="10.1.0.2")
        switch.send_msg(parser.OFPFlowMod(switch, cookie=7, priority=100, match=match))
"""


class Finished:
    """A run of `skyslice run`, made as a user makes it."""

    def __init__(self, folder, scenario, seconds, *options):
        (folder / "mine.json").write_text(json.dumps(scenario))
        self.out = folder / "out"
        words = ["run", folder / "mine.json", "--duration", seconds, "--out", self.out, *options]
        command = [sys.executable, "-m", "workbench", *map(str, words)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=140)
        self.status, self.printed = done.returncode, done.stdout + done.stderr
        assert self.status in (0, 3), self.printed
        self.summary = json.loads((self.out / "summary.json").read_text())

    def table(self, query):
        with closing(sqlite3.connect(self.out / "run.db")) as database:
            return pd.read_sql(query, database)

    def output(self, app):
        return next(self.out.glob(f"apps/{app}-*.out")).read_text()


@pytest.fixture(scope="module")
def logged():
    draw = random.Random(8)
    series = ("Quito", "uplink"), ("Libreville", "downlink")
    return {(t, *each): draw.uniform(30, 60) for t in range(0, 14, 2) for each in series}


@pytest.fixture(scope="module")
def own(tmp_path_factory, ring, logged):
    folder = tmp_path_factory.mktemp("own")
    (folder / "page.bin").write_bytes(random.Random(1).randbytes(1_000_000))
    (folder / "firewall.py").write_text(FIREWALL)
    rows = (f"{t},{name},logged,{way},{mbps}\n" for (t, name, way), mbps in logged.items())
    (folder / "log.csv").write_text("time,station,slice,direction,Mbit/s\n" + "".join(rows))
    (folder / "flows.csv").write_text(
        "start,source,destination,slice,bytes,rate_mbps,protocol\n"
        "2,Quito,Libreville,web,200000,,tcp\n"
        "2,Libreville,Nairobi,web,500000,1,tcp\n"
        "2,Nairobi,Quito,web,50000,0.2,udp\n"
    )
    fetch = "until curl -fsSo got.bin http://nairobi-web:8000/page.bin; do sleep 0.2; done"
    scenario = ring(
        probes=PROBES,
        record={"interval_s": 0.1},
        slices=[{"name": "web"}, {"name": "logged"}, VOICE],
        workloads=[
            {"kind": "demand", "file": "log.csv", "scale": 0.01, "gateways": ["Nairobi"]},
            {"kind": "flows", "file": "flows.csv"},
        ],
        apps=[
            {"host": "nairobi-web", "command": [sys.executable, "-c", SERVER]},
            {"host": "quito-web", "command": fetch},
            {"host": "quito-web", "command": "ping -c 1 -W 2 nairobi-web", "start_s": 8},
            {"host": "quito-web", "command": "ping -c 1 -W 2 libreville-web", "start_s": 8},
            {"host": "quito-web", "command": ["no-such-program"]},
            {"host": "quito-web", "command": "sleep 100", "stop_s": 1},
            {"host": "quito-web", "command": "true", "start_s": 1000},
        ],
    )
    return Finished(folder, scenario, 14, "--require-sla", "--app", folder / "firewall.py")


#: Python's web server, slowed so that the page takes nine seconds.
SERVER = """
import http.server, time
class Slow(http.server.SimpleHTTPRequestHandler):
    def copyfile(self, source, sink):
        print(time.time())
        while chunk := source.read(11_000):
            sink.write(chunk)
            time.sleep(0.1)
        print(time.time())
http.server.HTTPServer(("", 8000), Slow).serve_forever()
"""


@pytest.mark.alone
def test_an_http_download_by_name_goes_through_a_handover(own):
    folder = own.out.parent
    assert (folder / "got.bin").read_bytes() == (folder / "page.bin").read_bytes()
    origin_s = float(own.table("SELECT value FROM run WHERE key = 'origin_unix_s'").value[0])
    began_s, ended_s = (float(line) - origin_s for line in own.output(0).split())
    handovers = own.table("SELECT * FROM handovers WHERE station IN ('Quito', 'Nairobi')")
    assert handovers.t_s.between(began_s, ended_s).any()


@pytest.mark.alone
def test_apps_leave_their_output_and_status(own):
    apps = own.table("SELECT * FROM apps ORDER BY app")
    assert apps.status.fillna(-1).tolist() == [143, 0, 0, 1, 127, 143, -1]
    assert apps.stopped.tolist() == [1, 0, 0, 0, 0, 1, 0]
    assert apps.end_s[5] < apps.start_s[2]
    assert (own.out / "apps" / "4-quito-web.status").read_text() == "127\n"
    assert "no-such-program" in (own.out / "apps" / "4-quito-web.err").read_text()
    assert (own.summary["apps_failed"], own.summary["apps_not_started"]) == (2, 1)


@pytest.mark.alone
def test_a_ryu_app_beside_ours_keeps_its_rule(own):
    assert " 1 received" in own.output(2)
    assert " 0 received" in own.output(3)


@pytest.mark.alone
def test_a_replayed_log_is_reproduced_within_5_percent_in_each_window(own, logged):
    windows = own.table("SELECT * FROM windows WHERE slice = 'logged' AND station != 'Nairobi'")
    ready_s = float(own.table("SELECT value FROM run WHERE key = 'ready_s'").value[0])
    # The meters also count five probes a second to each of the two other stations.
    probes_bps = 10 * 8 * (PROBE_BYTES + UDP_HEADER_BYTES)
    errors = [
        (row.offered_bps - probes_bps) / (1e4 * logged[key]) - 1
        for row in windows.itertuples()
        if row.t_s > ready_s + 0.2
        and (key := (row.t_s // 2 * 2, row.station, row.direction)) in logged
    ]
    assert len(errors) >= 16
    assert max(map(abs, errors)) < 0.05


@pytest.mark.alone
def test_flows_are_recorded_for_pandas(own):
    flows = own.table("SELECT * FROM flow_results WHERE slice = 'web'").set_index("source")
    assert flows.received_bytes.to_dict() == {"Quito": 2e5, "Libreville": 5e5, "Nairobi": 5e4}
    assert flows.completion_s["Libreville"] == pytest.approx(4.2, rel=0.2)
    assert flows.throughput_bps["Nairobi"] == pytest.approx(0.193e6, rel=0.1)
    samples = own.table(f"SELECT * FROM flow_samples WHERE flow = {flows.flow['Libreville']}")
    assert samples.t_s.diff().median() == pytest.approx(0.1, abs=0.02)
    assert samples.window_bytes.max() >= 10 * 1448
    lasted_s = samples.t_s.diff().fillna(samples.t_s[0] - flows.start_s["Libreville"])
    assert (samples.throughput_bps * lasted_s).sum() / 8 == pytest.approx(5e5, rel=0.01)
    probes = own.table("SELECT * FROM probes WHERE source = 'Libreville'")
    assert probes.rtt_ms.min() - 1 < samples.rtt_ms.median() < probes.rtt_ms.max() + 45
    links = own.table("SELECT DISTINCT t_s FROM links ORDER BY t_s")
    assert links.t_s.diff().median() == pytest.approx(0.1, abs=0.02)


@pytest.mark.alone
@pytest.mark.thorough
def test_an_sla_passes_then_fails_for_blocks_when_the_pool_is_cut(own, ring, tmp_path):
    assert (own.status, own.summary["sla_met"], own.summary["sla_misses"]) == (0, 1, 0), own.printed
    scenario = ring(probes=PROBES, slices=[{"name": "web"}, {"name": "logged"}, VOICE])
    cut = "--set", "slicing.resource_blocks=3", "--set", "radio.block_khz=20"
    run = Finished(tmp_path, scenario, 4, "--require-sla", *cut)
    assert (run.status, run.summary["sla_met"]) == (3, 0)
    causes = {key for key in run.summary if ".cause." in key}
    assert causes >= {
        f"sla.voice.{station}.{objective}.cause.blocks"
        for station in ("Quito", "Libreville", "Nairobi")
        for objective in ("loss", "throughput_mbps")
    }
    assert all(key.endswith(".blocks") for key in causes)
    assert re.search(r"Quito .*\(blocks\).*MISSED", run.printed)


@pytest.mark.thorough
def test_five_terminals_flood_a_gateway_while_another_slice_keeps_its_sla(ring, tmp_path):
    """The flood fills the gateway's link, where only priority protects the other slice."""
    names = ["Gateway", *(f"T{number}" for number in range(5))]
    stations = [{"name": name, "lat": 0, "lon": 40 * at} for at, name in enumerate(names)]
    to_gateway = {"kind": "many-to-one", "destinations": ["Gateway"]}
    sla = {"rtt_ms": 400, "loss": 0.02, "stations": ["Gateway"]}
    scenario = ring(
        time_scale=1,
        ground={"stations": stations},
        probes=PROBES,
        links={"changes": [{"between": ["Gateway"], "rate_mbps": 2, "queue_packets": 100}]},
        slices=[
            {"name": "flood", "sla": sla, "traffic": [to_gateway | {"rate_mbps": 1}]},
            {"name": "voice", "priority": 1, "sla": sla, "traffic": [to_gateway]},
        ],
    )
    run = Finished(tmp_path, scenario, 5)
    summary = run.summary
    assert summary["sla.voice.Gateway.met"] == 1, run.printed
    assert summary["slice.voice.delivered_mbps"] == pytest.approx(0.48, rel=0.1)
    assert summary["sla.flood.Gateway.loss"] > 0.5
    assert summary["sla.flood.Gateway.loss.cause.queue"] == 1
    assert summary["sla.flood.Gateway.rtt_ms.cause.queue"] == 1
    last = run.table("SELECT * FROM links WHERE destination = 'Gateway' AND dropped_packets")
    assert last.utilisation.median() == pytest.approx(1, abs=0.05)
    assert last.most_queued_packets.max() >= 100


@pytest.mark.thorough
def test_the_example_app_passes_traffic_through_handovers(ring, tmp_path):
    traffic = [{"kind": "permutation"}, {"kind": "bulk", "size_kb": 20, "arrivals_per_s": 1}]
    scenario = ring(slices=[{"name": "all", "traffic": traffic}])
    run = Finished(tmp_path, scenario, 8, "--only-app", "--app", EXAMPLE)
    summary = run.summary
    assert summary["handovers"] >= 2
    assert summary["windows"] == summary["openflow_errors"] == 0
    assert summary["tcp_flows_completed"] >= 10
    probes = run.table("SELECT * FROM probes WHERE kind = 'path'")
    assert probes.rtt_ms.notna().mean() > 0.9
    assert (probes.groupby(["source", "destination"]).path.nunique() > 1).all()
