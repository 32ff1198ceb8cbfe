"""Delays against the geometry of their paths. What a machine usually adds is `bench fidelity`'s."""

import re

import numpy as np
import pytest

from benchmarks.live.runs import flooding
from skyslice.paths import shortest_trees
from skyslice.scenario import load_scenario
from tests.scenarios import LIGHT

#: The quickest packets, which waited for no processor, are at most this late.
FLOOR_MS = 0.3
#: Links' delays are set ten times a second, so they are this far from the orbits at most.
STEP_MS = 0.03


@pytest.mark.alone
def test_round_trips_are_the_light_time_and_what_the_machine_is_seen_to_add(start):
    # Its links have no queues, so all the error is the machine's.
    run = start(load_scenario(LIGHT))
    run.wait_for("SELECT max(t_s) FROM probes", run.now() + 8)
    summary = run.finish()
    assert -STEP_MS < summary["rtt_error_p1_ms"] < FLOOR_MS
    query = "SELECT rtt_ms - machine_delay_ms - geometric_ms FROM probes WHERE path NOTNULL"
    assert abs(np.median(run.rows(query))) < STEP_MS
    assert run.one("SELECT min(machine_delay_ms) FROM probes") > 0


@pytest.mark.alone
def test_ping_beside_a_flood_is_never_faster_than_light(start, ring):
    run = start(ring(time_scale=0.01))
    graph, (quito, _, nairobi) = run.network.graph(0), run.network.station_nodes
    light_ms = 2000 * shortest_trees(graph, np.array([nairobi])).delay_s[0, quito]
    with flooding(run.live, "quito-default", "nairobi-default", 25):
        printed = run.on(
            "quito-default", "ping", "-c", "100", "-i", "0.02", "nairobi-default"
        ).stdout
    least_ms, mean_ms = map(float, re.search(r"= ([\d.]+)/([\d.]+)/", printed).groups())
    assert light_ms - STEP_MS < least_ms < light_ms + FLOOR_MS
    assert mean_ms > light_ms
