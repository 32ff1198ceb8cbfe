import networkx as nx
import numpy as np
import pytest

from policies.routing.packets.forwarders import price_aware
from policies.routing.packets.prices import exchange, no_prices, settled_prices
from policies.routing.packets.run import advance, simulate_packets
from policies.routing.packets.simulator import PacketSimulator
from policies.routing.packets.view import build_view
from policies.routing.shells import PAPER_SHELL, shell_network


@pytest.mark.parametrize("seed", range(3))
def test_neighbours_come_to_agree_on_dijkstras_cheapest_ways(seed):
    rng, graph = np.random.default_rng(seed), shell_network(PAPER_SHELL).graph(1000)
    graph = graph.keep(~graph.is_ground_link & (rng.random(len(graph.links)) > 0.1))
    view = build_view(graph, rng.permutation(100)[:3])
    ports, own = view.ports, rng.uniform(-2, 2, 2 * len(graph.links)).clip(0)
    prices = no_prices(view)._replace(own=own)
    while exchange(view, prices):
        pass
    assert settled_prices(view, own).ahead == pytest.approx(prices.ahead, abs=1e-4)
    lengths = ports.delay_s / view.unit_s + prices.own
    arcs = nx.DiGraph()
    arcs.add_weighted_edges_from(zip(graph.links.ravel(), ports.head, lengths, strict=True))
    for tree, root in enumerate(ports.roots):
        for node, cost in nx.shortest_path_length(arcs, target=root, weight="weight").items():
            least = view.delay_to_go_s[tree, node] / view.unit_s
            assert least + prices.ahead[tree, node] == pytest.approx(cost, abs=1e-4)


@pytest.fixture
def fork(make_graph):
    """From 0 to 4: a short way whose fourth link is slow, and a way that is one hop longer."""
    short, long = [(0, 1), (1, 2), (2, 3), (3, 4)], [(0, 5), (5, 6), (6, 7), (7, 8), (8, 4)]
    graph = make_graph(short + long, rate_bps=100e6)
    graph.rate_bps[3] = 20e6
    return graph


def test_a_price_rises_on_the_full_link_alone_and_falls_once_it_is_idle(fork, make_demands):
    world = PacketSimulator(lambda _: fork, make_demands((3, 4, 30e6)))
    for _ in range(500):
        advance(world, price_aware)
    assert np.flatnonzero(world.prices.own).tolist() == [2 * 3]
    world.set_rates(np.zeros(1))
    for _ in range(3000):
        advance(world, price_aware)
    assert not world.prices.own.any()


@pytest.mark.parametrize("name", ["price-aware", "fl-a2c"])
def test_prices_turn_packets_away_from_a_bottleneck_that_is_far_ahead(fork, make_demands, name):
    priced, local = (
        simulate_packets(lambda _: fork, make_demands((0, 4, 50e6)), each, 3).totals()
        for each in (name, "queue-aware")
    )
    assert priced["delay_s"] < 0.9 * local["delay_s"]
    assert priced["delivered"] > 0.999
