"""Ryu's own apps, and usual ones, against real switches."""

import json
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from emulation.live import controllers
from emulation.live.controller_process import free_port
from skyslice.addresses import datapath_id
from skyslice.errors import RunError
from skyslice.protocol.run_socket import SetFault

EXAMPLE = Path(__file__).parents[2] / "examples" / "shortest_path_app.py"
ONE_SATELLITE = {
    "time_scale": 1,
    "constellation": {
        "walker": {"inclination_deg": 0, "satellites": 1, "planes": 1, "altitude_km": 8000}
    },
    "ground": {
        "stations": [{"name": "a", "lat": 5, "lon": -100}, {"name": "b", "lat": -5, "lon": -100}]
    },
}


def pings(run, source, destination):
    return run.on(source, "ping", "-c", "1", "-W", "1", destination).returncode == 0


def test_rest_and_topology_apps_beside_ours_follow_the_links_and_crash_alone(start, ring, until):
    apps = "ryu.app.ofctl_rest,ryu.app.rest_topology"
    flags = "--observe-links", f"--wsapi-port={(port := free_port())}"
    run = start(ring(time_scale=0.1), controller=[*flags, "controller.app", apps])

    def get(path):
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/{path}") as reply:
            return json.load(reply)

    def discovered():
        links = get("v1.0/topology/links")
        return {(int(each["src"]["dpid"], 16), int(each["dst"]["dpid"], 16)) for each in links}

    now = run.now()
    contacts = [each for each in run.network.plan.contacts(now, now) if each.has_carrier(now)]
    planned = {(datapath_id(each.a), datapath_id(each.b)) for each in contacts}
    planned |= {(b, a) for a, b in planned}
    until(lambda: discovered() == planned)
    run.ask(SetFault(fault := {"kind": "link", "nodes": ["sat-0-0", "sat-0-1"]}))
    until(lambda: discovered() == planned - {(1, 2), (2, 1)})
    run.ask(SetFault(fault, heal=True))
    until(lambda: discovered() == planned)

    rules = get("stats/flow/11")["11"]
    assert len(rules) > 10
    assert 1 not in {each["priority"] for each in rules}

    ours = run.controller.process.pid
    run.live.controllers.apps.process.kill()
    until(
        lambda: run.live.advance() and run.one("SELECT count(*) FROM events WHERE subject = 'back'")
    )
    assert run.controller.process.pid == ours
    assert run.finish()["openflow_errors"] == 0


def test_a_discovering_app_carries_traffic_round_a_loop_and_a_cut(start, ring, until):
    run = start(ring(time_scale=0.1), controller=["--observe-links", str(EXAMPLE)])
    until(lambda: pings(run, "quito-default", "nairobi-default"))
    assert "PERMANENT" not in run.on("quito-default", "ip", "neighbour").stdout
    # A probe that the app itself hands to its destination has no path.
    latest = (
        "SELECT path FROM probes WHERE path NOT NULL AND t_s > ? "
        "AND source = 'Quito' AND destination = 'Nairobi' ORDER BY t_s DESC"
    )
    laser = until(lambda: run.rows(latest, 0))[0][0].split(" > ")[1:3]
    cut_s = run.ask(SetFault({"kind": "link", "nodes": laser}))
    assert " > ".join(laser) not in until(lambda: run.rows(latest, cut_s))[0][0]
    assert run.finish()["openflow_errors"] == 0


@pytest.mark.parametrize(
    "source",
    [
        "from ryu.app.simple_switch import SimpleSwitch as Sample",
        "from ryu.app.simple_switch_13 import SimpleSwitch13 as Sample",
    ],
    ids=["OpenFlow 1.0", "OpenFlow 1.3"],
)
def test_an_app_that_extends_a_sample_switch_joins_hosts(start, ring, until, tmp_path, source):
    (app := tmp_path / "mine.py").write_text(f"{source}\nclass Mine(Sample): pass")
    run = start(ring(**ONE_SATELLITE), controller=[str(app)])
    until(lambda: pings(run, "a-default", "b-default"))
    assert run.finish()["openflow_errors"] == 0


def test_an_app_that_raises_ends_the_run_with_its_line(skyslice, ring, tmp_path):
    (tmp_path / "one.json").write_text(json.dumps(ring(**ONE_SATELLITE)))
    (tmp_path / "ryu").mkdir()
    (tmp_path / "ryu" / "mine.py").write_text("import ryu\n{}['missing']")
    done = skyslice("run", "one.json", "--only-app", "--app", "ryu/mine.py")
    assert done.returncode == 1
    assert 'mine.py", line 2' in done.stderr and "KeyError: 'missing'" in done.stderr


def test_an_app_that_hangs_as_it_starts_ends_the_run(start, ring, tmp_path, monkeypatch):
    monkeypatch.setattr(controllers, "APPS_START_S", 0.5)
    (app := tmp_path / "mine.py").write_text("import time\ntime.sleep(1000)")
    with pytest.raises(RunError, match="the apps have not started"):
        start(ring(**ONE_SATELLITE), controller=[str(app)])
