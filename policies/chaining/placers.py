"""The placers by name.

A placer's `place(problem)` returns, for each chain, a node for each of its functions, or else a
`Decision`. Its constructor may name `seed` and `settings`, the scenario's `[chaining]` table.
"""

from policies.registry import Registry

REGISTRY = Registry(
    kind="placer",
    builtin={
        "search": "policies.chaining.search:Search",
        "taca": "policies.chaining.taca_placer:TacaPlacer",
        "taca-paper": "policies.chaining.taca_placer:PaperTacaPlacer",
        "least-loaded": "policies.chaining.least_loaded:LeastLoaded",
        "exact": "policies.chaining.exact:Exact",
    },
    methods={"place": ("problem",)},
)
#: The built-in placers that take `weights` and `learning_steps`.
LEARNERS = ("taca", "taca-paper")
