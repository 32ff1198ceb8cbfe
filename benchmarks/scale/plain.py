"""The peer: one step in plain `sgp4`, NumPy and SciPy, vectorised, with all set-up done before."""

from pathlib import Path

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist
from sgp4.api import SatrecArray
from sgp4.conveniences import jday_datetime
from sgp4.propagation import gstime

from skyslice.arrays import Floats, Ints
from skyslice.catalogue.elements import read_elements
from skyslice.geometry.earth import LIGHT_KM_S
from skyslice.network import Network


class PlainStep:
    """It is given the lasers and the sites, and trusts that lasers clear the atmosphere."""

    def __init__(self, shell: Path, network: Network) -> None:
        orbits = {record.name: record.orbit for record in read_elements(shell)[0]}
        self._satellites = SatrecArray([orbits[name] for name in network.sky.constellation.names])
        self._day, self._fraction = jday_datetime(network.sky.constellation.start)
        self._a, self._b = network.sky.constellation.links.T
        self._sites = network.sky.sites
        self._range_km = network.scenario.ground.max_range_km

    def __call__(self, t_s: float) -> tuple[Floats, Ints]:
        """Delays between stations, and the predecessors that give their paths."""
        fraction = self._fraction + t_s / 86_400
        inertial = self._satellites.sgp4(np.array([self._day]), np.array([fraction]))[1][:, 0]
        angle = gstime(self._day + fraction)
        cos, sin = np.cos(angle), np.sin(angle)
        orbits = inertial @ np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
        ranges = cdist(self._sites, orbits)
        station, satellite = np.nonzero(ranges < self._range_km)
        ground = ranges[station, satellite]
        lasers = np.linalg.norm(orbits[self._a] - orbits[self._b], axis=1)
        # Each station is a source and a sink, so that no path crosses it.
        sources = len(orbits) + np.arange(len(self._sites))
        sinks = sources + len(self._sites)
        tails = np.concatenate([self._a, self._b, sources[station], satellite])
        heads = np.concatenate([self._b, self._a, satellite, sinks[station]])
        lengths = np.concatenate([lasers, lasers, ground, ground])
        matrix = csr_array((lengths, (tails, heads)), shape=(sinks[-1] + 1,) * 2)
        km, before = dijkstra(matrix, indices=sources, return_predecessors=True)
        delay_s = km[:, sinks] / LIGHT_KM_S
        np.fill_diagonal(delay_s, 0)
        return delay_s, before
