"""A slice's own routes, and policies that go wrong."""

import sys
import textwrap

import pytest

from skyslice.scenario import parse_scenario

POLICIES = """
    import time
    import numpy as np
    from skyslice.routes import Routing, WeightedPath

    class BothWays:
        '''A quarter of the flows one way round the ring, and the rest the other way.'''

        def route(self, graph, demands, load_bps):
            above = {b: a for a, b in graph.links.tolist() if b >= graph.satellites}
            found = []
            for a, b in zip(demands.sources.tolist(), demands.destinations.tolist()):
                found.append([])
                for step, weight in ((1, 0.25), (-1, 0.75)):
                    hops = (step * (above[b] - above[a])) % 10
                    way = [(above[a] + step * hop) % 10 for hop in range(hops + 1)]
                    found[-1].append(WeightedPath((a, *way, b), weight))
            return Routing(found)

    class Loops:
        def route(self, graph, demands, load_bps):
            ends = zip(demands.sources.tolist(), demands.destinations.tolist())
            return Routing([[WeightedPath((a, 0, 1, 0, b), 1.0)] for a, b in ends])

    class Hangs:
        def route(self, graph, demands, load_bps):
            time.sleep(1000)

    class Worsens:
        calls = 0

        def allocate(self, requested, context):
            self.calls += 1
            if self.calls == 1:
                raise ValueError("a slip")
            if self.calls == 4:
                time.sleep(1000)
            return [np.nan] * 2 if self.calls == 2 else [500] * 2

        def learn(self, violated, peak):
            pass
"""
SPRAY = """
import socket, sys, time
for _ in range(200):
    sock = socket.socket(type=getattr(socket, sys.argv[1]) | socket.SOCK_NONBLOCK)
    sock.connect_ex(("nairobi-s", 9))
    if sys.argv[1] == "SOCK_DGRAM":
        sock.send(b"x")
    sock.close()
    time.sleep(0.002)
"""


def with_policies(folder, table):
    (folder / "trial_policies.py").write_text(textwrap.dedent(POLICIES))
    return parse_scenario(table, folder)


def test_weighted_paths_split_udp_and_tcp_flows_alike(start, ring, tmp_path, until):
    slices = [{"name": "s", "routing": "trial_policies:BothWays"}]
    quiet = {"path_interval_ms": 0, "slice_interval_ms": 0}
    keys = {"ground": ring()["ground"] | {"antennas": 2}, "probes": quiet, "time_scale": 1}
    run = start(with_policies(tmp_path, ring(slices=slices, **keys)))
    above = next(c.a for c in run.network.plan.routable(0, 0) if c.b == 10)
    names = [run.network.names[node % 10] for node in (above, above + 1, above - 1)]
    carried = "SELECT total(bytes) FROM links WHERE source = ? AND destination = ? AND t_s > ?"
    run.wait_for("SELECT count(DISTINCT t_s) FROM windows")
    for kind in ("SOCK_DGRAM", "SOCK_STREAM"):
        since_s = run.now()
        assert run.on("quito-s", sys.executable, "-Ic", SPRAY, kind).returncode == 0
        run.wait_for("SELECT max(t_s) FROM emulator", run.now() + 0.5)
        east, west = (run.one(carried, names[0], name, since_s) for name in names[1:])
        assert 0.1 < east / (east + west) < 0.42


@pytest.mark.thorough
def test_bad_policies_give_way_visibly_and_delay_no_handover(start, ring, tmp_path):
    slices = [{"name": name, "routing": f"trial_policies:{name}"} for name in ("Loops", "Hangs")]
    table = ring(slices=slices, slicing={"allocator": "trial_policies:Worsens"})
    run = start(with_policies(tmp_path, table))
    run.wait_for("SELECT count(*) FROM windows WHERE allocator = 'headroom'")
    run.wait_for("SELECT count(*) FROM handovers", 3)
    summary = run.finish()
    shown = "\n".join(
        " ".join(r) for r in run.rows("SELECT subject, detail FROM events WHERE kind = 'fallback'")
    )
    for expected in (
        "Worsens gave way to headroom: ValueError: a slip",
        "nan",
        "over the budget",
        "Worsens gave way to headroom: no answer in 5 s",
        "Hangs gave way to min-delay: no answer in 5 s",
        "loops through node 0",
    ):
        assert expected in shown
    assert summary["policy_fallbacks"] > 5
    assert summary["handover_lost_packets"] == summary["other_lost_packets"] == 0
