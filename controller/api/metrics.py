"""The controller's figures for Prometheus."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from controller.openflow.session import Session
from skyslice.network import Network
from skyslice.record.rows import EventRow, Row, WindowRow

_POOL = "station", "direction", "slice"
_COUNTS = {
    "messages": ("openflow_messages", "OpenFlow messages sent."),
    "openflow_errors": ("openflow_errors", "Errors that switches sent back."),
    "repaired": ("repaired_rules", "Rules and groups that an audit found wrong."),
    "radio_reports": ("radio_reports_used", "Times that a report stood in for a slice's counters."),
}


@dataclass(frozen=True)
class Snapshot:
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


class Metrics:
    """Use it only inside the controller's loop."""

    def __init__(self) -> None:
        self._windows: Counter[tuple[str, ...]] = Counter()
        self._violated: Counter[tuple[str, ...]] = Counter()
        self._events: Counter[tuple[str, ...]] = Counter({("fallback",): 0})

    def count(self, rows: list[Row]) -> None:
        for row in rows:
            if isinstance(row, WindowRow) and not row.idle:
                labels = row.slice, row.allocator, "shadow" if row.shadow else "acting"
                self._windows[labels] += 1
                self._violated[labels] += row.violated
            elif isinstance(row, EventRow):
                self._events[row.kind,] += 1

    def snapshot(self, network: Network, session: Session | None, now: float) -> Snapshot:
        judged = "slice", "allocator", "role"
        families = [
            _gauge("switches", "Switches connected.", session.switches if session else 0),
            _gauge("switches_expected", "Satellites and stations.", network.nodes),
            _counter("windows", "Windows judged, in loaded pools.", self._windows.items(), judged),
            _counter("violations", "Windows violated.", self._violated.items(), judged),
            _counter("events", "The controller's events.", self._events.items(), ["kind"]),
            *_settings(network),
        ]
        return Snapshot(families + list(_run(network, session, now) if session else ()))


def _settings(network: Network) -> Iterator[Metric]:
    slices = network.scenario.slices
    deltas = (([each.name], each.delta) for each in slices)
    yield _gauge("slice_delta", "The share of windows that may be violated.", deltas, ["slice"])
    for key, about in (("guaranteed", "The guaranteed rate."), ("max", "The highest rate.")):
        rates = (([each.name], getattr(each, f"{key}_mbps")) for each in slices)
        given = ((name, 1e6 * mbps) for name, mbps in rates if mbps is not None)
        yield _gauge(f"slice_{key}_bits_per_second", about, given, ["slice"])


def _run(network: Network, session: Session, now: float) -> Iterator[Metric]:
    yield _gauge("clock_seconds", "The run's clock.", now)
    yield _gauge("failed_links", "Links that lack carrier.", len(session.core.failures.links))
    rules = sum(len(each.rules) for each in session.installer.switches)
    yield _gauge("rules", "Rules wanted in all switches.", rules)
    yield _counter("handovers", "Handovers so far.", len(network.plan.handovers(0, now)))
    for key, (name, about) in _COUNTS.items():
        yield _counter(name, about, session.counts[key])
    desired, seen = session.desired, session.core.observation
    for name, about, rates in (
        ("allocated", "The meter's rate.", desired.meters_bps if desired else None),
        ("demand", "The last window's mean demand.", seen.mean_bps if seen else None),
        ("peak_demand", "The last window's peak demand.", seen.peak_bps if seen else None),
        (
            "dropped",
            "What the meter dropped in the last window.",
            seen.dropped_bps if seen else None,
        ),
    ):
        if rates is not None:
            samples = zip(network.pool_names(), rates.flat, strict=True)
            yield _gauge(f"{name}_bits_per_second", about, samples, _POOL)


def _gauge(name: str, about: str, samples: Any, labels: Sequence[str] = ()) -> Metric:
    return _filled(GaugeMetricFamily(f"skyslice_{name}", about, labels=labels), samples)


def _counter(name: str, about: str, samples: Any, labels: Sequence[str] = ()) -> Metric:
    return _filled(CounterMetricFamily(f"skyslice_{name}", about, labels=labels), samples)


def _filled(family: Any, samples: float | Iterable[tuple[Sequence[str], float]]) -> Metric:
    """`samples` is one value, or each value after its labels."""
    for labels, value in samples if isinstance(samples, Iterable) else [((), samples)]:
        family.add_metric(labels, value)
    return family
