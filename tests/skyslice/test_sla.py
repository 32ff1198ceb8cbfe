"""Verdicts and their causes, on records that are written by hand."""

import json

import pytest
import typer

from skyslice import open_run
from skyslice.errors import InputError
from skyslice.record.rows import (
    DropRow,
    EmulatorRow,
    EventRow,
    FlowRow,
    HandoverRow,
    LinkRow,
    ProbeRow,
    RunRow,
    WindowRow,
)
from skyslice.record.sla import judge
from skyslice.record.store import Recorder, open_record
from skyslice.record.summary import write_summary
from skyslice.scenario import load_scenario
from tests.scenarios import LIGHT
from workbench.cli.results import present_results
from workbench.cli.verdicts import check_has_sla, exit_if_missed

BAD = range(40, 60)


def scenario(sla, *overrides):
    return load_scenario(LIGHT, [f"slices.video.sla={{{sla}}}", *overrides])


@pytest.fixture
def judged(tmp_path):
    def record(sla, rows, *overrides, complete=True):
        recorder = Recorder(tmp_path, scenario(sla, *overrides), "test")
        recorder.add(rows)
        recorder.note(complete=complete)
        recorder.close()
        with open_record(tmp_path) as database:
            return {(v.station, v.objective): (v.measured, v.cause) for v in judge(database)}

    return record


def probes(rtt=lambda t: 50, light=lambda t: 50, lost="other", ends=("A", "B")):
    """One a second for 100 s. One whose time is None is lost."""
    path = " > s1 > s2 > ".join(ends)
    fates = (
        (None, None, None, lost) if rtt(t) is None else (rtt(t), light(t), path, None)
        for t in range(100)
    )
    return [ProbeRow(t + 0.5, "slice", "video", *ends, t, *fate) for t, fate in enumerate(fates)]


def during(value, otherwise=50):
    return lambda t: value if t in BAD else otherwise


def meters(dropped_bps, station="A", direction="uplink", name="video"):
    head, bps = (
        (station, direction, name, "static", False, 1, 1, 1, False, 1),
        during(dropped_bps, 0),
    )
    return [WindowRow(t, *head, 1e6, bps(t)) for t in range(100)]


def link(a="s1", b="s2", utilisation=1.0, queued=1000, dropped=500):
    return [LinkRow(t + 1, a, b, 500_000, utilisation, queued, dropped) for t in BAD]


def fault(kind, subject):
    return [EventRow(40, "fault", subject, kind), EventRow(60, "healed", subject, kind)]


def flow(received, protocol="udp", start_s=0, end_s=100, sent=10_000_000):
    return FlowRow(0, "video", "A", "B", protocol, start_s, end_s, True, sent, received)


def test_each_objective_is_measured_as_defined(judged):
    sla = "rtt_ms=140, percentile=90, jitter_ms=2, loss=0.05, throughput_mbps=0.7, availability=0.9"
    rows = [*probes(lambda t: 50 + t if t < 96 else None), flow(9_900_000)]
    assert {key: each for (at, key), each in judged(sla, rows).items() if at == "B"} == {
        "rtt_ms": (139, None),
        "jitter_ms": (1, None),
        "loss": (0.04, None),
        "throughput_mbps": (pytest.approx(0.792), None),
        "availability": (0.96, None),
    }


OVERRUN = [
    row for t in BAD for row in (EmulatorRow(t + 1, 99, *[0] * 5), DropRow(t + 1, "switch", 9))
]
PAUSE = [EmulatorRow(40, 99, *[0] * 6), EmulatorRow(60, 99, *[0] * 5, longest_pause_s=19.5)]
HANDOVERS = [HandoverRow(t, t, "B", "s2", "s3", True) for t in BAD]


@pytest.mark.parametrize("by_probes", [True, False])
@pytest.mark.parametrize(
    ("cause", "evidence"),
    [
        ("blocks", meters(9e5)),
        ("blocks", meters(9e5, "B", "downlink") + link(dropped=9000)),
        ("blocks", meters(9e5) + fault("control", "s9")),
        ("queue", link()),
        ("queue", link() + meters(9e5, name="iot")),
        ("queue", link() + meters(10)),
        ("fault", fault("satellite", "s1")),
        ("fault", meters(9e5) + fault("rain", "A")),
        ("coverage", [HandoverRow(40, 60, "B", "s2", "s3", False)]),
        ("link", link(utilisation=0.01, queued=0)),
        ("handover", HANDOVERS),
        ("machine", OVERRUN),
        ("machine", meters(9e5) + PAUSE),
        ("other", fault("satellite", "s9") + fault("link", "s2 – s3")),
        ("other", link("s7", "s8") + fault("rain", "Elsewhere")),
    ],
)
def test_loss_is_put_down_to_its_cause(judged, cause, evidence, by_probes):
    rows = probes(during(None)) if by_probes else [*probes(), flow(8_000_000)]
    verdicts = judged("loss=0.19", rows + evidence, "links.isl.loss=0.1")
    assert verdicts["A", "loss"] == verdicts["B", "loss"] == (pytest.approx(0.2), cause)


@pytest.mark.parametrize("cause", ["coverage", "fault"])
def test_an_outage_costs_both_ends_of_its_pair_their_availability(judged, cause):
    rows = probes(during(None), lost=cause) + probes(ends=("A", "C"))
    assert judged("availability=0.99", rows) == {
        ("A", "availability"): (0.8, cause),
        ("B", "availability"): (0.8, cause),
        ("C", "availability"): (1, None),
    }


@pytest.mark.parametrize(
    ("cause", "light", "evidence"),
    [
        ("queue", 50, link(dropped=0) + meters(9e5)),
        ("distance", 150, link()),
        ("fault", 150, fault("link", "s1 – s2")),
        ("distance", 150, fault("link", "s2 – s3")),
        ("machine", 50, [EmulatorRow(t + 1, 99, 30, 90, 0, 0, 1) for t in BAD]),
        ("machine", 50, [RunRow("planned_load", '{"share": 4}')]),
        # A burst on a fast link queues for under a millisecond.
        ("other", 50, link(utilisation=0.004, queued=64, dropped=0)),
        ("queue", 50, link(utilisation=0.4, queued=64, dropped=0)),
    ],
)
def test_delay_is_put_down_to_its_cause(judged, cause, light, evidence):
    rows = probes(during(150), during(light)) + evidence
    assert judged("rtt_ms=100", rows)["A", "rtt_ms"] == (150, cause)


def test_jitter_from_changes_of_route_is_the_handovers(judged):
    rows = probes(lambda t: 50 + 33 * (t >= 50), lambda t: 50 + 33 * (t >= 50))
    assert judged("jitter_ms=0.1", rows)["A", "jitter_ms"] == (pytest.approx(1 / 3), "handover")


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        # Little was sent, and all of it came.
        ([flow(1_000_000, sent=1_000_000)], (0.08, None)),
        # TCP wants more. Overlapping flows add up, and idle time does not count.
        ([flow(1e6, "tcp", 40, 55), flow(1e6, "tcp", 50, 60), *meters(5e4)], (0.8, "blocks")),
        # An app's traffic is seen only by the meters.
        (meters(4e5), (0.6, "blocks")),
    ],
)
def test_throughput_is_owed_only_when_it_is_wanted(judged, rows, expected):
    assert judged("throughput_mbps=1", rows)["A", "throughput_mbps"] == pytest.approx(expected)


def test_what_nothing_measured_is_not_met(judged):
    verdicts = judged(
        'rtt_ms=100, throughput_mbps=1, stations=["A", "Tokyo"]', probes(lambda t: None)
    )
    assert verdicts["A", "rtt_ms"] == (None, "other")
    assert verdicts["A", "throughput_mbps"] == verdicts["Tokyo", "rtt_ms"] == (None, "unmeasured")


@pytest.mark.parametrize(("lost", "expected"), [(5, (50, None)), (6, (None, "coverage"))])
def test_a_lost_probe_is_late(judged, lost, expected):
    rows = probes(lambda t: None if t < lost else 50, lost="coverage")
    assert judged("rtt_ms=100", rows)["A", "rtt_ms"] == expected


def test_a_pair_that_is_mostly_cut_off_has_no_jitter_to_meet(judged):
    rows = probes(lambda t: 50 if t < 3 else None, lost="coverage") + probes(ends=("A", "C"))
    verdicts = judged("jitter_ms=5", rows)
    assert (verdicts["A", "jitter_ms"], verdicts["C", "jitter_ms"]) == (
        (None, "coverage"),
        (0, None),
    )


@pytest.mark.parametrize(("lost", "stalled_s", "share"), [(0, 0, 0), (300, 0, 0.3), (4, 80, 0.8)])
def test_tcp_loses_its_resent_segments_or_the_time_that_it_stalls(judged, lost, stalled_s, share):
    tcp = flow(1e6, "tcp")._replace(sent_segments=1000, lost_segments=lost, stalled_s=stalled_s)
    figure, cause = judged("loss=0.01", [tcp, *meters(0)])["B", "loss"]
    assert (figure, cause is None) == (share, share == 0)


@pytest.mark.parametrize(("dropped_bps", "cause"), [(0, "unmeasured"), (9e5, "blocks")])
def test_meters_alone_can_show_a_miss_of_loss_but_not_that_it_was_met(judged, dropped_bps, cause):
    assert judged("loss=0.01", meters(dropped_bps))["A", "loss"][1] == cause


def test_what_a_meter_passes_into_a_dead_path_is_not_throughput(judged):
    rows = meters(0) + probes(lambda t: None if t >= 10 else 50, lost="coverage")
    verdict = judged("throughput_mbps=0.5", rows)["A", "throughput_mbps"]
    assert verdict == (pytest.approx(0.1), "coverage")


def test_delay_that_the_machine_added_is_put_down_to_it(judged):
    rows = [row._replace(machine_delay_ms=row.rtt_ms - 50) for row in probes(during(150))]
    assert judged("rtt_ms=100", rows + link(dropped=0))["A", "rtt_ms"] == (150, "machine")


def test_a_run_that_was_cut_short_meets_nothing_and_keeps_its_figures(judged, tmp_path, capsys):
    verdicts = judged("rtt_ms=100, loss=0.1", probes(during(150)), complete=False)
    assert (verdicts["A", "loss"], verdicts["A", "rtt_ms"]) == ((0, "incomplete"), (150, "other"))
    summary = write_summary(tmp_path)
    assert (summary["complete"], summary["sla_met"]) == (0, 0)
    present_results(open_run(tmp_path))
    assert "cut short" in capsys.readouterr().out


def test_an_empty_record_meets_nothing(judged):
    assert judged("loss=0.5", []) == {("all", "loss"): (None, "unmeasured")}


def test_verdicts_reach_the_summary_the_table_and_the_exit_status(judged, tmp_path, capsys):
    judged("jitter_ms=5, loss=0.1", probes(during(None), ends=("St. John's", "[red]B")) + link())
    summary = write_summary(tmp_path)
    assert summary == json.loads((tmp_path / "summary.json").read_text())
    assert {key: value for key, value in summary.items() if "John" in key} == {
        "sla.video.St. John's.jitter_ms": 0,
        "sla.video.St. John's.loss": 0.2,
        "sla.video.St. John's.loss.cause.queue": 1,
        "sla.video.St. John's.met": 0,
    }
    assert (summary["sla_met"], summary["sla.video.met"], summary["sla_misses"]) == (0, 0, 2)
    present_results(open_run(tmp_path))
    assert "[red]B 0 0.2 (queue) MISSED" in " ".join(capsys.readouterr().out.split())
    with pytest.raises(typer.Exit) as raised:
        exit_if_missed(open_run(tmp_path))
    assert raised.value.exit_code == 3


def test_slas_that_cannot_be_judged_are_refused():
    with pytest.raises(InputError, match="promises nothing"):
        scenario("percentile=99")
    with pytest.raises(InputError, match="slice_interval_ms above 0"):
        scenario("rtt_ms=1", "probes.slice_interval_ms=0")
    with pytest.raises(InputError, match="no slice has an SLA"):
        check_has_sla(load_scenario(LIGHT))
