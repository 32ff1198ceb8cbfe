"""A seed gives the same world, and the same routes, on another processor."""

import os
import platform
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from policies.routing import REGISTRY, make_router
from policies.routing.shells import PAPER_SHELL, gravity, scaled, shell_network
from tests.scenarios import without_model

#: Makes Numba, OpenBLAS and the C library each take the code for a processor without AVX or FMA.
OLD_PROCESSOR = {
    "NUMBA_CPU_NAME": "generic",
    "OPENBLAS_CORETYPE": "Nehalem",
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA",
}
PROGRAM = """
import hashlib
import numpy as np
from policies.routing.packets.episodes import draw_episode
from policies.routing.packets.forwarders import make_forwarder
from policies.routing.packets.run import advance
from policies.routing.shells import PAPER_SHELL, shell_network

network = shell_network(PAPER_SHELL)
for seed in range(4):
    for name in ("queue-aware", "fl-a2c"):
        world = draw_episode(network, np.random.default_rng(seed))
        forwarder = make_forwarder(name, np.ones(len(world.demands.sources), bool))
        for _ in range(50):
            advance(world, forwarder)
        scores = forwarder(world, world.observe())
        print(world.demands.rate_bps.sum(), hashlib.sha256(scores.tobytes()).hexdigest())
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it imitates an old x86 processor")
@pytest.mark.thorough
def test_packet_worlds_and_their_routers_scores_are_the_same_to_the_bit():
    # NumPy names its optional instruction sets differently from one version to the next.
    optional = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    old = OLD_PROCESSOR | {"NPY_DISABLE_CPU_FEATURES": " ".join(optional)}
    here, there = (
        subprocess.check_output([sys.executable, "-c", PROGRAM], env=os.environ | more, text=True)
        for more in ({}, old)
    )
    assert len(set(here.splitlines())) == 8
    assert here == there


@pytest.mark.parametrize("name", without_model(REGISTRY))
def test_routes_do_not_depend_on_the_last_bit_of_a_delay(name):
    """That bit comes from `sin` and `cos`, which differ between processors."""
    graph, rng = shell_network(PAPER_SHELL).graph(1000), np.random.default_rng(0)
    demands = scaled(gravity(rng.permutation(100)[:30], *rng.lognormal(0, 0.5, (2, 30))), 4e9)
    nudged_s = np.nextafter(graph.delay_s, rng.choice([0, 1], len(graph.links)))
    one, other = (
        make_router(name).route(each, demands, np.zeros((len(graph.links), 2))).paths
        for each in (graph, replace(graph, delay_s=nudged_s))
    )
    assert all(one)
    assert one == other
