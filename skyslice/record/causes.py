"""Says what spoiled a slice's packets, from what else the record holds for the same moments."""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from skyslice.arrays import Bools, Floats, Ints
from skyslice.record.measured import Measured, Rows
from skyslice.record.overload import overloaded_seconds, pauses
from skyslice.record.rows import MACHINE_DROPS
from skyslice.record.store import facts

CAUSES = {
    "blocks": "its radio queue held up or dropped packets: too few resource blocks, or max_mbps",
    "coverage": "no satellite in sight, or no way between the stations",
    "fault": "a fault",
    "queue": "a queue on a congested link",
    "link": "the loss, jitter or trace that a link was given",
    "handover": "handovers and changes of route",
    "machine": "this machine fell behind",
    "distance": "light alone takes longer on the path",
    "other": "nothing in the record explains it",
    "unmeasured": "no packet measured it",
    "incomplete": "the run was cut short, or part of its record is missing",
}
_TIMED = "blocks", "coverage", "fault", "queue", "link", "handover", "machine"
#: Time is cut into bins of a second, or into this many in a longer run.
_MOST_BINS = 2000
#: The weight of a condition that held but is not known to have dropped anything.
_CONGESTED, _PRESENT, _FAINT = 1e-2, 1e-3, 1e-4
#: After a pause, senders and allocators take this long to settle.
_SETTLING_S = 3
#: A link that was nearly full, filled its queue, or queued 5 ms' worth of 1,000-byte packets.
_CONGESTED_SQL = (
    "(utilisation >= 0.8 OR most_queued_packets >= ? "
    "OR most_queued_packets * 1000 * utilisation * ? > 0.005 * bytes)"
)


class RecordedFault(NamedTuple):
    kind: str
    subject: str
    start_s: float
    #: None if it never healed.
    end_s: float | None
    #: Those that it may have harmed.
    stations: set[int]


class Blame(NamedTuple):
    #: A key of `CAUSES`.
    cause: str
    #: If that is "blocks", the number of the station whose pool did the most harm.
    station: int | None = None
    #: When nine tenths of the harm were done.
    span_s: tuple[float, float] | None = None
    #: If it is "fault", the one that met most of the packets, and how many others met any.
    fault: RecordedFault | None = None
    other_faults: int = 0
    #: If it is "distance", the median of light's round trips.
    light_ms: float | None = None


class Causes:
    """Holds, for each cause, direction, station and bin of time, the share of packets it took."""

    def __init__(
        self, database: sqlite3.Connection, measured: Measured, scenario: Mapping[str, Any]
    ) -> None:
        self._database, self._stations = database, measured.stations
        tables = measured.loss_probes, measured.flows, measured.windows
        end_s = 1 + max(each["end_s"].max(initial=0) for each in tables)
        self._bin_s = max(1.0, end_s / _MOST_BINS)
        self._bins = math.ceil(end_s / self._bin_s)
        self._harm = np.zeros((len(_TIMED), 2, len(self._stations), self._bins), np.float32)
        #: Whether a fault had taken each station off its usual paths.
        self._detoured = np.zeros((len(self._stations), self._bins), bool)
        #: The wait in the slice's radio queue, by direction, station and bin.
        self._queued_ms = np.zeros(self._harm.shape[1:])
        self._faults: list[RecordedFault] = []
        self._mark_meters(measured.windows)
        self._mark_outages(scenario["handover"]["outage_ms"] / 1000)
        self._mark_links(scenario["links"], scenario["record"]["interval_s"])
        self._mark_faults()
        self._mark_machine()
        self._sums = np.pad(self._harm.cumsum(axis=-1, dtype=float), [(0, 0)] * 3 + [(1, 0)])

    def of_loss(self, rows: Rows, weights: Floats | float, share: float, both_ways: bool) -> Blame:
        """Why packets of these rows were lost. `share` is how many of all that were sent.

        Links' drops are not counted by slice, so the slice's own meters have the first say.
        """
        harm = self._met(rows, 0, 1) + (self._met(rows, 1, 0) if both_ways else 0)
        harm[0] += 10 * (harm[0] >= share / 2)
        ways = [(0, 1), (1, 0)] if both_ways else [(0, 1)]
        at_ends = np.sum([self._at_ends(rows, *each)[:, 0] for each in ways], axis=0)
        return self._settled(_worst(harm, _TIMED), rows, weights, at_ends * weights)

    def of_meters(self, windows: Rows) -> Blame:
        way = int(windows["downlink"][0])
        votes = _worst(self._met(windows, way, way), ("blocks", "fault", "machine"))
        return self._settled(votes, windows, windows["dropped_bps"], 1.0)

    def of_delay(
        self, probes: Rows, by_light: Bools, then: str, weights: Floats | float = 1.0
    ) -> Blame:
        """Why these probes were slow or uneven. Where light alone explains it, that is `then`."""
        votes = _worst(self._met(probes, 0, 1), ("queue", "link", "machine"))
        excess_ms = probes["rtt_ms"] - probes["geometric_ms"]
        is_machine = (probes["machine_delay_ms"] > excess_ms / 2) & (excess_ms > 1)
        votes, bins = np.where(is_machine, "machine", votes), self._bin(probes["start_s"])
        # A round trip waits in both directions at both of its stations.
        ends = np.array([probes["source"], probes["destination"]])
        queued_ms = self._queued_ms[:, ends, bins].sum(axis=0)
        is_radio = (queued_ms.sum(axis=0) > excess_ms / 2) & (excess_ms > 1) & ~is_machine
        votes = np.where(is_radio, "blocks", votes)
        detour = (
            self._detoured[probes["source"], bins] | self._detoured[probes["destination"], bins]
        )
        votes = np.where(by_light, np.where(detour, "fault", then), votes)
        return self._settled(votes, probes, weights, queued_ms * weights)

    def _settled(
        self, votes: Any, rows: Rows, weights: Floats | float, by_pools: Floats | float
    ) -> Blame:
        """`by_pools` is what the pools at each row's source, and at its destination, did to it."""
        cause = _most_voted(votes, weights)
        weights = np.where(votes == cause, weights, 0)
        blame = Blame(cause, span_s=_span_of_harm(rows, weights))
        if cause == "blocks":
            ends = np.array([rows["source"], rows["destination"]])
            by_station = np.bincount(ends.ravel(), np.broadcast_to(by_pools, ends.shape).ravel())
            return blame._replace(station=int(by_station.argmax()))
        if cause == "distance":
            return blame._replace(light_ms=float(np.median(rows["geometric_ms"][votes == cause])))
        if cause == "fault" and any(met := [_met_by(x, rows) @ weights for x in self._faults]):
            worst = self._faults[np.argmax(met)]
            return blame._replace(fault=worst, other_faults=int(np.count_nonzero(met)) - 1)
        return blame

    def _bin(self, t_s: Any) -> Ints:
        return np.clip(np.asarray(t_s) / self._bin_s, 0, self._bins - 1).astype(int)

    def _span(self, start_s: float, end_s: float) -> slice:
        return slice(int(max(0, start_s) / self._bin_s), math.ceil(max(0, end_s) / self._bin_s))

    def _met(self, rows: Rows, source_way: int, destination_way: int) -> Floats:
        """The harm at whichever end had more, shape (causes, rows)."""
        return self._at_ends(rows, source_way, destination_way).max(axis=0)

    def _at_ends(self, rows: Rows, source_way: int, destination_way: int) -> Floats:
        """The mean harm of each cause over each row's time, shape (ends, causes, rows)."""
        first, last = self._bin(rows["start_s"]), self._bin(rows["end_s"] - 1e-6) + 1
        last = np.maximum(last, first + 1)
        ends = (source_way, rows["source"]), (destination_way, rows["destination"])
        met = [self._sums[:, way, at, last] - self._sums[:, way, at, first] for way, at in ends]
        return np.array(met) / (last - first)

    def _mark(self, cause: str, stations: Any, bins: Any, harm: Any) -> None:
        for way in self._harm[_TIMED.index(cause)]:
            way[stations, bins] = np.maximum(way[stations, bins], harm)

    def _mark_meters(self, windows: Rows) -> None:
        totals = np.zeros((2, *self._harm.shape[1:]))
        first, last = self._bin(windows["start_s"]), self._bin(windows["end_s"] - 1e-6)
        for step in range((last - first).max(initial=0) + 1):
            rows, bins = windows[first + step <= last], first[first + step <= last] + step
            places = rows["downlink"].astype(int), rows["source"], bins
            for total, column in zip(totals, ("dropped_bps", "offered_bps"), strict=True):
                np.add.at(total, places, rows[column])
            np.maximum.at(self._queued_ms, places, np.nan_to_num(rows["queued_ms"]))
        self._harm[0] = totals[0] / np.maximum(totals[1], 1e-9)

    def _mark_outages(self, outage_s: float) -> None:
        causes = "coverage", "fault", "link", "machine"
        columns = ", ".join(f"avg(lost IS '{cause}')" for cause in causes)
        for end in ("source", "destination"):
            query = (
                f"SELECT {end}, CAST(t_s / ? AS INTEGER), {columns} FROM probes "
                "GROUP BY 1, 2 HAVING count(lost)"
            )
            for name, at, *shares in self._database.execute(query, [self._bin_s]):
                if name in self._stations and 0 <= at < self._bins:
                    for cause, share in zip(causes, shares, strict=True):
                        self._mark(cause, self._stations[name], at, share)
        query = "SELECT station, t_s, resumed_s FROM handovers"
        for name, t_s, resumed_s in self._database.execute(query):
            if (station := self._stations.get(name)) is not None:
                harm = max(_PRESENT, min(1, outage_s))
                self._mark("handover", station, self._span(t_s - 1, t_s + 1 + outage_s), harm)
                if resumed_s > t_s:
                    self._mark("coverage", station, self._span(t_s, resumed_s), 1)

    def _mark_links(self, links: Mapping[str, Any], interval_s: float) -> None:
        given = [links["isl"], links["ground"], *links["changes"]]
        if any(each["jitter_ms"] or each.get("trace") for each in given):
            self._mark("link", slice(None), slice(None), 2 * _FAINT)
        query = (
            f"SELECT source, destination, t_s, {_CONGESTED_SQL} AS congested, dropped_packets "
            "/ (dropped_packets + bytes / 1000.0) "
            "FROM links WHERE congested OR (dropped_packets AND ?)"
        )
        shortest = min(each["queue_packets"] or math.inf for each in given)
        lossy = any(each["loss"] for each in given)
        troubled: dict[frozenset[str], Floats] = defaultdict(lambda: np.zeros((2, self._bins)))
        for a, b, t_s, congested, share in self._database.execute(
            query, [shortest, interval_s, lossy]
        ):
            harm = troubled[frozenset((a, b))][
                1 - congested, self._span(t_s - interval_s + 0.05, t_s - 0.01)
            ]
            np.maximum(harm, max(share or 0, _CONGESTED * congested), out=harm)
        for station, link, span in self._links_used(troubled) if troubled else ():
            for cause, harm in zip(("queue", "link"), troubled[link], strict=True):
                self._mark(cause, station, span, harm[span])

    @cached_property
    def _paths(self) -> list[tuple[int, list[str], slice]]:
        """Each station with each path that its probes took, and the bins in which it may have."""
        query = (
            "SELECT source, destination, slice, path, t_s FROM probes WHERE path IS NOT NULL "
            "ORDER BY source, destination, slice, t_s"
        )
        found = []
        for (*ends, _), rows in groupby(self._database.execute(query), lambda row: row[:3]):
            times = [(path, [row[4] for row in run]) for path, run in groupby(rows, lambda r: r[3])]
            # A path may have held from the last probe before it to the first one after.
            starts = [0.0, *(each[-1] for _, each in times[:-1])]
            stops = [*(each[0] for _, each in times[1:]), self._bins * self._bin_s]
            found += [
                (self._stations[name], path.split(" > "), self._span(start_s, stop_s))
                for (path, _), start_s, stop_s in zip(times, starts, stops, strict=True)
                for name in ends
                if name in self._stations
            ]
        return found

    @cached_property
    def _untraced(self) -> set[int]:
        """The stations whose paths no probe shows, and which may have used any link."""
        return set(self._stations.values()) - {station for station, _, _ in self._paths}

    def _links_used(
        self, links: Collection[frozenset[str]]
    ) -> Iterator[tuple[int, frozenset[str], slice]]:
        """Which of these links each station used, and when."""
        for station, path, span in self._paths:
            for link in filter(links.__contains__, map(frozenset, pairwise(path))):
                yield station, link, span
        for name, station in self._stations.items():
            for link in links:
                if name in link or station in self._untraced:
                    yield station, link, slice(None)

    def _mark_faults(self) -> None:
        """A fault counts for the stations whose paths met it while it held."""
        query = "SELECT t_s, kind, subject, detail FROM events WHERE kind IN ('fault', 'healed')"
        spans: list[list[Any]] = []
        holding = {}
        for t_s, event, *fault in sorted(self._database.execute(query), key=lambda row: row[0]):
            if event == "fault":
                spans.append(span := [*fault, t_s, None])
                holding[tuple(fault)] = span
            elif tuple(fault) in holding:
                holding.pop(tuple(fault))[-1] = t_s
        users = self._users_of({subject for subject, *_ in spans}) if spans else {}
        for subject, kind, start_s, end_s in spans:
            bins = self._span(start_s, (end_s or self._bins * self._bin_s) + 1)
            if kind == "rain":
                if (station := self._stations.get(subject)) is not None:
                    self._blame("fault", station, bins)
                    self._faults.append(RecordedFault(kind, subject, start_s, end_s, {station}))
                continue
            breaks_paths = kind not in ("control", "controller")
            stations = self._untraced | {
                station
                for station, used in users[subject]
                if used.start < bins.stop and bins.start < used.stop
            }
            self._faults.append(RecordedFault(kind, subject, start_s, end_s, stations))
            for station in stations:
                self._detoured[station, bins] |= breaks_paths
                self._mark("fault", station, bins, _PRESENT if breaks_paths else _FAINT)

    def _users_of(self, subjects: set[str]) -> dict[str, list[tuple[int, slice]]]:
        """For each node or link, named as a fault's event names it: who passed it, and when."""
        users: dict[str, list[tuple[int, slice]]] = {subject: [] for subject in subjects}
        for station, path, span in self._paths:
            links = (f"{a} – {b}" for nodes in (path, path[::-1]) for a, b in pairwise(nodes))
            for subject in subjects.intersection((*path, *links)):
                users[subject].append((station, span))
        return users

    def _blame(self, cause: str, stations: int | slice, bins: slice) -> None:
        """Put what meters and queues dropped down to the rain or the pause that made them."""
        harm, taken = (
            self._harm[:, :, stations, bins],
            [_TIMED.index("blocks"), _TIMED.index("queue")],
        )
        harm[_TIMED.index(cause)] += harm[taken].sum(axis=0)
        harm[taken] = 0

    def _mark_machine(self) -> None:
        everyone = slice(None)
        if facts(self._database).get("planned_load", {}).get("share", 0) > 1:
            self._mark("machine", everyone, everyone, _FAINT)
        for second in overloaded_seconds(self._database):
            self._mark("machine", everyone, self._span(second, second + 1), _FAINT)
        query = (
            "SELECT t_s, total(packets) / max(frames, 1) FROM emulator JOIN drops USING (t_s) "
            f"WHERE cause IN {MACHINE_DROPS} GROUP BY t_s"
        )
        for t_s, share in self._database.execute(query):
            self._mark("machine", everyone, self._span(t_s - 1, t_s), share)
        for from_s, to_s in pauses(self._database):
            self._blame("machine", everyone, self._span(from_s, to_s + _SETTLING_S))
            self._mark("machine", everyone, self._span(from_s, to_s), 1)


def _worst(harm: Floats, among: Collection[str]) -> Any:
    """For each row, the one of these causes that did it the most harm."""
    harm = harm * np.isin(_TIMED, list(among))[:, None]
    return np.where(harm.max(axis=0) > 1e-9, np.array(_TIMED)[harm.argmax(axis=0)], "other")


def _span_of_harm(rows: Rows, weights: Floats) -> tuple[float, float] | None:
    if not weights.any():
        return None
    first, last = (
        float(np.quantile(rows[key], share, weights=weights, method="inverted_cdf"))
        for key, share in (("start_s", 0.05), ("end_s", 0.95))
    )
    return first, last


def _met_by(fault: RecordedFault, rows: Rows) -> Bools:
    """A packet that left a second before it, or after it, may still have met it."""
    is_near = np.isin([rows["source"], rows["destination"]], list(fault.stations)).any(axis=0)
    until_s = (fault.end_s or math.inf) + 1
    return is_near & (rows["start_s"] < until_s) & (rows["end_s"] > fault.start_s - 1)


def _most_voted(votes: Any, weights: Floats | float) -> str:
    names, places = np.unique(votes, return_inverse=True)
    totals = np.bincount(places, np.broadcast_to(weights, places.shape))
    return str(names[totals.argmax()]) if len(names) else "other"
