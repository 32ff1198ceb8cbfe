"""Writes the network of one moment as GraphML, for networkx, Gephi and the like."""

from pathlib import Path

import networkx as nx
import numpy as np

from skyslice.errors import InputError
from skyslice.geometry.earth import MEAN_RADIUS_KM, latitude_deg
from skyslice.geometry.nodes import Role
from skyslice.geometry.sky import Sky
from skyslice.graph import Graph


def write_graphml(path: Path, sky: Sky, graph: Graph, t_s: float) -> None:
    """Nodes go by name. A satellite's latitude is geocentric, and its altitude above the mean."""
    topology = nx.Graph(scenario_s=t_s * sky.time_scale, relays=graph.relays)
    orbits = sky.positions(t_s)[sky.roles.span(Role.SATELLITE)]
    places = zip(
        sky.constellation.names,
        sky.constellation.planes.tolist(),
        latitude_deg(orbits).tolist(),
        np.degrees(np.arctan2(orbits[:, 1], orbits[:, 0])).tolist(),
        (np.linalg.norm(orbits, axis=1) - MEAN_RADIUS_KM).tolist(),
        strict=True,
    )
    for name, plane, lat, lon, km in places:
        topology.add_node(
            name, kind=Role.SATELLITE.value, plane=plane, lat=lat, lon=lon, altitude_km=km
        )
    for site in sky.stations:
        lat, lon, km = float(site.lat), float(site.lon), site.elevation_m / 1000
        topology.add_node(site.name, kind=Role.STATION.value, lat=lat, lon=lon, altitude_km=km)
    for (a, b), delay_s, rate_bps in zip(graph.links, graph.delay_s, graph.rate_bps, strict=True):
        topology.add_edge(
            sky.names[a],
            sky.names[b],
            kind="laser" if sky.roles.is_satellite(max(a, b)) else "ground",
            delay_ms=float(delay_s * 1000),
            rate_mbps=float(rate_bps / 1e6),
        )
    try:
        nx.write_graphml(topology, path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None
