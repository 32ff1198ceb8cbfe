"""The baseline: balance the CPUs, and look at distance only to break ties."""

import numpy as np

from policies.chaining.chain import Decision
from policies.chaining.problem import Problem


class LeastLoaded:
    """Each function in turn takes the host that it leaves least utilised."""

    def place(self, problem: Problem) -> Decision:
        tables, cpu_hz = problem.tables, problem.substrate.cpu_hz
        load, place = np.zeros_like(cpu_hz), np.empty_like(tables.current)
        for function, chain in enumerate(problem.function_chain):
            hosts = tables.ranked[chain, : tables.choices[chain]]
            place[function] = hosts[
                np.argmin((load[hosts] + tables.demand[function]) / cpu_hz[hosts])
            ]
            load[place[function]] += tables.demand[function]
        return Decision(problem.settle(place))
