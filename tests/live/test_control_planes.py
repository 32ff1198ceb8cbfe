"""The same hosts, programs and tools, under our controller and among FRR's routers."""

import json
import re
import sys

import pytest

from skyslice.errors import InputError
from skyslice.protocol.run_socket import SetFault

SERVER = "sat-0-6"
SLICES = [{"name": "web"}, {"name": "own", "routing": "ecmp"}]
PLANES = {
    "openflow": {},
    "per hop": {"emulation": {"fast_path": False}},
    "ospf": {"control": {"protocol": "ospf", "timers": "fast", "costs": "delay"}},
    "isis": {"control": {"protocol": "isis", "timers": "fast", "costs": "delay"}},
}
FAMILIES = pytest.mark.parametrize("family", ["-4", "-6"])


@pytest.fixture(
    scope="module",
    params=["openflow", pytest.param("per hop", marks=pytest.mark.thorough), "ospf", "isis"],
)
def run(request, launch, ring, tmp_path_factory):
    (folder := tmp_path_factory.mktemp("served")).joinpath("page").write_text("from orbit")
    serve = [sys.executable, "-m", "http.server", "--bind", "::", "8000"]
    apps = [{"host": SERVER, "command": serve, "folder": folder}]
    ground = ring()["ground"] | {"terminals": 2}
    keys = {"time_scale": 0.1, "slices": SLICES, "apps": apps, "ground": ground}
    with launch(ring(**keys, **PLANES[request.param])) as run:
        run.has_routers = run.network.scenario.control.has_routers
        yield run


def pings(run, source, destination, *options):
    return run.on(source, "ping", "-c", "1", "-W", "1", *options, destination).returncode == 0


def newest_path(run, until, after_s=0):
    query = (
        "SELECT path FROM probes WHERE path NOTNULL AND t_s > ? AND slice = 'web' "
        "AND source = 'Quito' AND destination = 'Nairobi' ORDER BY t_s DESC"
    )
    return until(lambda: run.rows(query, after_s))[0][0].split(" > ")


@FAMILIES
def test_hosts_and_terminals_reach_their_own_slice_and_no_other(run, until, family):
    until(lambda: pings(run, "quito-web", "nairobi-web-2", family))
    until(lambda: pings(run, "quito-own-2", "libreville-own", family, "-s", "3000"))
    assert not pings(run, "quito-web", "nairobi-own", family)


def test_a_name_gives_ipv4_first(run):
    assert run.on("quito-web", "getent", "ahosts", "nairobi-web").stdout.startswith("10.1.")


@FAMILIES
def test_traceroute_names_each_satellite_no_sooner_than_light(run, until, family):
    path = newest_path(run, until)
    said = run.on("quito-web", "traceroute", family, "-q", "1", "nairobi-web").stdout
    hops = re.findall(r"^ *\d+ +(\S+) \(\S+\) +([\d.]+) ms", said, re.MULTILINE)
    # In IPv6, Linux answers from its address that is most like the sender's.
    far_end = "router.nairobi-web" if family == "-6" else "nairobi"
    stations = (["router.quito-web"], [far_end]) if run.has_routers else ([], [])
    assert [name for name, _ in hops] == [*stations[0], *path[1:-1], *stations[1], "nairobi-web"]
    graph, nodes = run.network.graph(run.now()), [run.network.node(each, "") for each in path]
    for count, name in enumerate(path[1:-1], start=2):
        assert float(dict(hops)[name]) > 2e3 * graph.path_delay_s(nodes[:count]) - 0.1


def test_mtr_names_each_satellite(run, until):
    path = newest_path(run, until)
    report = json.loads(
        run.on("quito-web", "mtr", "--json", "-c", "1", "-G", "1", "nairobi-web").stdout
    )
    assert [hub["host"] for hub in report["report"]["hubs"] if "sat-" in hub["host"]] == path[1:-1]


def test_probes_are_never_faster_than_light_and_usually_on_time(run):
    run.wait_for("SELECT count(*) FROM probes WHERE kind = 'path' AND path NOTNULL", 100)
    query = (
        "SELECT rtt_ms - geometric_ms FROM probes WHERE kind = 'path' AND path NOTNULL ORDER BY 1"
    )
    errors_ms = [each for (each,) in run.rows(query)]
    assert errors_ms[0] > -0.05 and errors_ms[len(errors_ms) // 4] < 3


@FAMILIES
def test_a_satellite_serves_every_slice_by_name(run, until, family):
    socket_family = "AF_INET6" if family == "-6" else "AF_INET"
    fetch = (
        f"import socket; (s := socket.socket(socket.{socket_family})).connect(('{SERVER}', 8000));"
        "s.send(b'GET /page HTTP/1.0\\r\\n\\r\\n'); print(s.makefile().read())"
    )
    for host in ("quito-web", "nairobi-own-2"):
        until(lambda host=host: "from orbit" in run.on(host, sys.executable, "-c", fetch).stdout)


def test_any_satellite_runs_a_program(run, until):
    serving = newest_path(run, until)[1]
    for host in ("quito-web", "nairobi-own"):
        until(lambda host=host: pings(run, serving, host) and pings(run, serving, host, "-6"))


def test_traffic_goes_round_a_dead_satellite_whose_programs_die(run, until):
    victim = newest_path(run, until)[2]
    program = run.start(victim, "sh", "-c", "echo up; exec sleep 100")
    assert program.stdout.readline() == "up\n"
    failed_s = run.ask(SetFault(fault := {"kind": "satellite", "nodes": [victim]}))
    assert program.wait(30) != 0
    assert victim not in newest_path(run, until, failed_s)
    with pytest.raises(InputError, match="is down"):
        run.command(victim, "true")
    run.ask(SetFault(fault, heal=True))
    until(lambda: pings(run, victim, "quito-web"))


def test_the_record_says_what_applied(run):
    if run.has_routers:
        protocol = run.network.scenario.control.protocol
        routes = run.on("Quito", "vtysh", "-c", f"show ip route {protocol}").stdout
        assert "10.1.3.0/24" in routes
    summary = run.finish()
    assert summary["openflow_errors"] == summary["apps_failed"] == 0
    assert ("windows_unjudged" in summary) != run.has_routers
    assert (summary.get("routing_kbps", 0) > 0) == run.has_routers
