"""A packet-level simulator of TCP flows that share one bottleneck."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from policies.congestion import engine, paper, records
from policies.congestion.control import Control
from policies.congestion.layout import SHAPE
from policies.congestion.sender.terms import MIN_ROUND_US
from policies.congestion.tables import load_control
from skyslice.arrays import Floats
from skyslice.errors import InputError, suggest
from skyslice.traces import Trace

ALGORITHMS = {
    "qlcc": records.QLCC,
    "qlcc-paper": records.PAPER,
    "newreno": records.NEWRENO,
    "cubic": records.CUBIC,
    "compound": records.COMPOUND,
}
FRAME_BITS = 8 * records.FRAME_BYTES
HISTORY_S = 0.1
METER_BURST_S = 0.05


@dataclass(frozen=True)
class Link:
    """A bottleneck. Packets meet the meter, the random loss, the queue and the delay, in turn."""

    rate_bps: float = 5e6
    #: One way. Acknowledgements take as long, but are never queued or lost.
    delay_s: float = 0.01
    queue_packets: int = 100
    loss: float = 0.0
    #: Replaces the rate and, if it has one, the delay.
    trace: Trace | None = None
    meter_bps: float | None = None
    #: The hosts' own lateness: each acknowledgement is held for up to this long.
    noise_s: float = 3e-4
    #: Above 0, one acknowledgement covers all that arrives in this time, as with a busy reader.
    gather_s: float = 0.0
    #: QLCC is told of a handover at the first time, and at each multiple of the second from it.
    handovers_s: tuple[float, float] = (0.0, 0.0)

    def __post_init__(self) -> None:
        rates = (self.rate_bps, self.queue_packets, 1 if self.meter_bps is None else self.meter_bps)
        if not (min(rates) > 0 and self.delay_s >= 0 and 0 <= self.loss < 1):
            raise InputError(
                "a link needs rates and a queue above 0, a delay of 0 or more, and a loss below 1"
            )

    def schedule(self, duration_s: float) -> tuple[float, Floats, Floats]:
        """The bin, and the rate and delay in each bin up to that time."""
        trace = self.trace or Trace(HISTORY_S, np.array([self.rate_bps]), None)
        bins = math.ceil(duration_s / trace.bin_s) + 1
        delay_s = self.delay_s if trace.delay_s is None else trace.delay_s
        return trace.bin_s, np.resize(trace.rate_bps, bins), np.resize(delay_s, bins)

    def capacity_packets(self, start_s: float, stop_s: float) -> float:
        """How many full packets could get through between two times."""
        bin_s, rate_bps, _ = self.schedule(stop_s)
        bits = np.append(0, np.minimum(rate_bps, self.meter_bps or math.inf).cumsum() * bin_s)
        before, after = np.interp([start_s, stop_s], np.arange(len(bits)) * bin_s, bits)
        return float(after - before) / FRAME_BITS


@dataclass(frozen=True)
class Flow:
    """A bulk transfer."""

    algorithm: str = "qlcc"
    start_s: float = 0.0
    stop_s: float = math.inf
    #: Added to the link's delay, each way.
    extra_delay_s: float = 0.0


@dataclass(frozen=True)
class Outcome:
    """What flows achieved over some time."""

    #: Each flow's goodput, over the payload that the link could have carried.
    shares: Floats
    #: From sender to receiver, averaged over packets.
    delay_ms: float
    #: The fraction of packets dropped.
    loss: float

    @property
    def utilisation(self) -> float:
        return float(self.shares.sum())

    @property
    def first_share(self) -> float:
        """The first flow's part of all the goodput."""
        return float(self.shares[0] / (self.utilisation or 1))

    @property
    def jain(self) -> float:
        """1 for equal shares, down to 1 ÷ flows if one flow has it all; 0 if none has any."""
        return float(self.shares.sum() ** 2 / (len(self.shares) * (self.shares**2).sum() or 1))


class Simulation:
    """Flows on a link, from time 0 to `duration_s`."""

    def __init__(
        self,
        link: Link,
        flows: Sequence[Flow],
        duration_s: float,
        *,
        seed: int = 0,
        control: Control | None = None,
        explore: float = 0.0,
        delay_weight: float = 0.5,
        frozen_paper_values: Floats | None = None,
    ) -> None:
        """`control` replaces the shipped one. `qlcc-paper` learns as it goes, unless frozen."""
        self.link, self.duration_s = link, duration_s
        bin_s, rate_bps, delay_s = link.schedule(duration_s)
        rate = rate_bps / FRAME_BITS
        # The last bin lasts for ever, so that every packet leaves.
        rate[-1] = rate[-1] or rate.max() or 1.0
        self._path = np.column_stack([rate, delay_s, np.append(0, rate[:-1].cumsum() * bin_s)])
        self._queue = np.zeros(link.queue_packets)
        self._rng = rng = np.random.default_rng(seed)
        self._link = np.zeros(1, records.LINK)
        meter = (link.meter_bps or 0) / FRAME_BITS
        for name, value in {
            "bin_s": bin_s,
            "history_s": HISTORY_S,
            "loss": link.loss,
            "noise_s": link.noise_s,
            "gather_s": link.gather_s,
            "meter_rate": meter,
            "meter_burst": max(meter * METER_BURST_S, 2),
            "tokens_at": -1.0,
            "clock_s": rng.uniform(100, 200),
            "explore": explore,
            "first_handover_s": link.handovers_s[0],
            "handover_every_s": link.handovers_s[1],
            "delay_weight": delay_weight,
            "paper_learns": frozen_paper_values is None,
        }.items():
            self._link[name] = value
        self.flows = _flow_records(flows)
        qlcc_flows = int((self.flows["algorithm"] == records.QLCC).sum())
        if control is None:
            control = load_control("qlcc") if qlcc_flows else Control(np.zeros(SHAPE, int))
        self._policy = control.record()
        values = paper.empty_values() if frozen_paper_values is None else frozen_paper_values
        #: Each flow's Q-values, if it runs `qlcc-paper`.
        self.paper_values = np.tile(values, (len(flows), 1, 1))
        self.history = empty_history(len(flows), duration_s)
        rounds = int(duration_s * 1e6 / MIN_ROUND_US)
        self._log = np.empty(qlcc_flows * rounds + 1, records.DECISION)

    @property
    def decisions(self) -> np.ndarray:
        return self._log[: self._link["logged"][0]]

    def run(self, until_s: float = math.inf, *, pause: bool = False) -> "Simulation":
        """Go on to that time or, with `pause`, to the table's next decision if that is sooner."""
        memory = engine.Memory(
            link=self._link,
            path=self._path,
            queue=self._queue,
            flows=self.flows,
            policy=self._policy,
            paper_values=self.paper_values,
            history=self.history,
            log=self._log,
        )
        engine.advance(
            memory,
            self._rng,
            float(min(until_s, self.duration_s)),
            len(self.decisions) + 1 if pause else len(self._log),
        )
        return self

    def overrule(self, action: int) -> None:
        """Replace the action of the decision just made."""
        self.decisions["action"][-1] = action
        engine.overrule(self.flows[self.decisions["flow"][-1]], self._policy[0], action)

    def hint(self) -> None:
        """Tell every flow that its path is changing now."""
        self._link["hint"] = 1e6 * (self._link["now"] + self._link["clock_s"])

    def outcome(self, start_s: float = 0.0, stop_s: float = math.inf) -> Outcome:
        return summarise(self.history, self.link, start_s, stop_s)


def empty_history(flows: int, duration_s: float) -> Floats:
    """By flow, row (see `engine`) and tenth of a second; the last column holds the overrun."""
    return np.zeros((flows, 4, math.ceil(duration_s / HISTORY_S) + 1))


def summarise(history: Floats, link: Link, start_s: float, stop_s: float = math.inf) -> Outcome:
    first, last = round(start_s / HISTORY_S), round(min(stop_s / HISTORY_S, history.shape[2] - 1))
    totals = history[:, :, first:last].sum(axis=2)
    _, delay_sum, sent, dropped = totals.sum(axis=0)
    return Outcome(
        totals[:, engine.GOODPUT] / link.capacity_packets(first * HISTORY_S, last * HISTORY_S),
        float(1e3 * delay_sum / max(sent - dropped, 1)),
        float(dropped / max(sent, 1)),
    )


def _flow_records(flows: Sequence[Flow]) -> np.ndarray:
    table = np.zeros(len(flows), records.FLOW)
    for record, flow in zip(table, flows, strict=True):
        if flow.algorithm not in ALGORITHMS:
            hint = suggest(flow.algorithm, ALGORITHMS)
            raise InputError(f"the simulator has no algorithm {flow.algorithm!r}; {hint}")
        record["algorithm"] = ALGORITHMS[flow.algorithm]
        record["start_s"] = record["send_at"] = record["decided_at"] = flow.start_s
        record["stop_s"], record["extra_s"] = flow.stop_s, flow.extra_delay_s
    table["cwnd"] = 10
    for name in ("ack_due", "timer_at", "min_rtt", "round_min_rtt", "ssthresh"):
        table[name] = math.inf
    return table
