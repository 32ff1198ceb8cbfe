"""A full-size shell: the speed of a step and of flow-mods, and the stretch of default routes."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.options import Figures, Options
from benchmarks.scale.flow_mods import flow_mods
from benchmarks.scale.inputs import ANTENNAS, SHELL, draw_cities, network_of, write_shell
from benchmarks.scale.plain import PlainStep
from benchmarks.scale.stretch import stretch
from skyslice.arrays import Floats
from skyslice.errors import RunError
from skyslice.network import Network
from skyslice.paths import shortest_trees

TEN_TIMES = (220, 72)
#: The two sidereal times round differently, by centimetres.
SAME_DELAY_S = 1e-9


def run(options: Options) -> Figures:
    rng = np.random.default_rng(options.seed)
    cities = draw_cities(rng)
    with TemporaryDirectory() as folder:
        shell = write_shell(Path(folder), *SHELL, rng)
        unlimited = network_of(shell, cities, "unlimited")
        limited = network_of(shell, cities, ANTENNAS)
        large = network_of(write_shell(Path(folder), *TEN_TIMES, rng), cities, "unlimited")
        plain = PlainStep(shell, unlimited)
    times_s = rng.uniform(0, 6000, 30 if options.quick else 150)
    return (
        _speed(unlimited, plain, large, times_s)
        | stretch(cities, options.quick, rng)
        | flow_mods(limited, 5000 if options.quick else 20_000)
    )


def step(network: Network, t_s: float) -> Floats:
    """Orbits, visibility and every station's tree of paths. Returns delays between stations."""
    trees = shortest_trees(network.graph(t_s), network.station_nodes)
    return trees.delay_s[:, network.station_nodes]


def _speed(network: Network, plain: PlainStep, large: Network, times_s: Floats) -> Figures:
    for t_s in times_s:
        if not np.allclose(step(network, t_s), plain(t_s)[0], rtol=0, atol=SAME_DELAY_S):
            raise RunError(f"at {t_s} s, the delays differ from those of sgp4 and SciPy")
    contenders = (partial(step, network), plain, partial(step, large))
    # Rounds take turns, so that a slow spell of the machine falls on all three alike.
    rounds = [[_times_ms(each, part) for each in contenders] for part in np.split(times_s, 3)]
    ours_ms, plain_ms, large_ms = np.median(rounds, axis=(0, 2))
    return {
        "step_speedup_vs_scipy": plain_ms / ours_ms,
        "step_time_ratio_10x": large_ms / ours_ms,
        "step_ms": ours_ms,
        "scipy_step_ms": plain_ms,
        "step_10x_ms": large_ms,
    }


def _times_ms(work: Callable[[float], object], times_s: Floats) -> list[float]:
    taken = []
    for t_s in times_s:
        began = time.perf_counter()
        work(t_s)
        taken.append(1000 * (time.perf_counter() - began))
    return taken
