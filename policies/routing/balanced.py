"""Multipath traffic engineering."""

from policies.routing.flows.solver import Flows
from policies.routing.steady import COMFORTABLE, Steady
from skyslice.arrays import Floats
from skyslice.graph import Graph
from skyslice.routes import Demands, Routing

#: Traffic leaves the shortest path at this utilisation. It is well short of 1 because TCP's
#: measured rate is only what its paths carry: a full link must look like too much.
KNEE = 0.7


class Balanced:
    """Least delay while links have room; the least peak utilisation when they have none."""

    def __init__(self) -> None:
        self._steady = Steady()
        #: Of the last solve: the busiest link's utilisation, and the least that it could be.
        self.peak = self.bound = 0.0

    def route(self, graph: Graph, demands: Demands, load_bps: Floats) -> Routing:
        flows = Flows(graph, demands, load_bps)
        flows.relieve(KNEE)
        flows.level(enough=COMFORTABLE, rounds=60)
        self.peak, self.bound = flows.peak, flows.bound
        return Routing(self._steady.settle(graph, demands, load_bps, flows.paths()))
