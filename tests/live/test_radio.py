"""The radio scheduler and terminals, on real packets."""

import re
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from emulation.live.namespaces import call
from workbench.dashboard.server import serve_dashboard

ENDS = {"sources": ["Quito"], "destinations": ["Nairobi"]}
USERS = 4


def flood(mbps, packet_bytes=1200):
    return {"kind": "permutation", "rate_mbps": mbps, "packet_bytes": packet_bytes, **ENDS}


def passed_bps(run, name, since_s):
    """What Quito's uplink queue did not drop."""
    query = (
        "SELECT avg(offered_bps - dropped_bps) FROM windows WHERE station = 'Quito' "
        "AND direction = 'uplink' AND slice = ? AND t_s >= ?"
    )
    return run.one(query, name, since_s)


@pytest.fixture(scope="module")
def cell(launch, ring_both_ways, tmp_path_factory):
    """A trickle of 50 kbit/s that is flooded, and users with one to four TCP flows each."""
    rows = [f"0,Quito,Nairobi,users,600,{n},{n}" for n in range(1, USERS + 1) for _ in range(n)]
    header = "start,source,destination,slice,duration_s,source_terminal,destination_terminal"
    (flows := tmp_path_factory.mktemp("flows") / "flows.csv").write_text("\n".join([header, *rows]))
    scenario = ring_both_ways(
        time_scale=1,
        slices=[
            {"name": "trickle", "max_mbps": 0.05, "traffic": [flood(0.15, 200)]},
            {"name": "users", "max_mbps": 3, "user_mbps": 0.5, "congestion": "cubic"},
        ],
        workloads=[{"kind": "flows", "file": flows}],
        probes={"slice_interval_ms": 0},
        radio={"buffer_ms": 200},
    )
    with launch(scenario, overrides={"ground.terminals": 8}) as run:
        run.settled_s = int(run.now()) + 4
        yield run


def test_a_terminal_runs_programs_under_its_own_name_and_address(cell):
    listen = "import socket; s = socket.create_server(('', 80)); print(flush=True); "
    listen += "c, peer = s.accept(); c.sendall(f'{peer[0]} {c.getsockname()[0]}'.encode())"
    servers = [cell.start(f"libreville-users-{n}", "python3", "-c", listen) for n in (7, 8)]
    for each in servers:
        each.stdout.readline()
    ask = "import socket, sys; print(socket.create_connection((sys.argv[1], 80)).recv(99).decode())"
    asked = cell.on("quito-users-6", "python3", "-c", ask, "libreville-users-8")
    assert asked.stdout.split() == ["10.2.5.1", "10.2.7.2"]
    assert servers[0].poll() is None
    # One that has run no program answers too, and one that has still gets its scenario traffic.
    assert cell.on("nairobi-users-2", "ping", "-c", "1", "libreville-users-3").returncode == 0


def test_grants_are_exact_terminals_share_evenly_and_tcp_wants_what_it_is_owed(cell):
    cell.wait_for("SELECT max(t_s) FROM windows", cell.settled_s + 6)
    switch = next(cell.emulation.runtime.glob("s11/s11.mgmt"))
    queues = call("ovs-ofctl", "-O", "OpenFlow13", "queue-stats", f"unix:{switch}")
    assert len(re.findall(r"port 10[01] queue [0-3]:", queues)) == 8
    summary = cell.finish()
    assert passed_bps(cell, "trickle", cell.settled_s) == pytest.approx(5e4, rel=0.02)
    shares = cell.rows(
        "SELECT total(throughput_bps) FROM flow_samples JOIN flows USING (flow) "
        "WHERE slice = 'users' AND t_s > ? GROUP BY source_terminal",
        cell.settled_s,
    )
    shares = [share for (share,) in shares]
    assert sum(shares) ** 2 / (USERS * sum(share**2 for share in shares)) > 0.99
    demands = cell.rows(
        "SELECT peak_blocks * rate_per_block_bps, queued_ms FROM windows WHERE station = 'Quito' "
        "AND direction = 'uplink' AND slice = 'users' AND t_s >= ? ORDER BY 1",
        cell.settled_s,
    )
    demand_bps, queued_ms = demands[len(demands) // 2]
    assert demand_bps == pytest.approx(USERS * 0.5e6, rel=0.05)
    assert 20 < queued_ms < 250
    assert summary["openflow_errors"] == 0


@pytest.mark.thorough
def test_a_priority_that_the_api_changes_reaches_the_links(start, ring, until):
    slices = [
        {"name": name, "priority": priority, "traffic": [flood(1)]}
        for name, priority in (("first", 1), ("second", 0))
    ]
    links = {"ground": {"rate_mbps": 1, "queue_packets": 10}}
    probes = {"path_interval_ms": 0, "slice_interval_ms": 0}
    ground = ring()["ground"] | {"antennas": 2}
    run = start(ring(time_scale=1, slices=slices, links=links, probes=probes, ground=ground))

    def leader():
        """The slice that had nine tenths of the link in the last second."""
        last = "FROM deliveries WHERE t_s = (SELECT max(t_s) FROM deliveries)"
        return run.rows(f"SELECT slice {last} AND bytes > 0.9 * (SELECT sum(bytes) {last})")

    until(lambda: leader() == [("first",)])
    with serve_dashboard(run.emulation) as address:
        base, _, token = address.partition("/#token=")
        headers = {"Authorization": f"Bearer {token}"}
        request = Request(f"{base}/api/slices/second", b'{"priority": 2}', headers, method="PATCH")
        build_opener(ProxyHandler({})).open(request).close()
    until(lambda: leader() == [("second",)])


@pytest.mark.thorough
def test_an_apps_meter_is_a_grant_only_if_it_meters_a_whole_host(start, ring):
    run = start(ring(time_scale=1, slices=[{"name": "a"}], probes={"slice_interval_ms": 0}))
    switch = f"unix:{run.emulation.runtime}/s11/s11.mgmt"

    def ofctl(command, *words):
        return call("ovs-ofctl", "-O", "OpenFlow13", command, switch, *words)

    def burst_ms():
        """Five pings at once take 80 ms each at 100 kbit/s. Gives the answers, and their spread."""
        out = run.on("quito-a", "ping", "-c", "5", "-l", "5", "-s", "958", "-W", "2", "nairobi-a")
        times = [float(each) for each in re.findall(r"time=([\d.]+)", out.stdout)]
        return len(times), max(times) - min(times)

    ofctl("add-meter", "meter=77,kbps,burst,band=type=drop,rate=100,burst_size=20")
    ofctl("add-flow", "table=0,priority=9,in_port=100,icmp,actions=meter:77,goto_table:1")
    assert burst_ms()[0] == 2
    ofctl("del-flows", "table=0,in_port=100")
    ofctl("add-flow", "table=0,priority=9,in_port=100,actions=meter:77,goto_table:1")
    ofctl("mod-meter", "meter=77,kbps,burst,band=type=drop,rate=100,burst_size=50")
    answered, spread_ms = burst_ms()
    assert answered == 5
    assert spread_ms > 200
