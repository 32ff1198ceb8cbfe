"""A simulation routes only the pairs that it uses, and loses nothing by that."""

import numpy as np

from controller.loop import ControlLoop
from emulation.fluid.engine import FluidEngine
from workbench.engines import open_runnable, play

STATIONS = 24


def simulate(out, is_scoped):
    rng = np.random.default_rng(1)
    sites = [
        {"name": f"s{n}", "lat": rng.uniform(-45, 45), "lon": rng.uniform(-180, 180)}
        for n in range(STATIONS)
    ]
    traffic = [{"kind": "permutation", "rate_mbps": 0.5}]
    network = open_runnable(
        "default",
        {
            "ground.stations": sites,
            "slices": [{"name": "a", "traffic": traffic}],
            "slicing.allocator": "static",
            "slicing.shadow": [],
            "probes": {"path_interval_ms": 200_000, "slice_interval_ms": 0},
        },
    )
    routed = set()

    def control(planned, scope):
        loop = ControlLoop(planned, scope=scope if is_scoped else None)

        def step(now, inputs):
            decision = loop.step(now, inputs)
            for route in decision.desired.routes:
                routed.update((entry.node, route.destination) for entry in route.entries)
            return decision

        return step

    return play(FluidEngine(network, 8, control), 8, out), routed


def test_routes_grow_with_the_pairs_in_use_and_give_the_same_record(tmp_path):
    scoped, few = simulate(tmp_path / "scoped", is_scoped=True)
    whole, every = simulate(tmp_path / "whole", is_scoped=False)
    assert len(every) == STATIONS * (STATIONS - 1)
    assert len(few) <= 2 * (STATIONS + len(scoped.table("probes")) + 1)
    for table in ("flows", "probes", "links"):
        assert len(scoped.table(table))
        assert scoped.table(table).equals(whole.table(table))
