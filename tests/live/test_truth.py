"""Runs that go wrong say so, and counts that should be zero can be something else."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

from benchmarks.live.faults import restart
from skyslice.errors import InputError, RunError
from skyslice.protocol.controller_requests import WriteRows
from skyslice.protocol.run_socket import SetFault
from skyslice.record.summary import summarise

SKYSLICE = [sys.executable, "-m", "workbench"]
SLA = {"rtt_ms": 1000, "loss": 0.05}
STREAM = {"kind": "many-to-one", "sources": ["Quito"], "destinations": ["Nairobi"]}
SLOW_ALLOCATOR = """
import time
class Slow:
    def __init__(self):
        self.blocks = 5
    def allocate(self, requested, context):
        time.sleep(0.3)
        return [self.blocks]
    def learn(self, violated, peak):
        self.blocks += 1
"""
WRONG_APP = """
from ryu.base import app_manager
from ryu.controller import handler, ofp_event
class Wrong(app_manager.RyuApp):
    @handler.set_ev_cls(ofp_event.EventOFPSwitchFeatures, handler.CONFIG_DISPATCHER)
    def features(self, event):
        switch = event.msg.datapath
        parser = switch.ofproto_parser
        no_such_meter = [parser.OFPInstructionMeter(999)]
        switch.send_msg(parser.OFPFlowMod(switch, priority=9, instructions=no_such_meter))
"""


@pytest.fixture
def scenario(tmp_path, ring):
    slices = [{"name": "s", "sla": SLA, "traffic": [STREAM | {"rate_mbps": 1}], "max_mbps": 1.2}]
    (path := tmp_path / "ring.json").write_text(json.dumps(ring(slices=slices)))
    return path


@contextmanager
def command_line(scenario, *flags, until="Ready"):
    words = [*SKYSLICE, "run", scenario, "--out", scenario.with_name("out"), *flags]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(words, text=True, **pipes) as process:
        try:
            printed = ""
            while until not in printed:
                line = process.stdout.readline()
                assert line, printed
                printed += line
            yield process
        finally:
            process.kill()


def descendants(pid, *words):
    found = []
    for each in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.Error):
            found += [each] * (set(words) <= set(each.cmdline()))
    return found


def test_a_killed_emulator_is_cut_short_and_never_met(scenario, until):
    out = scenario.with_name("out")
    with command_line(scenario, "--require-sla") as process:
        until(lambda: summarise(out)["windows"] >= 3)
        (sandbox,) = (e for e in descendants(process.pid, "emulation.live") if "python" in e.name())
        sandbox.kill()
        printed = process.communicate(timeout=60)[0]
    summary = json.loads((out / "summary.json").read_text())
    assert (process.returncode, "cut short" in printed, "killed" in printed) == (1, True, True)
    assert (summary["complete"], summary["sla_met"], summary["flows"]) == (0, 0, 1)
    assert not (out / "run.db-wal").exists()


@pytest.mark.thorough
def test_a_restarted_controller_leaves_its_mark_and_its_windows_are_counted(scenario, until):
    out = scenario.with_name("out")
    with command_line(scenario, "--duration", "12") as process:
        until(lambda: summarise(out)["windows"] >= 1)
        descendants(process.pid, "controller.launcher")[0].kill()
        printed = " ".join(process.communicate(timeout=120)[0].split())
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["complete"], summary["controller_restarts"]) == (1, 1)
    assert summary["windows_unjudged"] > 0
    assert summary["windows"] + summary["windows_unjudged"] >= 12
    assert "started again" in printed and "not judged" in printed


@pytest.mark.thorough
def test_a_suspended_run_is_overloaded_and_blames_the_machine(scenario, until):
    out = scenario.with_name("out")
    flags = (
        "--duration",
        "10",
        "--set",
        "slices.s.sla={throughput_mbps=5, rtt_ms=1000, percentile=100}",
    )
    with command_line(scenario, *flags, "--set", "probes.slice_interval_ms=50") as process:
        until(lambda: summarise(out)["windows"] >= 1)
        everything = descendants(process.pid)
        for number in (signal.SIGSTOP, signal.SIGCONT):
            for each in everything:
                each.send_signal(number)
            time.sleep(4 * (number == signal.SIGSTOP))
        process.communicate(timeout=120)
    summary = json.loads((out / "summary.json").read_text())
    assert summary["overloaded_share"] >= 0.35
    assert summary["dropped_sender_packets"] > 350
    assert {key.rpartition(".")[2] for key in summary if ".rtt_ms.cause." in key} == {"machine"}
    assert not [key for key in summary if key.endswith(".cause.blocks")]


@pytest.mark.parametrize("moment", ["Results go to", "Waiting until every pair"])
def test_ctrl_c_during_start_up_leaves_a_folder_that_can_be_used(scenario, moment):
    with command_line(scenario, until=moment) as process:
        process.send_signal(signal.SIGINT)
        printed = process.communicate(timeout=60)[0]
    assert (process.returncode, "Traceback" in printed) == (0, False)
    assert list(scenario.with_name("out").iterdir()) == []


@pytest.mark.skipif(os.geteuid() != 0, reason="it mounts a small disk")
@pytest.mark.thorough
def test_a_disk_that_stays_full_still_gets_its_summary_printed_and_later_saved(scenario, tmp_path):
    (tmp_path / "disk").mkdir()
    script = """
        mount -t tmpfs -o size=4m small disk
        mkfifo printed
        "$0" -m workbench run ring.json --duration 5 --out disk/out > printed 2>&1 &
        run=$!
        exec < printed
        while read -r line && [ "${line%%.*}" != Ready ]; do :; done
        while kill -0 $run; do cat /dev/zero >> disk/filler; sleep 0.01; done 2> /dev/null &
        cat
        wait
        rm disk/filler
        "$0" -m workbench report disk/out
        cat disk/out/summary.json
    """
    command = ["unshare", "--mount", "bash", "-c", script, sys.executable]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert "policy_fallbacks " in printed and "Traceback" not in printed
    assert "no SLA counts as met" in printed.replace("No SLA", "no SLA")
    assert '"complete": 0' in printed and '"sla_met": 0' in printed


@pytest.mark.thorough
def test_a_slow_allocator_is_judged_in_every_window_and_learns(start, ring, tmp_path):
    (tmp_path / "slow.py").write_text(SLOW_ALLOCATOR)
    run = start(ring(python_path=[tmp_path], slicing={"allocator": "slow:Slow"}))
    run.wait_for("SELECT count(DISTINCT blocks) FROM windows WHERE blocks < 200", 3)
    summary = run.finish()
    assert run.one("SELECT max(t_s) - min(t_s) + 1 FROM windows") == summary["windows"]
    assert summary["policy_fallbacks"] >= summary["windows"] - 1


@pytest.mark.thorough
def test_stalled_tcp_is_a_loss_and_no_flow_receives_more_than_it_or_its_link_sent(start, ring):
    def tcp(**keys):
        return STREAM | {"protocol": "tcp", "rate_mbps": 50, **keys}

    short = {"kind": "bulk", "size_kb": 30, "arrivals_per_s": 5, "sources": ["Libreville"]}
    traffic = [tcp(), tcp(stop_s=3.02), short]
    run = start(
        ring(
            time_scale=1,
            ground=ring()["ground"] | {"antennas": 2},
            links={"ground": {"rate_mbps": 5}},
            probes={"path_interval_ms": 0, "slice_interval_ms": 0},
            slices=[{"name": "s", "sla": {"loss": 0.2, "stations": ["Quito"]}, "traffic": traffic}],
        )
    )
    run.wait_for("SELECT max(t_s) FROM deliveries", run.now() + 4)
    satellite = run.one("SELECT destination FROM links WHERE source = 'Quito' ORDER BY bytes DESC")
    run.ask(SetFault({"kind": "link", "nodes": ["Quito", satellite]}))
    cut_s = run.now()
    run.wait_for("SELECT max(t_s) FROM emulator", 2 * cut_s)
    summary = run.finish()
    assert run.one("SELECT max(stalled_s) FROM flows") > cut_s - 1
    assert (summary["sla_met"], summary["sla.s.Quito.loss"] > 0.2) == (0, True)
    assert run.rows("SELECT * FROM flows WHERE received_bytes > sent_bytes") == []
    assert run.rows("SELECT DISTINCT sent_bytes FROM flows WHERE completed") == [(30_000,)]
    assert run.one("SELECT max(throughput_bps) FROM flow_samples") < 2 * 5e6


@pytest.mark.thorough
def test_a_fault_elsewhere_does_not_hide_a_handovers_losses(start, ring):
    stations = ring()["ground"]["stations"][:2]
    faults = [{"kind": "control", "nodes": ["sat-0-7"]}]
    keys = {
        "handover": {"outage_ms": 400, "choice": "longest"},
        "probes": {"path_interval_ms": 20},
        "faults": faults,
    }
    run = start(ring(ground={"stations": stations, "antennas": 2}, **keys))
    first = run.network.plan.handovers(run.now() + 1, 60)[0]
    near = {c.a for c in run.network.plan.contacts(0, first.t_s + 3) if c.b >= 10}
    assert 7 not in near
    run.wait_for("SELECT max(t_s) FROM probes", first.t_s + 1)
    summary = run.finish()
    assert (summary["handover_lost_packets"] > 10, summary["fault_lost_packets"]) == (True, 0)


@pytest.mark.thorough
def test_a_satellite_that_cannot_be_revived_has_not_healed(start, ring, tmp_path, monkeypatch):
    program, real = tmp_path / "ovs-vswitchd", shutil.which("ovs-vswitchd")
    program.write_text(f'#!/bin/sh\n[ -e {tmp_path}/broken ] && exit 1\nexec {real} "$@"')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    run = start(ring(emulation={"fast_path": False}))  # So that the satellite has its own daemon.
    fault = {"kind": "satellite", "nodes": ["sat-0-4"]}
    events = "SELECT kind FROM events WHERE kind IN ('fault', 'healed', 'revive_failed')"
    (tmp_path / "broken").touch()
    run.ask(SetFault(fault))
    with pytest.raises(InputError, match="sat-0-4 is still down"):
        run.ask(SetFault(fault, heal=True))
    assert run.rows(events) == [("fault",), ("revive_failed",)]
    (tmp_path / "broken").unlink()
    run.ask(SetFault(fault, heal=True))
    run.wait_for("SELECT count(*) FROM events WHERE subject = 'sat-0-4' AND detail = 'back'")
    assert run.rows(events)[2:] == [("healed",)]


def test_a_switch_that_dies_by_itself_ends_the_run(start, ring, until):
    run = start(ring())
    descendants(os.getpid(), "--enable-dummy")[0].kill()
    with pytest.raises(RunError, match=r"the switch of .* died"):
        until(lambda: not run.emulation.running())
    assert summarise(run.folder)["complete"] == 0


@pytest.mark.thorough
def test_openflow_errors_and_dropped_rows_are_counted_once(start, ring, tmp_path):
    (app := tmp_path / "wrong.py").write_text(WRONG_APP)
    run = start(ring(), controller=["controller.app", str(app)])
    rows = WriteRows({"events": [[0, "repair", "twice", ""]]}, dropped=3)
    run.ask(rows)
    run.ask(rows)
    summary = run.finish()
    assert (summary["openflow_errors"], summary["unwritten_rows"]) == (13, 3)
    assert run.one("SELECT count(*) FROM events WHERE subject = 'twice'") == 1


@pytest.mark.thorough
def test_a_restart_rewrites_no_rule_unless_the_switches_have_lost_them(start, ring):
    run, counts = start(ring()), []
    for wipe in (False, True):
        run.controller.process.kill()
        run.controller.process.wait()
        counts.append(restart(run.live, wipe))
    (needed, rewritten), (needed_again, rewritten_after_wipe) = counts
    assert (needed > 100, rewritten) == (True, 0)
    assert rewritten_after_wipe > 0.9 * needed_again
    assert run.finish()["controller_restarts"] == 2


@pytest.mark.skipif(os.geteuid() != 0, reason="it mounts a small disk")
def test_a_record_opens_on_a_disk_with_no_room_for_its_logs_index(tmp_path):
    write = """
import os, sqlite3
from skyslice.record.rows import FORMAT
database = sqlite3.connect("run.db")
database.executescript(
    f"PRAGMA journal_mode = WAL; PRAGMA user_version = {FORMAT}; CREATE TABLE t AS SELECT 7"
)
os._exit(0)
"""
    read = """
from pathlib import Path
from skyslice.record.store import open_record
with open_record(Path()) as database:
    print(database.execute("SELECT * FROM t").fetchall())
"""
    script = """
        mount -t tmpfs -o size=1m small . && cd "$PWD"
        "$0" -c "$1"
        : > run.db-shm
        cat /dev/zero > filler 2> /dev/null
        "$0" -c "$2"
    """
    command = ["unshare", "--mount", "bash", "-c", script, sys.executable, write, read]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "[(7,)]\n"
