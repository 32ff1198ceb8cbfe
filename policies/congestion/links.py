"""Random links to train and validate on. None comes from a measured trace."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from policies.congestion.simulator import FRAME_BITS, Flow, Link, Simulation
from skyslice.arrays import Bools, Floats, Ints
from skyslice.traces import Trace

BIN_S = 0.01
DURATION_S = 15.0


class Kind(NamedTuple):
    """The ranges that one kind of link is drawn from."""

    rate_bps: tuple[float, float]
    delay_s: tuple[float, float]
    flows: tuple[int, int]
    #: What log(round trip ÷ empty round trip) costs, against log(utilisation). Where capacity or
    #: loss is random some queue keeps the link busy, so it costs less.
    delay_weight: float


KINDS = {
    "clean": Kind((2e6, 40e6), (0.006, 0.05), (1, 1), 1.0),
    "shared": Kind((2e6, 40e6), (0.006, 0.05), (2, 4), 0.5),
    # With a few packets a round trip, each one queued is a tenth of the delay or more.
    "slow": Kind((2e6, 8e6), (0.006, 0.016), (1, 1), 2.5),
    "crowded": Kind((5e6, 15e6), (0.006, 0.016), (3, 5), 1.0),
    "lossy": Kind((2e6, 40e6), (0.006, 0.05), (1, 1), 0.4),
    "satellite": Kind((15e6, 100e6), (0.008, 0.03), (1, 1), 0.4),
}
MIX = (*KINDS, "satellite", "satellite")


@dataclass(frozen=True)
class Episode:
    link: Link
    flows: tuple[Flow, ...]
    delay_weight: float
    seed: int

    def simulation(self, table: Ints, explore: float = 0.0) -> Simulation:
        return Simulation(
            self.link,
            self.flows,
            DURATION_S,
            seed=self.seed,
            table=table,
            explore=explore,
            delay_weight=self.delay_weight,
        )

    def score(self, table: Ints) -> float:
        """0 for a full link, equal shares and no queue; otherwise less."""
        outcome = self.simulation(table).run().outcome(2 * len(self.flows))
        stretch = 0.5 + outcome.delay_ms / (2e3 * self.link.schedule(DURATION_S)[2].mean())
        fair_use = max(outcome.utilisation * outcome.jain**2, 0.05)
        return float(np.log(fair_use) - self.delay_weight * np.log(stretch))


def draw_episodes(rng: np.random.Generator, each: int) -> list[Episode]:
    return [draw_episode(rng, kind) for kind in MIX * each]


def draw_episode(rng: np.random.Generator, kind: str) -> Episode:
    """A link of one of the KINDS, and the QLCC flows on it."""
    ranges, radio = KINDS[kind], kind == "satellite"
    rate_bps, delay_s = _log_uniform(rng, *ranges.rate_bps), _log_uniform(rng, *ranges.delay_s)
    in_flight = 2 * delay_s * rate_bps / FRAME_BITS
    count = int(rng.integers(*ranges.flows, endpoint=True))
    link = Link(
        rate_bps,
        delay_s,
        queue_packets=int(max(in_flight * rng.uniform(2, 8), 50)),
        loss=rng.uniform(0.02, 0.3) if kind == "lossy" else rng.choice([0, 0.002, 0.005]),
        trace=satellite_trace(rng, rate_bps, delay_s, DURATION_S) if radio else None,
        noise_s=_log_uniform(rng, 1e-4, 1.5e-3),
        gather_s=rng.uniform(5e-4, 4e-3) if rng.random() < 0.2 else 0.0,
    )
    flows = tuple(Flow("qlcc", start) for start in (0, *rng.uniform(0, count, count - 1)))
    return Episode(link, flows, ranges.delay_weight, int(rng.integers(1 << 31)))


def satellite_trace(
    rng: np.random.Generator, rate_bps: float, delay_s: float, duration_s: float
) -> Trace:
    """A radio link: capacity and delay flicker and wander, and jump after a handover's outage."""
    bins = round(duration_s / BIN_S)
    period = round(rng.uniform(8, 20) / BIN_S)
    satellite, age = np.divmod(np.arange(bins) + rng.integers(period), period)
    count = satellite[-1] + 1
    flicker = _noise(rng, bins, _log_uniform(rng, 0.002, 0.03)) * rng.uniform(0.03, 0.35)
    wander = _noise(rng, bins, rng.uniform(0.2, 2)) * rng.uniform(0.02, 0.2)
    rate = rate_bps * np.exp(rng.normal(0, 0.3, count)[satellite] + wander) * (1 + flicker).clip(0)
    rate *= 1 - _bursts(rng, bins) * rng.uniform(0.3, 1)
    rate[age < (rng.uniform(0, 0.12, count) / BIN_S)[satellite]] = 0
    # Waiting for a radio frame only ever adds delay, and now and then adds much.
    waits = np.exp(rng.uniform(0.3, 0.8) * _noise(rng, bins, rng.uniform(0.003, 0.04)))
    waits += _bursts(rng, bins) * rng.uniform(0, 6)
    drift = _noise(rng, bins, rng.uniform(0.3, 3)) * rng.uniform(0, 0.04)
    level = rng.uniform(0.8, 1.2, count)[satellite]
    return Trace(BIN_S, rate, delay_s * (level + drift + _log_uniform(rng, 0.03, 0.4) * waits))


def _bursts(rng: np.random.Generator, bins: int) -> Bools:
    """Short, rare spells."""
    return _noise(rng, bins, rng.uniform(0.003, 0.03)) > rng.uniform(1.5, 3.5)


def _noise(rng: np.random.Generator, bins: int, memory_s: float) -> Floats:
    """Gaussian noise of unit variance that forgets over `memory_s`."""
    kept = np.exp(-BIN_S / memory_s)
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=bins))


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
