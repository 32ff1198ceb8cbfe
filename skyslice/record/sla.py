"""Judges each slice's SLA at each station, from a run's record alone, live or simulated."""

import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from skyslice.record.causes import Causes
from skyslice.record.measured import Measured, Rows, touching
from skyslice.record.store import facts
from skyslice.scenario.sla import Sla

#: Traffic of which more than this share is dropped has been held back.
HELD_BACK = 0.01
_AT_LEAST = "throughput_mbps", "availability"
#: A figure, or None if there can be none; whether the objective is met; and, if asked, why not.
_Finding = tuple[float | None, bool, Callable[[], str]]


@dataclass(frozen=True)
class Verdict:
    """One objective at one station. `cause` is a key of `CAUSES`, or None if it was met."""

    slice: str
    station: str
    objective: str
    limit: float
    measured: float | None
    cause: str | None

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
    def __init__(self, database: sqlite3.Connection, scenario: Any, name: str, sla: Sla) -> None:
        self._database, self._scenario, self._name, self._sla = database, scenario, name, sla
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
        for station in dict.fromkeys(self._sla.stations or sorted(known) or ["all"]):
            for objective, limit in self._sla.objectives.items():
                head = self._name, station, objective, limit
                found = list(measures[objective](known[station], limit)) if station in known else []
                missed = [each for each in found if not each[1]]
                if not found:
                    yield Verdict(*head, None, "unmeasured")
                    continue
                # Of rates that all meet it, the lowest only shows that little was asked for.
                worst = min if missed and objective in _AT_LEAST else max
                figure, met, why = worst(missed or found, key=lambda each: each[0] or 0)
                yield Verdict(*head, figure, None if met else why())

    def _unanswered(self, probes: Rows) -> str:
        lost = np.isnan(probes["rtt_ms"])
        return self._causes.of_loss(probes[lost], 1.0, lost.mean(), both_ways=True)

    def _delay(self, station: int, limit: float) -> Iterator[_Finding]:
        probes = touching(self._rows.probes, station)
        if len(back := probes[~np.isnan(probes["rtt_ms"])]):
            figure = float(np.percentile(back["rtt_ms"], self._sla.percentile))
            slow = back[back["rtt_ms"] > limit]
            far = slow["geometric_ms"] > limit
            yield figure, figure <= limit, lambda: self._causes.of_delay(slow, far, "distance")
        elif len(probes):
            yield None, False, lambda: self._unanswered(probes)

    def _jitter(self, station: int, limit: float) -> Iterator[_Finding]:
        """The mean change in round-trip time from one probe of a pair to its next."""
        probes = touching(self._rows.probes, station)
        back = probes[~np.isnan(probes["rtt_ms"])]
        paired = (np.diff(back["source"]) == 0) & (np.diff(back["destination"]) == 0)
        if paired.any():
            change, light = (abs(np.diff(back[key]))[paired] for key in ("rtt_ms", "geometric_ms"))
            rows, rerouted = back[1:][paired], light > change / 2
            figure = float(change.mean())
            yield (
                figure,
                figure <= limit,
                lambda: self._causes.of_delay(rows, rerouted, "handover", change),
            )
        elif len(back) < len(probes):
            yield None, False, lambda: self._unanswered(probes)

    def _availability(self, station: int, limit: float) -> Iterator[_Finding]:
        """The share of seconds in which any of the station's probes came back."""
        if len(probes := touching(self._rows.probes, station)):
            seconds = probes["start_s"] // max(
                1, self._scenario["probes"]["slice_interval_ms"] / 1e3
            )
            up = np.unique(seconds[~np.isnan(probes["rtt_ms"])])
            figure = len(up) / len(np.unique(seconds))
            yield figure, figure >= limit, lambda: self._unanswered(probes[~np.isin(seconds, up)])

    def _loss(self, station: int, limit: float) -> Iterator[_Finding]:
        """Small probes slip through meters that drop large packets, so traffic counts too."""
        if len(probes := touching(self._rows.probes, station)):
            share = float(np.isnan(probes["rtt_ms"]).mean())
            yield share, share <= limit, lambda: self._unanswered(probes)
        for flows, windows in self._directions(station):
            if (udp := flows[flows["udp"] == 1])["sent_bytes"].any():
                share = _lost_share(udp)
                yield share, share <= limit, partial(self._undelivered, udp)
            if windows["offered_bps"].any():
                share = _dropped_share(windows)
                yield share, share <= limit, partial(self._causes_of_meters, windows)

    def _throughput(self, station: int, limit: float) -> Iterator[_Finding]:
        """In each direction, the rate while there was traffic. Less is no miss if all arrived."""
        idle = True
        for flows, windows in self._directions(station):
            if busy_s := _busy_s(flows):
                figure = float(8e-6 * flows["received_bytes"].sum() / busy_s)
                sated = bool(flows["udp"].all()) and _lost_share(flows) <= HELD_BACK
                idle = False
                yield figure, figure >= limit or sated, partial(self._undelivered, flows)
            elif windows["offered_bps"].any():
                sated = _dropped_share(windows) <= HELD_BACK
                busy = windows if sated else windows[windows["dropped_bps"] > 0]
                figure = float(1e-6 * (busy["offered_bps"] - busy["dropped_bps"]).mean())
                idle = False
                yield figure, figure >= limit or sated, partial(self._causes_of_meters, windows)
        if idle and len(self._rows.flows):
            yield 0.0, True, str

    def _directions(self, station: int) -> Iterator[tuple[Rows, Rows]]:
        """The flows and windows of what it sent, then of what it received."""
        flows, windows = self._rows.flows, touching(self._rows.windows, station)
        for way, end in enumerate(("source", "destination")):
            yield flows[flows[end] == station], windows[windows["downlink"] == way]

    def _causes_of_meters(self, windows: Rows) -> str:
        return self._causes.of_meters(windows)

    def _undelivered(self, flows: Rows) -> str:
        if flows["udp"].all():
            lost = (flows["sent_bytes"] - flows["received_bytes"]).clip(0)
            return self._causes.of_loss(flows, lost, _lost_share(flows), both_ways=False)
        # TCP slows down at the first few drops.
        lasted_s = flows["end_s"] - flows["start_s"]
        return self._causes.of_loss(flows, lasted_s, 2 * HELD_BACK, both_ways=False)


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
