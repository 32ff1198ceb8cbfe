"""Demand that is nothing like the paper's: other shapes, sizes, slice counts and deltas."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from policies.slicing import Allocator
from policies.slicing.env import Episode
from skyslice.arrays import Floats, Ints


@dataclass(frozen=True)
class Trace:
    """Demand that does not depend on the blocks given. Arrays are (windows, slices, ...)."""

    requested: Floats
    peak: Floats
    budget: int
    delta: float = 0.01
    context: Floats | None = None

    def play(self, allocator: Allocator) -> Episode:
        blocks = np.zeros(self.peak.shape, np.int64)
        for n, peak in enumerate(self.peak):
            context = None if self.context is None else self.context[n]
            blocks[n] = allocator.allocate(self.requested[n], context)
            allocator.learn(peak > blocks[n], peak)
        return Episode(blocks, self.peak > blocks)

    def lost_shares(self, blocks: Ints | int) -> Floats:
        """The share of each slice's demand that these blocks leave unserved."""
        return (self.peak - blocks).clip(0).sum(axis=0) / self.peak.sum(axis=0)

    def hindsight_blocks(self) -> float:
        """The request plus the least constant that holds δ, chosen for each slice afterwards."""
        rises = np.ceil(self.peak) - self.requested
        margin = np.quantile(rises, 1 - self.delta, axis=0, method="inverted_cdf")
        return float(np.floor(self.requested + margin + 1e-9).clip(0).sum(axis=1).mean())


def _wander(rng: Generator, shape: tuple[int, int], memory: float) -> Floats:
    """A first-order autoregression of unit variance."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=shape), axis=0)


def _sampled(rates: Floats, budget: int, delta: float = 0.01) -> Trace:
    """As a meter is read: five samples a window, the peak their largest, the request the last."""
    windows = rates.reshape(-1, 5, rates.shape[1])
    return Trace(windows[:-1, -1], windows[1:].max(axis=1), budget, delta)


def smooth(rng: Generator, windows: int) -> Trace:
    """Slices from 2 to 2,000 blocks that wander gently."""
    wander = _wander(rng, (5 * windows + 5, 4), 0.98)
    return _sampled((1 + 0.15 * wander).clip(0) * [2, 20, 200, 2000], 5000)


def lognormal(rng: Generator, windows: int) -> Trace:
    wander = _wander(rng, (5 * windows + 5, 8), 0.9)
    return _sampled(rng.uniform(3, 30, 8) * np.exp(0.6 * wander), 1500, 0.02)


def on_off(rng: Generator, windows: int) -> Trace:
    """Idle for long stretches, and otherwise near a fixed rate."""
    shape = (5 * windows + 5, 3)
    on = _wander(rng, shape, 0.998) > [-0.5, 0.3, 1.0]
    return _sampled(on * rng.gamma(60, np.array([30, 12, 45]) / 60, shape), 200)


def bursts(rng: Generator, windows: int) -> Trace:
    """Rare bursts with a Pareto tail."""
    requested = rng.poisson(10, (windows, 6)).astype(float)
    burst = (rng.random(requested.shape) < 0.08) * 8 * (1 + rng.pareto(2.5, requested.shape))
    return Trace(requested, requested + rng.poisson(1, requested.shape) + np.ceil(burst), 600)


def regimes(rng: Generator, windows: int) -> Trace:
    """Each slice's level and burstiness jump, about every 200 windows."""
    regime = (rng.random((windows, 5)) < 0.005).cumsum(axis=0)
    level, rise = np.exp(rng.uniform(0, 2, (2, windows + 1, 5)))[:, regime, np.arange(5)]
    requested = rng.poisson(8 * level).astype(float)
    return Trace(requested, requested + rng.gamma(2, rise), 800)


def growth(rng: Generator, windows: int) -> Trace:
    """One slice, whose demand grows twentyfold."""
    level = np.geomspace(10, 200, 5 * windows + 5)[:, None]
    return _sampled(rng.gamma(10, level / 10), 1000, 0.05)


def signalled(rng: Generator, windows: int) -> Trace:
    """Twenty slices. One context feature foretells the rise; two others are noise."""
    context = rng.normal(size=(windows, 20, 3)) * [5, 1, 100] + [-90, 0, 1000]
    requested = 2.0 * rng.poisson(rng.uniform(2, 12, 20), (windows, 20))
    rise = 2 * rng.poisson(2 * np.exp((context[..., 0] + 90) / 7))
    return Trace(requested, requested + rise, 1500, 0.03, context)


def tight(rng: Generator, windows: int) -> Trace:
    """A strict δ, in a pool with little to spare."""
    level = 20 * (1 + 0.4 * np.sin(np.arange(windows)[:, None] / 40 + np.arange(10)))
    requested = rng.poisson(level).astype(float)
    return Trace(requested, requested + rng.poisson(level / 5), 350, 0.005)


def _arriving(rng: Generator, times: Floats, user_blocks: float, stay: float) -> Floats:
    """The demand of Poisson users who begin to arrive in window 1, and settle at 3 to 25 blocks."""
    users = rng.uniform(3, 25) / user_blocks
    arrivals = rng.uniform(1, times[-1], rng.poisson(users / stay * times[-1]))
    departures = arrivals + rng.exponential(stay, len(arrivals))
    return user_blocks * ((times[:, None] >= arrivals) & (times[:, None] < departures)).sum(axis=1)


def cold_start(rng: Generator, windows: int = 90) -> Trace:
    """A pool of a short live run: two slices of streams, and one of brief TCP transfers.

    The blocks that a user needs drift by a factor of two as the satellite moves.
    """
    times = np.arange(5 * windows + 5) / 5
    user_blocks = [*np.exp(rng.uniform(np.log(0.3), np.log(4), 2)), rng.uniform(3, 4)]
    stays = [*rng.uniform(5, 12, 2), rng.uniform(2, 5)]
    rates = np.column_stack(
        [_arriving(rng, times, *kind) for kind in zip(user_blocks, stays, strict=True)]
    )
    jitter = rng.normal(1, [0.03, 0.03, 0.1], rates.shape).clip(0)
    phase = 2 * np.pi * (times / rng.uniform(20, 80) + rng.random())
    return _sampled(rates * jitter * 2 ** (0.5 * np.sin(phase))[:, None], 200)


TRACES: dict[str, Callable[[Generator, int], Trace]] = {
    each.__name__: each
    for each in (smooth, lognormal, on_off, bursts, regimes, growth, signalled, tight)
}
