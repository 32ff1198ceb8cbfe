"""What the map draws that is not in the record: it follows from the scenario."""

import base64
from typing import Any

import numpy as np

from skyslice.arrays import Floats
from skyslice.geometry.earth import latitude_deg
from skyslice.network import Network


def ground_points_deg(positions: Floats) -> Floats:
    """The longitude and latitude beneath each position."""
    longitude_deg = np.degrees(np.arctan2(positions[..., 1], positions[..., 0]))
    return np.stack([longitude_deg, latitude_deg(positions)], axis=-1)


def sky_scene(network: Network) -> dict[str, Any]:
    return {
        "satellites": network.satellites,
        "stations": [[each.lon, each.lat] for each in network.stations],
        "lasers": network.sky.constellation.links.tolist(),
        "start": network.sky.constellation.start.isoformat(),
    }


def sky_frame(network: Network, t_s: float) -> dict[str, Any]:
    """Satellites' places in hundredths of a degree, a bit for each laser, and the ground links."""
    links, lasers = network.graph(t_s).links, network.sky.constellation.links
    as_number = np.array([network.nodes, 1])
    lit = np.isin(lasers @ as_number, links @ as_number)
    places = np.nan_to_num(100 * ground_points_deg(network.sky.orbits(np.array([t_s]))[0]))
    return {
        "places": base64.b64encode(places.round().astype("<i2").tobytes()).decode(),
        "lit": base64.b64encode(np.packbits(lit, bitorder="little").tobytes()).decode(),
        "ground": links[network.roles.is_ground_link(links)].tolist(),
    }
