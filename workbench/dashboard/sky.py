"""What the map draws that is not in the record: it follows from the scenario."""

import base64
from typing import Any

import numpy as np

from skyslice.arrays import Floats
from skyslice.control.sites import controller_nodes
from skyslice.geometry.earth import latitude_deg
from skyslice.geometry.nodes import LinkKind
from skyslice.network import Network


def ground_points_deg(positions: Floats) -> Floats:
    """The longitude and latitude beneath each position."""
    longitude_deg = np.degrees(np.arctan2(positions[..., 1], positions[..., 0]))
    return np.stack([longitude_deg, latitude_deg(positions)], axis=-1)


def sky_scene(network: Network) -> dict[str, Any]:
    return {
        "satellites": network.satellites,
        # Every node that is not a satellite, of which the gateways come first.
        "stations": [[each.lon, each.lat] for each in network.sky.on_ground],
        "gateways": network.roles.gateways,
        "pops": network.roles.pops,
        "terminals": network.terminals.tolist(),
        "controllers": [] if network.scenario.control.has_routers else controller_nodes(network),
        "pop_of": network.station_nodes[network.pop_of].tolist(),
        "lasers": network.sky.constellation.links.tolist(),
        "start": network.sky.constellation.start.isoformat(),
    }


def sky_frame(network: Network, t_s: float) -> dict[str, Any]:
    """Satellites' places in hundredths of a degree, a bit for each laser, and the ground links."""
    links, lasers = network.graph(t_s).links, network.sky.constellation.links
    as_number = np.array([network.nodes, 1])
    lit = np.isin(lasers @ as_number, links @ as_number)
    places = np.nan_to_num(100 * ground_points_deg(network.sky.orbits(np.array([t_s]))[0]))
    is_ground = network.roles.link_kinds(links) != LinkKind.ISL
    # A fibre is drawn only while its gateway has a feeder link.
    is_idle = network.roles.is_pop(links[:, 1]) & ~np.isin(links[:, 0], links[:, 1])
    return {
        "places": base64.b64encode(places.round().astype("<i2").tobytes()).decode(),
        "lit": base64.b64encode(np.packbits(lit, bitorder="little").tobytes()).decode(),
        "ground": links[is_ground & ~is_idle].tolist(),
    }
