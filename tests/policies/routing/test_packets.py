import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from policies.routing.flows.solver import Flows
from policies.routing.packets.episodes import LIGHT, laser_graph
from policies.routing.packets.features import DETOUR
from policies.routing.packets.forwarders import RULE
from policies.routing.packets.run import simulate_packets
from policies.routing.packets.simulator import Outage, PacketSettings
from policies.routing.shells import PAPER_SHELL, gravity, scaled, shell_network
from skyslice.errors import InputError
from skyslice.paths import shortest_trees
from skyslice.scenario.links import Links, LinkSettings

RATE, BITS = 100e6, 8192
SEND_S = BITS / RATE


@pytest.fixture
def line(make_graph):
    graph = make_graph([(0, 1), (1, 2)], rate_bps=RATE)
    return lambda _: graph


def test_a_port_is_an_m_d_1_queue(line, make_demands):
    results = simulate_packets(line, make_demands((0, 1, 0.7 * RATE)), "min-delay", 4)
    wait_s = results.delay_s[0] - 0.01 - SEND_S
    assert wait_s == pytest.approx(0.7 * SEND_S / (2 * (1 - 0.7)), rel=0.1)
    assert results.energy_j[0] / results.offered[0] == pytest.approx(0.4096 + 0.0073728)


def test_overload_drops_the_excess_and_fills_the_queue(line, make_demands):
    results = simulate_packets(line, make_demands((0, 2, 2 * RATE)), "min-delay", 1)
    assert results.delivered[0] == pytest.approx(1 / SEND_S + 122, abs=5)
    assert results.delivered + results.dropped["queue_full"] == results.offered
    assert results.delay_s[0] == pytest.approx(0.02 + 122 * SEND_S, rel=0.01)
    assert results.hops[0] == 2


@pytest.mark.parametrize(
    ("settings", "cause", "share"),
    [
        (PacketSettings(deadline_s=0.015), "deadline", 1),
        (PacketSettings(max_hops=1), "hop_limit", 1),
        (PacketSettings(links=Links(isl=LinkSettings(loss=0.1))), "link_loss", 0.19),
        (PacketSettings(outages=[Outage(2, 1, 0.05, 0.15)]), "no_route", 0.55),
        (PacketSettings(outages=[Outage(2, 1, 0.05, 0.15)]), "link_failed", 0.05),
    ],
)
def test_drops_are_counted_by_cause(line, make_demands, settings, cause, share):
    results = simulate_packets(line, make_demands((0, 2, RATE / 2)), "min-hop", 0.2, settings)
    assert results.dropped[cause][0] / results.offered[0] == pytest.approx(share, abs=0.035)
    assert results.delivered + sum(results.dropped.values()) == results.offered


def test_light_traffic_takes_the_paths_delay_with_a_router_for_each_demand(network):
    demands = scaled(gravity(network.station_nodes, np.ones(6), np.ones(6)), 3e7)
    results = simulate_packets(network.graph, demands, ["min-delay", "balanced"] * 15, 0.2)
    delay_s = shortest_trees(network.graph(0.1), network.station_nodes).delay_s
    assert results.delay_s == pytest.approx(
        delay_s[demands.destinations - 48, demands.sources], 0.02
    )
    assert np.array_equal(results.delivered, results.offered)


def test_spreading_routers_use_both_ways(make_graph, make_demands):
    graph = make_graph([(0, 1), (1, 3), (0, 2), (2, 3)], rate_bps=RATE)
    demands = make_demands((0, 3, 1.6 * RATE))
    for name, share in {"min-delay": 0.65, "ecmp": 1, "balanced": 1, "queue-aware": 1}.items():
        totals = simulate_packets(lambda _: graph, demands, name, 0.3).totals()
        assert totals["delivered"] == pytest.approx(share, abs=0.02), name


def test_the_shipped_actor_delivers_what_shortest_paths_drop():
    """Shortest paths suit some traffic matrices, so the comparison is over many."""
    graph, rng = laser_graph(shell_network(PAPER_SHELL), 1e6), np.random.default_rng(5)
    delivered = {"fl-a2c": [], "min-delay": []}
    for _ in range(12):
        demands = gravity(rng.permutation(100)[:12], *rng.lognormal(0, 1, (2, 12)))
        flows = Flows(graph, demands)
        flows.level()
        offered = scaled(demands, 0.85 / flows.peak)
        for name, shares in delivered.items():
            results = simulate_packets(lambda _: graph, offered, name, 0.3, LIGHT.settings)
            shares.append(results.totals()["delivered"])
    assert np.mean(delivered["fl-a2c"]) > 0.99
    assert np.mean(delivered["min-delay"]) < 0.9


@pytest.mark.parametrize(
    ("demand", "router", "message"),
    [
        ((0, 2, np.nan), "ecmp", "a rate of 0 or more"),
        ((0, 2, 1e15), "ecmp", "lower the rates"),
        ((0, 9, 1), "ecmp", "nodes from 0 to 2"),
        ((0, 2, 1), "ecnp", "did you mean 'ecmp'"),
        ((0, 2, 1), ["ecmp", "ecmp"], "2 routers for 1 demands"),
    ],
)
def test_bad_input(line, make_demands, demand, router, message):
    with pytest.raises(InputError, match=message):
        simulate_packets(line, make_demands(demand), router, 1)


@pytest.mark.thorough
def test_the_environment_passes_the_checker_and_rewards_a_short_journey():
    env = gymnasium.make("skyslice/Routing-v0").unwrapped
    check_env(env, skip_render_check=True)

    def journey(costs):
        """The reward of a packet that takes the open port whose features cost least."""
        (seen, _), total, over = env.reset(), 0, False
        while not over:
            cost = sum(weight * seen[:, feature] for feature, weight in costs.items())
            seen, reward, over, _, info = env.step(
                np.where(env.action_masks(), cost, np.inf).argmin()
            )
            total += reward
        # Time only ever costs, so it comes off the +1 for a delivery or the −1 for a drop.
        assert total <= (1 if info["delivered"] else -1)
        return total

    # Worlds are congested, so the short way is the one that minds the queues as well.
    short, wandering = [], []
    for seed in range(6):
        env.reset(seed=seed)
        short += [journey(RULE) for _ in range(10)]
        wandering.append(journey({DETOUR: -1}))
    assert np.mean(short) > 0 > np.mean(wandering)
