"""Writes the network of one moment as GraphML, for networkx, Gephi and the like."""

from pathlib import Path

import networkx as nx
import numpy as np

from skyslice.errors import InputError
from skyslice.geometry.earth import MEAN_RADIUS_KM, latitude_deg
from skyslice.geometry.nodes import LinkKind, Role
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
    for node, site in enumerate(sky.on_ground, sky.satellites):
        kind = "pop" if sky.roles.is_pop(node) else sky.roles.of(node).value
        lat, lon, km = float(site.lat), float(site.lon), site.elevation_m / 1000
        topology.add_node(site.name, kind=kind, lat=lat, lon=lon, altitude_km=km)
    kinds = map(LinkKind, sky.roles.link_kinds(graph.links).tolist())
    edges = zip(graph.links, kinds, graph.delay_s, graph.rate_bps, strict=True)
    for (a, b), link_kind, delay_s, rate_bps in edges:
        topology.add_edge(
            sky.names[a],
            sky.names[b],
            kind="laser" if link_kind is LinkKind.ISL else link_kind.name.lower(),
            delay_ms=float(delay_s * 1000),
            rate_mbps=float(rate_bps / 1e6),
        )
    try:
        nx.write_graphml(topology, path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None
