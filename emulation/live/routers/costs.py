"""What each link costs a router, by `control.costs`."""

from skyslice.geometry.nodes import Node, Port
from skyslice.network import Network

#: A link's cost if its delay does not count, and a second's cost if it does.
HOP_COST, COST_PER_S = 10, 10_000
#: Each is above the cost of any path: for leaving a station, and for a link that is about to end.
_STATION_COST, _ENDING_COST = 10_000, 20_000
#: Routes have this long, and then half the overlap, to leave a link.
_NOTICE_S = 0.5


def idle_cost(network: Network, node: Node) -> int:
    """Of a node's port whose delay is not known, or does not count."""
    return HOP_COST + _transit_cost(network, node)


def link_costs(network: Network, t_s: float) -> dict[Port, int]:
    """For each port that the plan gives a link at this time."""
    contacts, kind = network.plan.with_carrier(t_s), network.scenario.control.costs
    costs: dict[Port, int] = {}
    for contact, delay_s in zip(contacts, network.graph_of(contacts, t_s).delay_s, strict=True):
        cost = HOP_COST if kind == "hops" else max(1, round(delay_s * COST_PER_S))
        if kind == "plan" and t_s + _NOTICE_S >= contact.end_s:
            cost += _ENDING_COST
        costs |= {port: cost + _transit_cost(network, port.node) for port in contact.ports}
    return costs


def _transit_cost(network: Network, node: Node) -> int:
    """A station passes on no one else's packets, unless stations relay."""
    is_last_resort = network.roles.is_station(node) and not network.scenario.ground.relays
    return _STATION_COST if is_last_resort else 0
