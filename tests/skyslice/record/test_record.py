import re
import sqlite3
from pathlib import Path

import pandas as pd
import pytest

from skyslice.errors import InputError
from skyslice.record import summary
from skyslice.record.folder import new_run_folder
from skyslice.record.rows import (
    TABLES,
    VIEWS,
    AppRow,
    DropRow,
    EmulatorRow,
    FlowRow,
    FlowSampleRow,
    ProbeRow,
)
from skyslice.record.store import Recorder, open_record
from skyslice.scenario import load_scenario
from tests.scenarios import LIGHT

MANUAL = (Path(__file__).parents[3] / "docs" / "records.md").read_text()


@pytest.fixture
def recorder(tmp_path):
    recorder = Recorder(tmp_path, load_scenario(LIGHT), "test")
    yield recorder
    recorder.close()


def test_pandas_reads_each_flows_results_while_the_run_goes_on(recorder, tmp_path):
    recorder.add(
        [
            FlowRow(0, "web", "A", "B", "tcp", 1, 3, True, 1000, 1000),
            FlowRow(1, "web", "A", "B", "tcp", 1, 5, False, 9000, 500),
            FlowSampleRow(2, 0, 6000, 10_000, 40, 1),
            FlowSampleRow(3, 0, 2000, 20_000, 60, 2),
            AppRow(0, "a", "server", 0, 5, 143, True),
            AppRow(1, "a", "client", 0, 1, 7, False),
        ]
    )
    recorder.note(planned_load={"t_s": 0, "offered_mbps": 80, "share": 3})
    with open_record(tmp_path) as database:
        done, cut = pd.read_sql("SELECT * FROM flow_results", database).itertuples()
    assert (done.completion_s, done.throughput_bps, done.retransmissions) == (2, 4000, 3)
    assert (done.mean_window_bytes, done.mean_rtt_ms) == (15_000, 50)
    assert pd.isna(cut.completion_s) and cut.throughput_bps == 1000
    figures = summary.summarise(tmp_path)
    keys = "tcp_completion_p50_s", "apps_failed", "load_beyond_machine"
    assert [figures[key] for key in keys] == [2, 1, 1]
    assert "sla_met" not in figures


CALM = EmulatorRow(0, 9, 0.01, 0.6, 0.1, 2, 1, 0.01)


def probes(second, late, count=100):
    row = ProbeRow(second + 0.5, "path", "a", "A", "B", 1, 70, 50, "A > B", None, 0.1)
    return [row._replace(machine_delay_ms=6)] * late + [row] * (count - late)


@pytest.mark.parametrize(
    ("first", "others", "share"),
    [
        # A queue of 20 ms is the emulated network's, and one late probe in a hundred is allowed.
        (CALM, probes(0, late=1), 0),
        (CALM, probes(0, late=2) + probes(3, late=50), 0.2),
        (CALM._replace(switch_p99_ms=9), [], 0.1),
        (CALM._replace(longest_pause_s=3.5, t_s=4), [], 0.4),
        (CALM, [DropRow(2.001, "sender", 7), DropRow(5, "queue", 7)], 0.1),
    ],
)
def test_overload_is_judged_by_what_the_machine_added(recorder, tmp_path, first, others, share):
    start = [CALM._replace(t_s=0)] if first.t_s else []
    first = first._replace(t_s=first.t_s or 1)
    calm = [CALM._replace(t_s=t_s) for t_s in range(first.t_s + 1, 11)]
    recorder.add([*start, first, *calm, *others])
    recorder.note(ready_s=0, end_s=10)
    assert summary.summarise(tmp_path)["overloaded_share"] == share


def test_a_round_trip_that_beats_light_shows_as_a_negative_error(recorder, tmp_path):
    recorder.add([ProbeRow(1, "path", "a", "A", "B", 1, 49, 50, "A > B", None)])
    assert summary.summarise(tmp_path)["rtt_error_p50_ms"] == -1


def test_the_manual_has_every_column_and_every_figure(recorder, tmp_path):
    with open_record(tmp_path) as database:
        for name in (*TABLES, *VIEWS):
            (section,) = re.findall(rf"^### `{name}`\n(.*?)(?=^#|\Z)", MANUAL, re.M | re.S)
            columns = {each[0] for each in database.execute(f"SELECT * FROM {name}").description}
            columns -= set(FlowRow._fields if name in VIEWS else ())
            assert columns <= set(re.findall(r"`(\w+)`", section)), name
    figures = re.findall(r'yield \(?\s*"(\w+)"', Path(summary.__file__).read_text())
    assert len(figures) > 20
    assert [key for key in figures if f"`{key}`" not in MANUAL] == []


def test_another_format_and_an_earlier_run_are_refused(recorder, tmp_path):
    with pytest.raises(InputError, match="holds an earlier run"):
        new_run_folder(tmp_path, load_scenario(LIGHT))
    database = sqlite3.connect(tmp_path / "run.db")
    database.execute("PRAGMA user_version = 99")
    database.close()
    with pytest.raises(InputError, match="its format is 99"):
        summary.summarise(tmp_path)
