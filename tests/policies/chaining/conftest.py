import networkx as nx
import pytest
import topohub

from skyslice.network import Network
from skyslice.scenario import load_scenario, parse_scenario


@pytest.fixture(scope="session")
def abilene():
    return nx.node_link_graph(topohub.get("sndlib/abilene"), edges="edges")


@pytest.fixture(scope="session")
def orbit():
    """Makes the default constellation with a plain slice, then one slice for each given chain."""
    base = load_scenario().model_dump(include={"constellation", "ground", "time_scale"})
    base["ground"]["antennas"] = 2
    base["handover"] = {"choice": "longest"}

    def make(*chains, tables=None, **chaining):
        usual = {"source": "London", "destination": "Tokyo", "functions": [{"kind": "monitor"}] * 3}
        slices = [{"name": f"s{n}", "chain": usual | chain} for n, chain in enumerate(chains, 1)]
        table = {"slices": [{"name": "plain"}, *slices], "chaining": chaining}
        return Network(parse_scenario(base | table | (tables or {})))

    return make
