"""Which switches' ports are read, so that a whole shell's answers do not hold up the meters'."""

from types import SimpleNamespace

from controller.loop import ControlLoop
from controller.openflow.counters import MOST_SWITCHES_READ, Counters
from skyslice.geometry.nodes import Port
from workbench.engines import open_network


def sent(age_s, size):
    return [SimpleNamespace(port_no=1, duration_sec=age_s, duration_nsec=0, tx_bytes=size)]


def test_switches_in_use_take_turns_and_one_that_falls_idle_has_no_load():
    counters, in_use = Counters(open_network("starlink"), 0), set(range(400))
    counters.add_ports(7, sent(1, 0))
    counters.add_ports(7, sent(2, 1000))
    asked = []
    for window in range(3):
        asked += counters.switches_to_read(in_use)
        assert counters.observation(window + 1.5).port_bps == {Port(7, 1): 8000}
    assert (len(asked), set(asked)) == (3 * MOST_SWITCHES_READ, in_use)
    counters.switches_to_read(in_use - {7})
    assert counters.observation(4.5).port_bps == {}


def test_the_nodes_in_use_are_those_of_the_present_paths():
    network = open_network("starlink")
    desired = ControlLoop(network).step(0, []).desired
    in_use = desired.nodes_in_use(0)
    assert set(network.station_nodes) < in_use
    assert in_use < {each.node for route in desired.routes for each in route.hops + route.entries}
    assert in_use != desired.nodes_in_use(55)
