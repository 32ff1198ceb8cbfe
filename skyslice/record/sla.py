"""Judges each slice's SLA at each station, from a run's record alone, live or simulated."""

import math
import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from skyslice.arrays import Bools, Floats
from skyslice.record.causes import Blame, Causes
from skyslice.record.measured import Measured, Rows, by_pair, touching
from skyslice.record.particulars import Particulars
from skyslice.record.store import facts, is_complete
from skyslice.scenario.sla import Sla

#: Traffic of which more than this share is dropped has been held back.
HELD_BACK = 0.01
#: A pair that loses more than this share of its probes has no jitter to speak of, and misses it.
MOSTLY_LOST = 0.5
_AT_LEAST = "throughput_mbps", "availability"


class _Finding(NamedTuple):
    #: None if too many packets were lost for there to be one.
    figure: float | None
    met: bool
    #: Works out the cause of a miss, which is slow.
    why: Callable[[], Blame]


@dataclass(frozen=True)
class Verdict:
    """One objective at one station. `cause` is a key of `CAUSES`, or None if it was met."""

    slice: str
    station: str
    objective: str
    limit: float
    measured: float | None
    cause: str | None
    #: If the cause is "blocks", the station whose pool is charged with it. That may be the far end.
    pool: str | None = None
    #: The cause in particular, such as which fault, and when it began to do harm.
    detail: str | None = None
    since_s: float | None = None

    @property
    def is_missed(self) -> bool:
        """False too if it could not be shown either way."""
        return self.cause not in (None, "unmeasured", "incomplete")

    @property
    def is_floor(self) -> bool:
        return self.objective in _AT_LEAST


def judge(database: sqlite3.Connection) -> list[Verdict]:
    """Every verdict, slice by slice and station by station. None if no slice has an SLA."""
    scenario: Any = facts(database).get("scenario", {"slices": []})
    return [
        verdict
        for each in scenario["slices"]
        if each.get("sla")
        for verdict in _Judge(database, scenario, each["name"], Sla(**each["sla"])).verdicts()
    ]


class _Judge:
    """Each objective's method yields a finding for each set of packets that measures it."""

    def __init__(self, database: sqlite3.Connection, scenario: Any, name: str, sla: Sla) -> None:
        self._database, self._scenario, self._name, self._sla = database, scenario, name, sla
        self._particulars = Particulars(database, scenario, name)
        self._rows = Measured(database, name, scenario["slicing"]["window_s"])

    @cached_property
    def _causes(self) -> Causes:
        return Causes(self._database, self._rows, self._scenario)

    def verdicts(self) -> Iterator[Verdict]:
        """Where several sets of packets measure an objective, the worst of them stands."""
        known = self._rows.stations
        measures = {
            "rtt_ms": self._delay,
            "jitter_ms": self._jitter,
            "loss": self._loss,
            "throughput_mbps": self._throughput,
            "availability": self._availability,
        }
        noted = facts(self._database)
        everyone = sorted({*known, *noted.get("stations", ())} - {*noted.get("pops", ())})
        unless_missed = None if is_complete(self._database) else "incomplete"
        for station in dict.fromkeys(self._sla.stations or everyone or ["all"]):
            for objective, limit in self._sla.objectives.items():
                head = self._name, station, objective, limit
                found = list(measures[objective](known[station], limit)) if station in known else []
                if not found:
                    yield Verdict(*head, None, "unmeasured")
                    continue
                missed = [each for each in found if not each.met]
                # Of rates that all meet it, the lowest only shows that little was asked for.
                is_lowest = objective == "availability" or (missed and objective in _AT_LEAST)
                worst = (min if is_lowest else max)(missed or found, key=lambda x: x.figure or 0)
                if worst.met:
                    yield Verdict(*head, worst.figure, unless_missed)
                    continue
                blame = worst.why()
                pool = None if blame.station is None else list(known)[blame.station]
                detail = self._particulars.sentence(blame, pool)
                since_s = blame.span_s[0] if blame.span_s else None
                yield Verdict(*head, worst.figure, blame.cause, pool, detail, since_s)

    def _delay(self, station: int, limit: float) -> Iterator[_Finding]:
        """A probe that never came back is later than any limit."""
        if not len(probes := touching(self._rows.probes, station)):
            return
        rtt_ms = np.where(_lost(probes), np.inf, probes["rtt_ms"])
        figure = float(np.percentile(rtt_ms, self._sla.percentile, method="inverted_cdf"))
        slow = probes[probes["rtt_ms"] > limit]
        if _lost(probes).sum() > len(slow):
            why = partial(self._why_unanswered, probes)
        else:
            why = partial(self._why_slow, slow, slow["geometric_ms"] > limit, "distance")
        yield _Finding(figure if math.isfinite(figure) else None, figure <= limit, why)

    def _jitter(self, station: int, limit: float) -> Iterator[_Finding]:
        """The mean change in round-trip time from one probe of a pair to its next."""
        probes = touching(self._rows.probes, station)
        for pair in by_pair(probes):
            if _lost(pair).mean() > MOSTLY_LOST:
                yield _Finding(None, False, partial(self._why_unanswered, pair))
        back = probes[~_lost(probes)]
        paired = (np.diff(back["source"]) == 0) & (np.diff(back["destination"]) == 0)
        if paired.any():
            change, light = (abs(np.diff(back[key]))[paired] for key in ("rtt_ms", "geometric_ms"))
            figure, rerouted = float(change.mean()), light > change / 2
            why = partial(self._why_slow, back[1:][paired], rerouted, "handover", change)
            yield _Finding(figure, figure <= limit, why)

    def _availability(self, station: int, limit: float) -> Iterator[_Finding]:
        """For each of the station's pairs, the share of seconds in which a probe came back."""
        step_s = max(1, self._scenario["probes"]["slice_interval_ms"] / 1e3)
        for probes in by_pair(touching(self._rows.probes, station)):
            steps = probes["start_s"] // step_s
            up = np.unique(steps[~_lost(probes)])
            figure, down = len(up) / len(np.unique(steps)), probes[~np.isin(steps, up)]
            yield _Finding(figure, figure >= limit, partial(self._why_unanswered, down))

    def _loss(self, station: int, limit: float) -> Iterator[_Finding]:
        """Small probes slip through meters that drop large packets, so traffic counts too."""
        shares: list[tuple[float, Callable[[], Blame]]] = []
        if len(probes := touching(self._rows.loss_probes, station)):
            shares.append((float(_lost(probes).mean()), partial(self._why_unanswered, probes)))
        for flows, _ in self._directions(station):
            if (udp := flows[flows["udp"] == 1])["sent_bytes"].any():
                shares.append((_lost_share(udp), partial(self._why_undelivered, udp)))
            if len(tcp := flows[flows["sent_segments"] >= 0]):
                shares.append((_tcp_lost_share(tcp), partial(self._why_undelivered, tcp)))
        is_followed = bool(shares)
        for _, windows in self._directions(station):
            # A meter does not see what becomes of a packet, so alone it can only show a miss.
            if windows["offered_bps"].any() and (is_followed or _dropped_share(windows) > limit):
                shares.append((_dropped_share(windows), partial(self._why_metered, windows)))
        yield from (_Finding(share, share <= limit, why) for share, why in shares)

    def _throughput(self, station: int, limit: float) -> Iterator[_Finding]:
        """In each direction, the rate while there was traffic. Less is no miss if all arrived."""
        for flows, windows in self._directions(station):
            if busy_s := _busy_s(flows):
                figure = float(8e-6 * flows["received_bytes"].sum() / busy_s)
                sated = bool(flows["udp"].all()) and _lost_share(flows) <= HELD_BACK
                why = partial(self._why_undelivered, flows)
                yield _Finding(figure, figure >= limit or sated, why)
            elif len(loaded := windows[windows["idle"] == 0]):
                yield self._metered_throughput(station, loaded, limit)

    def _metered_throughput(self, station: int, windows: Rows, limit: float) -> _Finding:
        """Only the meters see an app's traffic. Probes show how much of it can have arrived."""
        probes = touching(self._rows.loss_probes, station)
        lost, dropped = float(_lost(probes).mean()) if len(probes) else 0, _dropped_share(windows)
        busy = windows if dropped <= HELD_BACK else windows[windows["dropped_bps"] > 0]
        figure = float(1e-6 * (busy["offered_bps"] - busy["dropped_bps"]).mean())
        if lost > dropped + HELD_BACK:
            figure *= 1 - (lost - dropped)
            return _Finding(figure, figure >= limit, partial(self._why_unanswered, probes))
        met = figure >= limit or dropped <= HELD_BACK
        return _Finding(figure, met, partial(self._why_metered, windows))

    def _directions(self, station: int) -> Iterator[tuple[Rows, Rows]]:
        """The flows and windows of what it sent, then of what it received."""
        flows, windows = self._rows.flows, touching(self._rows.windows, station)
        for way, end in enumerate(("source", "destination")):
            yield flows[flows[end] == station], windows[windows["downlink"] == way]

    def _why_unanswered(self, probes: Rows) -> Blame:
        lost = _lost(probes)
        return self._causes.of_loss(probes[lost], 1.0, lost.mean(), both_ways=True)

    def _why_slow(
        self, probes: Rows, by_light: Bools, then: str, weights: Floats | float = 1.0
    ) -> Blame:
        return self._causes.of_delay(probes, by_light, then, weights)

    def _why_metered(self, windows: Rows) -> Blame:
        return self._causes.of_meters(windows)

    def _why_undelivered(self, flows: Rows) -> Blame:
        if flows["udp"].all():
            lost = (flows["sent_bytes"] - flows["received_bytes"]).clip(0)
            return self._causes.of_loss(flows, lost, _lost_share(flows), both_ways=False)
        # TCP slows down at the first few drops.
        lasted_s = flows["end_s"] - flows["start_s"]
        return self._causes.of_loss(flows, lasted_s, 2 * HELD_BACK, both_ways=False)


def _lost(probes: Rows) -> Bools:
    return np.isnan(probes["rtt_ms"])


def _tcp_lost_share(flows: Rows) -> float:
    """A sender that hears nothing sends next to nothing, so its time counts beside its segments."""
    stalled = flows["stalled_s"].sum() / max((flows["end_s"] - flows["start_s"]).sum(), 1e-9)
    lost = flows["lost_segments"].sum() / max(flows["sent_segments"].sum(), 1)
    return float(min(1, max(stalled, lost)))


def _lost_share(flows: Rows) -> float:
    sent = flows["sent_bytes"].sum()
    return float(max(0, sent - flows["received_bytes"].sum()) / max(sent, 1))


def _dropped_share(windows: Rows) -> float:
    return float(windows["dropped_bps"].sum() / windows["offered_bps"].sum())


def _busy_s(flows: Rows) -> float:
    """For how long at least one of these flows, which are in order of start, was running."""
    reached_s = np.maximum.accumulate(flows["end_s"])
    starts_s = np.maximum(flows["start_s"], np.append(-np.inf, reached_s)[:-1])
    return float((reached_s - starts_s).sum())
