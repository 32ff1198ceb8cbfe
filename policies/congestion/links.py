"""Random links to train and validate on. None comes from a measured trace."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

from policies.congestion.control import Control
from policies.congestion.simulator import FRAME_BITS, Flow, Link, Simulation
from skyslice.arrays import Bools, Floats
from skyslice.traces import Trace

BIN_S = 0.01
DURATION_S, SETTLE_S = 15.0, 2.0


class Kind(NamedTuple):
    """The ranges that one kind of link is drawn from."""

    rate_bps: tuple[float, float]
    delay_s: tuple[float, float]
    flows: tuple[int, int]
    #: What log(round trip ÷ empty round trip) costs, against log(utilisation). Where capacity or
    #: loss is random some queue keeps the link busy, so it costs less.
    delay_weight: float
    duration_s: float = DURATION_S


KINDS = {
    "clean": Kind((2e6, 60e6), (0.006, 0.05), (1, 1), 1.5),
    "shared": Kind((2e6, 60e6), (0.006, 0.05), (2, 4), 0.75, 25),
    # With a few packets a round trip, each one queued is a tenth of the delay or more.
    "slow": Kind((2e6, 8e6), (0.006, 0.016), (1, 1), 1.5),
    "crowded": Kind((2e6, 15e6), (0.006, 0.03), (3, 6), 0.75, 25),
    "lossy": Kind((2e6, 40e6), (0.006, 0.05), (1, 1), 0.6),
    "metered": Kind((1e6, 20e6), (0.006, 0.05), (1, 1), 0.6),
    # The last flow is CUBIC, whose queue it is. Only the shares count.
    "rivalled": Kind((2e6, 20e6), (0.006, 0.03), (2, 2), 0.0, 40),
    # The delay steps once, and nobody says so.
    "rerouted": Kind((2e6, 40e6), (0.008, 0.04), (1, 1), 0.6),
    # A steady rate, behind a radio scheduler that makes each round wait anew.
    "scheduled": Kind((10e6, 200e6), (0.004, 0.02), (1, 1), 0.35, 6),
    "satellite": Kind((15e6, 100e6), (0.008, 0.03), (1, 1), 0.38),
    "fast satellite": Kind((100e6, 500e6), (0.008, 0.03), (1, 1), 0.25, 5),
}
MIX = (*KINDS, "satellite")
OWN = "own"


class Result(NamedTuple):
    """From when the last flow has had two seconds to start."""

    utilisation: float
    #: A packet's mean wait at the bottleneck.
    queueing_s: float
    jain: float
    loss: float


@dataclass(frozen=True)
class Episode:
    link: Link
    flows: tuple[Flow, ...]
    delay_weight: float
    duration_s: float
    seed: int

    def simulation(self, control: Control, explore: float = 0.0) -> Simulation:
        return Simulation(
            self.link,
            self.flows,
            self.duration_s,
            seed=self.seed,
            control=control,
            explore=explore,
            delay_weight=self.delay_weight,
        )

    def result(self, control: Control) -> Result:
        from_s = round(max(flow.start_s for flow in self.flows) + SETTLE_S, 1)
        simulation = self.simulation(control).run(from_s)
        flows = simulation.flows
        waited_s, passed = flows["wait_sum"].sum(), flows["passed"].sum()
        outcome = simulation.run().outcome(from_s)
        queueing_s = (flows["wait_sum"].sum() - waited_s) / max(flows["passed"].sum() - passed, 1)
        return Result(outcome.utilisation, float(queueing_s), outcome.jain, outcome.loss)

    def score(self, control: Control) -> float:
        """0 for a full link, equal shares, no queue and no needless loss; otherwise less."""
        result = self.result(control)
        round_trip_s = 2 * self.link.schedule(self.duration_s)[2].mean()
        fair_use = max(result.utilisation * result.jain**2, 0.05)
        delay_cost = self.delay_weight * np.log1p(result.queueing_s / round_trip_s)
        return float(np.log(fair_use) - delay_cost - 2 * max(result.loss - self.link.loss, 0))


@dataclass(frozen=True)
class Links:
    """What to train on: every one of the KINDS, and any links of the user's own."""

    #: With any of these, half of all episodes are theirs.
    own: tuple[Link, ...] = ()
    #: Multiplies what queueing costs.
    delay_weight: float = 1.0

    @property
    def mix(self) -> tuple[str, ...]:
        return MIX + (OWN,) * len(MIX) * bool(self.own)

    def draw(self, rng: np.random.Generator, kind: str) -> Episode:
        episode = _own_episode(rng, self.own) if kind == OWN else draw_episode(rng, kind)
        return replace(episode, delay_weight=self.delay_weight * episode.delay_weight)

    def draw_each(self, rng: np.random.Generator, count: int) -> list[Episode]:
        return [self.draw(rng, kind) for kind in self.mix * count]


def _own_episode(rng: np.random.Generator, links: Sequence[Link]) -> Episode:
    """One to three flows, from a random moment of the link's trace."""
    link = links[int(rng.integers(len(links)))]
    if trace := link.trace:
        shift = int(rng.integers(len(trace.rate_bps)))
        delay_s = None if trace.delay_s is None else np.roll(trace.delay_s, -shift)
        first_s, every_s = link.handovers_s
        link = replace(
            link,
            trace=Trace(trace.bin_s, np.roll(trace.rate_bps, -shift), delay_s),
            handovers_s=(first_s - shift * trace.bin_s, every_s),
        )
    flows = _staggered(rng, int(rng.choice([1, 1, 2, 3])))
    return Episode(link, flows, KINDS["satellite"].delay_weight, 10.0, int(rng.integers(1 << 31)))


def _staggered(rng: np.random.Generator, count: int) -> tuple[Flow, ...]:
    return tuple(Flow("qlcc", start) for start in (0, *rng.uniform(0, count, count - 1)))


def draw_episode(rng: np.random.Generator, kind: str) -> Episode:
    """A link of one of the KINDS, and the QLCC flows on it."""
    ranges = KINDS[kind]
    rate_bps, delay_s = log_uniform(rng, *ranges.rate_bps), log_uniform(rng, *ranges.delay_s)
    in_flight = 2 * delay_s * rate_bps / FRAME_BITS
    count = int(rng.integers(*ranges.flows, endpoint=True))
    link = Link(
        rate_bps,
        delay_s,
        queue_packets=int(max(in_flight * rng.uniform(2, 8), 50)),
        loss=rng.choice([0, 0.002, 0.005]),
        noise_s=log_uniform(rng, 1e-4, 1.5e-3),
        gather_s=rng.uniform(5e-4, 4e-3) if rng.random() < 0.2 else 0.0,
    )
    match kind:
        case "shared" | "crowded":
            link = replace(link, queue_packets=link.queue_packets * int(rng.integers(1, 6)))
        case "lossy":
            link = replace(link, loss=rng.uniform(0.02, 0.3))
        case "metered":
            link = replace(link, rate_bps=10 * rate_bps, meter_bps=rate_bps)
        case "rerouted":
            delays_s = delay_s * np.array([1, log_uniform(rng, 0.4, 2.5)])
            link = replace(link, trace=Trace(DURATION_S / 1.9, np.full(2, rate_bps), delays_s))
        case "scheduled":
            trace = scheduled_trace(rng, rate_bps, delay_s, ranges.duration_s)
            link = replace(link, trace=trace, queue_packets=3 * link.queue_packets)
        case "satellite" | "fast satellite":
            every_s = round(rng.uniform(8, 20), 2)
            handovers_s = round(rng.uniform(0, every_s), 2), every_s
            trace = satellite_trace(rng, rate_bps, delay_s, ranges.duration_s, handovers_s)
            link = replace(link, trace=trace)
            if rng.random() < 0.5:
                link = replace(link, handovers_s=handovers_s)
    flows = _staggered(rng, count)
    if kind == "rivalled":
        starts_s = rng.permutation([0, rng.uniform(0, 6)]).tolist()
        flows = Flow("qlcc", starts_s[0]), Flow("cubic", starts_s[1])
    return Episode(link, flows, ranges.delay_weight, ranges.duration_s, int(rng.integers(1 << 31)))


def scheduled_trace(
    rng: np.random.Generator, rate_bps: float, delay_s: float, duration_s: float
) -> Trace:
    """Each bin adds a skewed wait of its own, and rare spells add much more."""
    bins = round(duration_s / BIN_S)
    waits = np.exp(rng.uniform(0.3, 0.8) * _noise(rng, bins, log_uniform(rng, 0.002, 0.05)))
    waits += _bursts(rng, bins) * rng.uniform(0, 4)
    return Trace(BIN_S, np.full(bins, rate_bps), delay_s + rng.uniform(0.001, 0.008) * waits)


def satellite_trace(
    rng: np.random.Generator,
    rate_bps: float,
    delay_s: float,
    duration_s: float,
    handovers_s: tuple[float, float],
) -> Trace:
    """A radio link: capacity and delay flicker and wander, and jump after a handover's outage."""
    bins = round(duration_s / BIN_S)
    first, period = (round(each_s / BIN_S) for each_s in handovers_s)
    satellite, age = np.divmod(np.arange(bins) + period - first, period)
    count = satellite[-1] + 1
    flicker = _noise(rng, bins, log_uniform(rng, 0.002, 0.2)) * rng.uniform(0.03, 0.35)
    wander = _noise(rng, bins, rng.uniform(0.2, 2)) * rng.uniform(0.02, 0.2)
    rate = rate_bps * np.exp(rng.normal(0, 0.3, count)[satellite] + wander) * (1 + flicker).clip(0)
    rate *= 1 - _bursts(rng, bins) * rng.uniform(0.3, 1)
    rate[age < (rng.uniform(0, 0.12, count) / BIN_S)[satellite]] = 0
    # Waiting for a radio frame only ever adds delay, and now and then adds much.
    waits = np.exp(rng.uniform(0.3, 0.8) * _noise(rng, bins, rng.uniform(0.003, 0.04)))
    waits += _bursts(rng, bins) * rng.uniform(0, 6)
    drift = _noise(rng, bins, rng.uniform(0.3, 3)) * rng.uniform(0, 0.04)
    level = rng.uniform(0.8, 1.2, count)[satellite]
    return Trace(BIN_S, rate, delay_s * (level + drift + log_uniform(rng, 0.03, 0.4) * waits))


def _bursts(rng: np.random.Generator, bins: int) -> Bools:
    """Short, rare spells."""
    return _noise(rng, bins, rng.uniform(0.003, 0.03)) > rng.uniform(1.5, 3.5)


def _noise(rng: np.random.Generator, bins: int, memory_s: float) -> Floats:
    """Gaussian noise of unit variance that forgets over `memory_s`."""
    kept = np.exp(-BIN_S / memory_s)
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=bins))


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
