import numpy as np
import pytest

from skyslice.graph import Graph
from skyslice.network import Network
from skyslice.routes import Demands
from skyslice.scenario import load_scenario
from tests.scenarios import LIGHT


@pytest.fixture(scope="session")
def network():
    return Network(load_scenario(LIGHT))


@pytest.fixture(scope="session")
def make_graph():
    def make(links, satellites=None, delay_s=0.01, rate_bps=1e6, relays=False, nodes=None):
        links = np.array(links, dtype=np.int64).reshape(-1, 2)
        nodes, ones = nodes or int(links.max()) + 1, np.ones(len(links))
        return Graph(nodes, satellites or nodes, links, ones * delay_s, ones * rate_bps, relays)

    return make


@pytest.fixture(scope="session")
def make_demands():
    def make(*rows):
        a, b, rate = np.array(rows, dtype=float).reshape(-1, 3).T
        return Demands(a.astype(int), b.astype(int), rate.copy())

    return make
