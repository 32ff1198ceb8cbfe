"""Traffic outlives links, satellites and the controller."""

import json
import os
import re
import subprocess
import sys

import pytest

from skyslice.protocol.run_socket import SetFault

#: A small torus, high enough for its lasers to clear the Earth.
TORUS = {
    "walker": {
        "inclination_deg": 50,
        "satellites": 20,
        "planes": 4,
        "phasing": 1,
        "altitude_km": 3500,
    }
}
ANSWERED = "SELECT max(t_s) FROM probes WHERE lost IS NULL"


def ofctl(run, node, *words):
    name = f"s{node + 1}"
    target = f"unix:{run.emulation.runtime / name / name}.mgmt"
    return subprocess.check_output(
        ["ovs-ofctl", "-O", "OpenFlow13", words[0], target, *words[1:]], text=True
    )


def test_the_controller_dies_across_handovers_and_returns_without_loss(start, ring_both_ways):
    slices = [{"name": "base"}, {"name": "own", "routing": "ecmp"}]
    run = start(
        ring_both_ways(
            slices=slices, slicing={"allocator": "mbrl"}, probes={"path_interval_ms": 20}
        )
    )
    run.wait_for("SELECT max(t_s) FROM windows", 9)
    saved = run.folder / "allocators.npz"
    run.controller.process.kill()
    killed_s = run.now()
    assert saved.exists()
    run.wait_for(f"SELECT count(*) FROM handovers WHERE t_s > {killed_s}", 3)
    run.controller.start()
    restarted_s = run.now()
    run.wait_for("SELECT count(*) FROM events WHERE kind = 'checkpoint' AND subject = 'resumed'")
    run.wait_for(f"SELECT count(DISTINCT t_s) FROM windows WHERE t_s > {restarted_s}", 2)
    # The rules that never change are as old as the run: none was written again.
    ages_s = [
        float(line.split("duration=")[1].split("s")[0])
        for line in ofctl(run, 10, "dump-flows", "table=1").splitlines()[1:]
    ]
    assert min(ages_s) > restarted_s
    assert run.one("SELECT count(*) FROM events WHERE kind = 'repair'") == 0
    summary = run.finish()
    assert run.one("SELECT count(*) FROM probes WHERE kind = 'path' AND lost IS NOT NULL") == 0
    assert summary["openflow_errors"] == 0


@pytest.fixture(scope="module")
def run(launch, ring_both_ways):
    stations = [{"name": "a", "lat": 45, "lon": 5}, {"name": "b", "lat": -35, "lon": 150}]
    ground = {"stations": stations, "min_elevation_deg": 0, "antennas": 3}
    probes = {"path_interval_ms": 10, "slice_interval_ms": 0}
    # The satellites that stay longest are far enough apart for the path to have one in between.
    keys = {"handover": {"choice": "longest"}, "time_scale": 0.1, "probes": probes}
    with launch(ring_both_ways(constellation=TORUS, ground=ground, **keys)) as run:
        yield run


def path_now(run):
    run.wait_for(ANSWERED, run.now())
    return run.one("SELECT path FROM probes WHERE lost IS NULL ORDER BY t_s DESC").split(" > ")


def break_and_heal(run, skyslice, kind, *nodes):
    """Returns the path that probes took meanwhile."""
    assert skyslice("fault", kind, *nodes, "--run", run.folder).returncode == 0
    run.wait_for(ANSWERED, run.now() + 1)
    path = path_now(run)
    assert skyslice("fault", kind, *nodes, "--heal", "--run", run.folder).returncode == 0
    return path


def test_traffic_goes_round_a_link_a_satellite_and_a_ground_link(run, skyslice, until):
    first = path_now(run)
    assert len(first) >= 5
    for kind, nodes in (("link", first[1:3]), ("satellite", first[2:3]), ("link", first[:2])):
        during = break_and_heal(run, skyslice, kind, *nodes)
        assert " > ".join(nodes) not in " > ".join(during)
        until(lambda: path_now(run) == first)
    assert run.one("SELECT count(*) FROM events WHERE kind = 'openflow_error'") == 0


def test_a_switch_that_cannot_be_told_anything_keeps_forwarding(run):
    since_s = run.now()
    run.ask(SetFault(fault := {"kind": "control", "nodes": [path_now(run)[2]]}))
    heard = f"SELECT count(*) FROM events WHERE kind = 'switch' AND t_s > {since_s} AND detail = "
    run.wait_for(heard + "'silent'")
    run.ask(SetFault(fault, heal=True))
    run.wait_for(heard + "'back'")
    run.wait_for(ANSWERED, run.now() + 3)
    assert run.one("SELECT count(*) FROM probes WHERE lost IS NOT NULL AND t_s > ?", since_s) == 0


def test_rain_lowers_the_rate_per_block(run):
    rate = "SELECT rate_per_block_bps FROM windows WHERE station = 'a' ORDER BY t_s DESC"
    dry_bps = run.one(rate)
    run.ask(SetFault({"kind": "rain", "nodes": ["a"], "duration_s": 4, "fade_db": 15}))
    run.wait_for(f"SELECT count(*) FROM windows WHERE rate_per_block_bps < {dry_bps / 5}")


@pytest.mark.thorough
def test_the_audit_mends_rules_changed_behind_the_controllers_back(run):
    ofctl(run, 20, "mod-flows", "table=6,ip,actions=drop")
    ofctl(run, 21, "del-meters")
    broken_s = run.now()
    run.wait_for("SELECT count(DISTINCT subject) FROM events WHERE kind = 'repair'", 2)
    run.wait_for(ANSWERED, run.now())
    assert run.one("SELECT count(*) FROM events WHERE kind = 'repair' AND t_s < ?", broken_s) == 0


def test_a_wrong_fault_is_refused_by_name(run, skyslice):
    for words, expected in (
        (["link", "sat-0-0", "sat-2-2"], "no laser joins"),
        (["rain", "sat-0-0"], "no station 'sat-0-0'"),
        (["satellite", "sat-0-0", "--heal"], "no satellite fault"),
        (["flood", "a"], "kind"),
    ):
        done = skyslice("fault", *words, "--run", run.folder)
        assert (done.returncode, expected in done.stderr) == (2, True)


@pytest.mark.skipif(os.geteuid() != 0, reason="it mounts a small disk")
@pytest.mark.thorough
def test_a_full_disk_stops_the_record_and_not_the_traffic(ring, tmp_path):
    (tmp_path / "ring.json").write_text(json.dumps(ring()))
    (tmp_path / "disk").mkdir()
    script = """
        mount -t tmpfs -o size=4m small disk
        mkfifo printed
        "$0" -m workbench run ring.json --duration 200 --out disk/out > printed &
        exec < printed
        while read -r line && [ "${line%%.*}" != Ready ]; do :; done
        cat /dev/zero > disk/filler 2> /dev/null
        "$0" -m workbench exec --run disk/out quito-default -- ping -q -c 20 -i 0.2 nairobi-default
        rm disk/filler
        kill $!
        cat
    """
    command = ["unshare", "--mount", "bash", "-c", script, sys.executable]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert " 0% packet loss" in printed
    assert int(re.search(r"The record lacks (\d+) rows", printed)[1]) > 0
