"""A radio network's own reports of demand, which stand in for the meters' counters while fresh."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from controller.openflow.session import Session
from skyslice.control.inputs import Observation
from skyslice.errors import InputError, suggest
from skyslice.network import Network
from skyslice.record.rows import EventRow
from skyslice.scenario.loader import parse_section
from skyslice.scenario.section import Name, Section
from skyslice.slices import Direction, PoolSlice

#: Unless it says otherwise, a report holds for this many windows: one a window leaves no gap.
VALID_WINDOWS = 2
MOST_REPORTS = 10_000
Rate = Annotated[float, Field(ge=0, le=1e6)]


class Report(Section):
    station: Name
    direction: Literal["uplink", "downlink"]
    slice: Name
    peak_mbps: Rate
    mean_mbps: Rate | None = None
    last_mbps: Rate | None = None
    dropped_mbps: Rate = 0

    @model_validator(mode="after")
    def _check_peak(self) -> Self:
        for key in ("mean_mbps", "last_mbps", "dropped_mbps"):
            if (getattr(self, key) or 0) > self.peak_mbps:
                raise ValueError(f"{key} is above peak_mbps, the most that the slice asked for")
        return self

    @property
    def rates_bps(self) -> dict[str, float]:
        """As an observation names them."""
        mean = self.peak_mbps if self.mean_mbps is None else self.mean_mbps
        last = mean if self.last_mbps is None else self.last_mbps
        rates = {"peak": self.peak_mbps, "mean": mean, "last": last, "dropped": self.dropped_mbps}
        return {f"{key}_bps": 1e6 * mbps for key, mbps in rates.items()}


class _Posted(Section):
    reports: tuple[Report, ...] = Field(min_length=1, max_length=MOST_REPORTS)
    valid_s: float | None = Field(default=None, ge=0, le=7200)


def read_reports(
    network: Network, table: Mapping[str, Any]
) -> tuple[dict[PoolSlice, Report], float]:
    """Every report by its place, and how long they hold."""
    posted = parse_section(_Posted, table, "body")
    slices = [each.name for each in network.scenario.slices]
    found: dict[PoolSlice, Report] = {}
    for number, report in enumerate(posted.reports):
        station = network.station_index(report.station, f"reports.{number}.station")
        if report.slice not in slices:
            hint = suggest(report.slice, slices)
            raise InputError(f"reports.{number}.slice: no slice {report.slice!r}; {hint}")
        place = PoolSlice(station, Direction[report.direction.upper()], slices.index(report.slice))
        if place in found:
            raise InputError(f"reports.{number}: its station, direction and slice come twice")
        found[place] = report
    default_s = VALID_WINDOWS * network.scenario.slicing.window_s
    return found, default_s if posted.valid_s is None else posted.valid_s


class RadioReports:
    """Use it only inside the controller's loop. Each change of source is an event."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._session: Session | None = None
        self._held: dict[PoolSlice, tuple[Report, float]] = {}

    def take(
        self, session: Session, reports: Mapping[PoolSlice, Report], now: float, valid_s: float
    ) -> float:
        """Returns the time until which they hold."""
        if session is not self._session:
            self._session, self._held = session, {}
            session.amend = self._amend
        for place, report in reports.items():
            if place not in self._held:
                self._note(now, report, "from the radio's reports")
            self._held[place] = report, now + valid_s
        return now + valid_s

    def _amend(self, observation: Observation) -> Observation:
        assert self._session
        end_s = observation.start_s + self._network.scenario.slicing.window_s
        rates: dict[str, Any] = {}
        for place, (report, until_s) in list(self._held.items()):
            if until_s < end_s:
                del self._held[place]
                self._note(end_s, report, "from the counters again")
                continue
            self._session.counts["radio_reports"] += 1
            for key, bps in report.rates_bps.items():
                if key not in rates:
                    rates[key] = getattr(observation, key).copy()
                rates[key][place] = bps
        return replace(observation, **rates)

    def _note(self, t_s: float, report: Report, detail: str) -> None:
        assert self._session
        subject = f"{report.slice}, {report.station} {report.direction}"
        self._session.record(EventRow(t_s, "demand", subject, detail))
