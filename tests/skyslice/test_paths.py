import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skyslice import paths
from skyslice.graph import Graph
from skyslice.network import Network
from skyslice.paths import shortest_trees
from skyslice.scenario import load_scenario


@pytest.mark.parametrize("once", [True, False])
@given(st.integers(0, 10**6), st.booleans(), st.sampled_from([(0, 1), (1, 1), (1, 2, 3), None]))
def test_both_methods_agree_with_networkx(once, seed, relays, weights):
    rng = np.random.default_rng(seed)
    whole = nx.gnm_random_graph(30, int(rng.integers(1, 120)), seed)
    links = np.array(whole.edges)
    delay_s = rng.choice(weights or rng.random(200), len(links)).astype(float)
    nx.set_edge_attributes(whole, dict(zip(whole.edges, delay_s, strict=True)), "weight")
    graph = Graph(30, 20, links, delay_s, np.ones(len(links)), relays)
    roots = rng.integers(0, 30, 11)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(paths, "COMPILED_CELLS", 0)
        trees = shortest_trees(graph, roots, once=once)
    for tree, root in enumerate(roots.tolist()):
        arcs = whole.to_directed()
        if not relays:
            arcs.remove_edges_from([(a, b) for a, b in arcs.edges if a >= 20 and a != root])
        expected = nx.single_source_dijkstra_path_length(arcs, root)
        assert trees.delay_s[tree].tolist() == [expected.get(n, np.inf) for n in range(30)]
        for node in range(30):
            path = trees.path(tree, node)
            if node not in expected:
                assert path == ()
                assert trees.next_hop[tree, node] < 0
                continue
            assert (path[0], path[-1]) == (node, root)
            assert graph.path_delay_s(path) == pytest.approx(expected[node])
            assert relays or all(each < 20 for each in path[1:-1])


def test_the_kernel_equals_scipy_on_a_full_shell(reference_data):
    network = Network(load_scenario(reference_data / "hypatia-starlink/scenario.toml"))
    graph, roots = network.graph(60), network.station_nodes
    fast, plain = shortest_trees(graph, roots), shortest_trees(graph, roots, once=True)
    assert np.array_equal(fast.delay_s, plain.delay_s)


def test_few_stations_do_not_load_numba():
    code = (
        "import sys; from workbench.engines import open_network;"
        "from skyslice.paths import shortest_trees; n = open_network('starlink', None);"
        "shortest_trees(n.graph(0), n.station_nodes); sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
