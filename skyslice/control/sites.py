"""Where a network's controllers are."""

from skyslice.errors import InputError
from skyslice.geometry.nodes import Node
from skyslice.network import Network


def controller_nodes(network: Network) -> list[Node]:
    """The first controller's station, then each standby's. Their order is their rank."""
    control = network.scenario.control
    first = network.pop_of[0] if network.pop_of else 0
    if control.station:
        first = network.station_index(control.station, "control.station")
    stations = [first]
    for name in control.standbys:
        if (station := network.station_index(name, "control.standbys")) in stations:
            raise InputError(f"control.standbys: {name} has a controller already; name another")
        stations.append(station)
    return [network.roles.station_node(station) for station in stations]
