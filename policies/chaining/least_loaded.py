"""The baseline: balance the CPUs, and look at distance only to break ties."""

import numpy as np

from policies.chaining.chain import Decision
from policies.chaining.problem import Problem


class LeastLoaded:
    """Each function in turn takes the host that it leaves least utilised."""

    def place(self, problem: Problem) -> Decision:
        t, cpu_hz = problem.tables, problem.substrate.cpu_hz
        load, place = np.zeros_like(cpu_hz), np.empty_like(t.current)
        for function, chain in enumerate(problem.function_chain):
            hosts = t.ranked[chain, : t.choices[chain]]
            place[function] = hosts[np.argmin((load[hosts] + t.demand[function]) / cpu_hz[hosts])]
            load[place[function]] += t.demand[function]
        return Decision(problem.settle(place))
