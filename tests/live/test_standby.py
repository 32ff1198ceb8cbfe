"""A standby takes over from a master that is killed, frozen or cut off."""

import json
import random
import socket
import struct
from contextlib import ExitStack
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from benchmarks.live.audit import Audit
from benchmarks.live.standby import master_of
from controller.api.web import ACCESS_FILE
from emulation.live.offload.roles import Roles
from emulation.live.openflow import HEADER, IS_SLAVE, Kind
from emulation.live.ovs import Bridge, OpenVSwitch
from skyslice.control.sites import controller_nodes

CHAIN = {"source": "Quito", "destination": "Nairobi", "functions": [{"kind": "monitor"}]}
SLICES = [{"name": "base"}, {"name": "own", "routing": "ecmp"}]


def access(run):
    return json.loads((run.emulation.runtime / ACCESS_FILE).read_text())


def api(run, path, body=None):
    """Asks the controller that the dashboard would."""
    found = access(run)
    request = Request(
        f"http://127.0.0.1:{found['port']}{path}",
        body and json.dumps(body).encode(),
        {"Authorization": f"Bearer {found['token']}"},
        method="PATCH" if body else "GET",
    )
    with build_opener(ProxyHandler({})).open(request) as reply:
        return json.load(reply)


def wait_for_windows(run, count=2):
    run.wait_for(f"SELECT count(DISTINCT t_s) FROM windows WHERE t_s > {run.now()}", count)


def test_a_standby_takes_over_with_all_that_the_master_had(start, ring, until):
    keys = {"slicing": {"allocator": "forecast"}, "control": {"standbys": ["Nairobi"]}}
    run = start(ring(slices=SLICES, **keys))
    audit, network = Audit(run.now, run.emulation.relays), run.network
    until(lambda: (run.emulation.runtime / ACCESS_FILE).exists())
    api(run, "/api/slices/own", {"max_mbps": 0.25})
    until((run.folder / "allocators.npz").exists)
    for effect in ("cut", "freeze", "kill"):
        master, before = master_of(run.live), access(run)
        run.live.fault("controller", master, effect=effect)
        until(lambda: master_of(run.live) != master and access(run) != before)  # noqa: B023
        wait_for_windows(run)
        assert api(run, "/api/slices/own")["max_mbps"] == 0.25
        meters = api(run, "/api/plan")["meters"]
        assert max(each["rate_mbps"] for each in meters if each["slice"] == "own") <= 0.25
        run.live.fault("controller", master, heal=True)
        wait_for_windows(run)
        rank = controller_nodes(network).index(network.node(master, "master"))
        until(lambda: len(run.emulation.relays[rank].taken) == network.nodes)  # noqa: B023
    summary = run.finish()
    assert summary["controller_takeovers"] >= 3
    assert (audit.two_masters_s(), audit.refused_changes > 0) == (0, True)
    assert summary["openflow_errors"] == summary["handover_lost_packets"] == 0
    assert run.one("SELECT count(*) FROM events WHERE subject = 'resumed'") >= 3
    twice = "SELECT 1 FROM windows GROUP BY t_s, station, direction, slice HAVING count(*) > 1"
    assert not run.rows(twice)


@pytest.mark.thorough
def test_a_lone_controller_keeps_changes_and_chains_over_a_restart(start, ring, until):
    slices = [{"name": "chained", "chain": CHAIN}]
    run = start(ring(slices=slices, time_scale=0.1, chaining={"placer": "search"}))
    until(lambda: (run.emulation.runtime / ACCESS_FILE).exists())
    api(run, "/api/slices/chained", {"max_mbps": 0.25})
    api(run, "/api/slicing", {"allocator": "headroom"})
    functions, before = api(run, "/api/plan")["functions"], access(run)
    run.live.fault("controller", "Quito", duration_s=0.1)
    until(lambda: access(run) != before)
    wait_for_windows(run)
    settings = api(run, "/api/slices")
    assert settings["slices"][0]["max_mbps"] == 0.25
    assert settings["slicing"]["allocator"] == "headroom"
    assert api(run, "/api/plan")["functions"] == functions != []
    assert (
        run.on("quito-chained", "ping", "-c", "3", "-i", "0.2", "nairobi-chained").returncode == 0
    )


def message(kind, body=b""):
    return HEADER.pack(4, kind, HEADER.size + len(body), 0) + body


def is_refused(connection, sent):
    """Whether the switch answers that it is a slave's, before it answers an echo."""
    connection.sendall(sent + message(Kind.ECHO_REQUEST))
    kind, refused = None, False
    while kind != Kind.ECHO_REPLY:
        _, kind, size, _ = HEADER.unpack(connection.recv(HEADER.size, socket.MSG_WAITALL))
        body = connection.recv(size - HEADER.size, socket.MSG_WAITALL) if size > 8 else b""
        refused |= kind == Kind.ERROR and struct.unpack_from("!HH", body) == IS_SLAVE
    return refused


@pytest.mark.parametrize("seed", [0, 1])
def test_the_fast_path_knows_a_slave_just_when_open_vswitch_does(tmp_path_factory, seed):
    draw, roles, verdicts = random.Random(seed), Roles(), set()
    delete_groups = message(Kind.GROUP_MOD, struct.pack("!HBxI", 2, 0, 0xFFFF_FFFC))
    with ExitStack() as stack:
        daemon = OpenVSwitch(tmp_path_factory.mktemp("o"))
        stack.callback(daemon.stop)
        daemon.start([Bridge("s1", 1, {}, has_interfaces=False)])
        connections = [stack.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(3)]
        for each in connections:
            each.connect(str(daemon.socket_of("s1")))
            each.sendall(message(Kind.HELLO))
        for step in range(300):
            # The ids wrap around part of the way through.
            generation = (step + draw.randrange(-8, 4) - 100) % 2**64
            request = message(
                Kind.ROLE_REQUEST, struct.pack("!I4xQ", draw.randrange(4), generation)
            )
            sent, connection = draw.choice([request, delete_groups]), draw.choice(connections)
            verdicts.add(refused := is_refused(connection, sent))
            assert bool(roles.refusal(sent, connection)) == refused
    assert verdicts == {True, False}
