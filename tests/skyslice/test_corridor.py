import numpy as np
import pytest

from controller.core.hops import Detours, Topology
from skyslice.errors import InputError
from skyslice.network import Network
from skyslice.paths import shortest_trees
from skyslice.scenario import load_scenario
from skyslice.surveys.corridor import MAX_OWN_DAEMONS, for_live, live_size, run_length_s

PER_HOP = "emulation.fast_path=false"


def starlink(*overrides):
    return Network(load_scenario("starlink", [PER_HOP, *overrides]))


def test_a_small_network_and_one_asked_for_whole_are_left_alone():
    for network in (Network(load_scenario()), starlink("constellation.corridor.whole_up_to=2000")):
        assert for_live(network, 10_000) is network
        assert run_length_s(network, None) is None


@pytest.mark.parametrize("name", ["starlink", "kuiper", "oneweb", "telesat"])
def test_the_corridor_has_the_whole_shells_handovers_and_delays(name):
    whole = Network(load_scenario(name, [PER_HOP]))
    corridor = for_live(whole)
    assert corridor.nodes < min(200, whole.nodes / 2)

    def seen(network):
        handovers = network.plan.handovers(0, 100)
        roots = network.station_nodes
        trees = [shortest_trees(network.graph(t_s), roots) for t_s in range(0, 100, 10)]
        named = [(h.t_s, network.names[h.old], network.names[h.new]) for h in handovers]
        return named, np.array([each.delay_s[:, roots] for each in trees])

    (ours, our_delays), (theirs, their_delays) = seen(corridor), seen(whole)
    assert ours == theirs != []
    assert our_delays == pytest.approx(their_delays, rel=1e-3)


def test_every_laser_of_the_best_route_has_a_detour():
    network = for_live(starlink())
    for second in range(0, 100, 3):
        contacts = network.plan.routable(second, second + 1)
        path = shortest_trees(network.graph(second), network.station_nodes).path(
            0, -1 % network.nodes
        )
        topology = Topology.of(contacts, Detours(network.roles), second + 1)
        assert len(path) > 4
        assert all(topology.hop(path[at : at + 3], 16).detour for at in range(1, len(path) - 2))


def test_other_processes_make_the_same_corridor(tmp_path):
    corridor = for_live(starlink(), 90)
    (tmp_path / "scenario.json").write_text(corridor.scenario.model_dump_json())
    loaded = Network(load_scenario(tmp_path / "scenario.json"))
    assert for_live(loaded) is loaded
    assert loaded.fingerprint == corridor.fingerprint == for_live(starlink()).fingerprint


def test_a_longer_run_widens_the_corridor_or_is_refused():
    short, long = for_live(starlink()), for_live(starlink(), 300)
    assert set(short.names) < set(long.names)
    assert (run_length_s(short, None), run_length_s(long, 20)) == (90, 20)
    assert live_size(long).memory_mb > live_size(short).memory_mb
    for ask in (run_length_s, for_live):
        with pytest.raises(InputError, match=r"lasts for 90 s; raise constellation\.corridor"):
            ask(short, 91)
    with pytest.raises(InputError, match=rf"more than the {MAX_OWN_DAEMONS} .* at most \d+ s"):
        for_live(starlink("handover.choice=nearest", "ground.antennas=3"), 1e9)


def test_satellites_that_the_scenario_names_are_kept():
    plain = for_live(starlink())
    far = next(name for name in starlink().names if name not in plain.names)
    assert far in for_live(starlink(f"faults=[{{kind='satellite', nodes=['{far}']}}]")).names
    with pytest.raises(InputError, match="no satellite 'sat-0-99'"):
        starlink("constellation.corridor.satellites=['sat-0-99']")


def test_on_the_fast_path_a_shell_runs_whole_unless_its_corridor_is_listed():
    whole = Network(load_scenario("starlink"))
    assert for_live(whole, 10_000) is whole
    listed = for_live(starlink()).scenario.model_dump(exclude={"emulation"})
    assert for_live(Network(load_scenario(listed))).nodes < 200
