"""Walks packets over the base routes and the plan's carriers, with switches early and late."""

import pytest

from controller.core.base import BaseRoutes
from controller.core.health import Health
from controller.core.hops import Detours
from controller.core.labels import PATH_LABELS, Labels
from emulation.losses import Losses
from skyslice.control.scope import Scope
from skyslice.network import Network
from skyslice.scenario import load_scenario

SPAN_S = 400
#: How far from its second a station may change route, and how long a packet may be on its way.
SKEW_S, FLIGHT_S = 0.65, 0.2
CITIES = '[{name="a",lat=60,lon=11}, {name="b",lat=1,lon=104}, {name="c",lat=-34,lon=-58}]'


def arrives(network, routes, source, destination, sent_s, skew_s):
    peers = {}
    for each in network.plan.contacts(sent_s, sent_s):
        if each.up_s <= sent_s and sent_s + FLIGHT_S < each.down_s:
            peers |= {(each.a, each.a_port): each.b, (each.b, each.b_port): each.a}
    node = network.satellites + source
    entries = [
        (entry, route)
        for route in routes
        if route.destination == destination
        for entry in route.entries
        if entry.node == node and entry.until_s + skew_s > sent_s
    ]
    if not entries:
        return False
    entry, route = min(entries, key=lambda pair: pair[0].until_s)
    ports = {hop.node: hop.port for hop in route.hops} | {node: entry.port}
    while node in ports:
        node = peers.get((node, ports.pop(node)))
    return node == network.satellites + destination


@pytest.mark.parametrize("antennas", [2, 3])
def test_on_real_iridium_only_gaps_and_marked_handovers_lose_packets(reference_data, antennas):
    elements = reference_data / "elements" / "iridium_next_2025.tle"
    overrides = [f"constellation={{elements='{elements}'}}", f"ground.stations={CITIES}"]
    network = Network(load_scenario("iridium", [*overrides, f"ground.antennas={antennas}"]))
    base = BaseRoutes(
        network,
        Health(network),
        Labels(PATH_LABELS),
        Detours(network.roles),
        Scope.everything(network),
    )
    losses, causes = Losses(network), []
    for second in range(1, SPAN_S):
        base.advance(second)
        for source, destination in [(0, 1), (1, 2), (2, 0), (1, 0)]:
            for skew_s in (-SKEW_S, SKEW_S):
                sent_s = second + 0.99 * skew_s
                if not arrives(network, base.routes, source, destination, sent_s, skew_s):
                    causes.append((second, losses.cause(sent_s, source, destination)))
    assert sum(each.overlapped for each in network.plan.handovers(0, SPAN_S)) > 15
    assert [each for each in causes if each[1] != "coverage"] == []
    assert len(causes) < 0.1 * 8 * SPAN_S
