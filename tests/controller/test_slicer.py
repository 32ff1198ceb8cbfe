import numpy as np
import pytest

from controller.core.grants import WindowJudge
from controller.core.requests import SlicingRequest
from controller.jobs.checkpoint import Checkpoint
from controller.jobs.slicing import SlicingJob, SlicingOrder
from skyslice.control.inputs import Observation
from skyslice.errors import InputError
from skyslice.network import Network
from skyslice.record.rows import EventRow, WindowRow
from skyslice.scenario import load_scenario
from tests.scenarios import LIGHT

SHAPE = (6, 2, 3)
NETWORK = Network(load_scenario(LIGHT))


def slicer(*overrides):
    scenario = load_scenario(LIGHT, ["slicing.shadow=['headroom']", *overrides])
    return SlicingJob(Network(scenario), scenario.slicing.allocator), scenario.slices


def step(job, window, demand_bps, peak_bps=None, checkpoint=None):
    job, slices = job
    demand = np.broadcast_to(demand_bps, SHAPE).astype(float)
    peak = demand if peak_bps is None else np.full(SHAPE, peak_bps)
    before = Observation(window - 1, peak, demand, demand, np.zeros(SHAPE))
    request = SlicingRequest(window, slices, np.full((6, 2), 1e4), before)
    return job.answer(SlicingOrder(request, Checkpoint("run", checkpoint)))


def meters(*arguments, **options):
    return step(*arguments, **options).result.meters_bps


def seen(window, demand_bps, dropped_bps=0.0):
    demand = np.full(SHAPE, float(demand_bps))
    return Observation(window, demand, demand, demand, np.full(SHAPE, dropped_bps))


def judged(grant, observation, judge=None):
    """London's uplink rows, and the events."""
    rows = (judge or WindowJudge(NETWORK, grant)).judge(observation)
    windows = [row for row in rows if isinstance(row, WindowRow)]
    events = [row for row in rows if isinstance(row, EventRow)]
    return [row for row in windows if (row.station, row.direction) == ("London", "uplink")], events


def test_guarantees_come_first_then_priority_and_maxima_hold():
    job = slicer("slicing.allocator=headroom", "slicing.resource_blocks=100")
    # Priorities are 1, 0 and 2; guarantees 0.1, 0.1 and 0.05 Mbit/s; maxima 1.2, 1 and 0.3.
    assert meters(job, 0, 9e6)[0, 0].tolist() == [0.6e6, 0.1e6, 0.3e6]
    assert (meters(job, 1, 0) >= [0.1e6, 0.1e6, 0.05e6]).all()


def test_a_shadow_sees_the_same_demand_and_does_not_act():
    with_shadow, without = slicer(), slicer("slicing.shadow=[]")
    for window in range(5):
        grant = step(with_shadow, window, 1e5 * window).result
        assert (grant.meters_bps == meters(without, window, 1e5 * window)).all()
    rows, _ = judged(grant, seen(4, 4e5))
    assert [row.peak_blocks for row in rows] == [40, 40, 30] * 2
    assert [(row.allocator, row.shadow) for row in rows] == [("mbrl", 0)] * 3 + [
        ("headroom", 1)
    ] * 3


def test_demand_above_the_blocks_is_a_violation_unless_the_slice_was_at_its_maximum():
    grant = step(slicer("slicing.allocator=static", "slicing.shadow=[]"), 0, 0).result
    rows, events = judged(grant, seen(0, 9e5, dropped_bps=1))
    assert ([row.violated for row in rows], events) == ([True, True, False], [])
    # What users offer beyond their due is dropped, and is no demand.
    assert not any(row.violated for row in judged(grant, seen(0, 1e3, dropped_bps=1e6))[0])


def test_a_window_without_counters_is_not_judged_and_keeps_its_demand():
    job = slicer("slicing.allocator=headroom")
    first = step(job, 0, 2e5).result
    assert judged(first, seen(0, np.nan)) == ([], [])
    assert (meters(job, 1, np.nan) == first.meters_bps).all()


@pytest.mark.parametrize(("answer_s", "blocks", "late"), [(1.4, 46, False), (1.8, 16, True)])
def test_a_window_is_judged_by_the_blocks_in_force_and_lateness_is_counted(answer_s, blocks, late):
    job = slicer("slicing.allocator=headroom")
    old, new = step(job, 0, 1e5).result, step(job, 1, 4e5).result
    judge, everyone = WindowJudge(NETWORK, old), np.ones(6, bool)
    judge.hold(old, everyone, 1.1)
    judge.hold(new, everyone, answer_s)
    rows, events = judged(old, seen(1, 4e5), judge)
    assert (rows[0].blocks, rows[0].violated) == (blocks, late)
    assert [event.kind for event in events] == ["fallback"] * late


def test_a_station_that_cannot_be_told_is_judged_by_the_blocks_that_it_kept():
    job = slicer("slicing.allocator=headroom")
    old, new = step(job, 0, 1e5).result, step(job, 1, 4e5).result
    judge = WindowJudge(NETWORK, old)
    judge.hold(new, np.arange(6) > 0, 1.1)
    assert judged(old, seen(1, 4e5), judge)[0][0].blocks == 16


def test_an_allocator_that_answers_every_fourth_window_still_learns():
    job = slicer("slicing.allocator=forecast", "slicing.shadow=[]")
    first = meters(job, 0, 1e5)[0, 0, 0]
    for window in range(4, 400, 4):
        last = meters(job, window, 1e5)[0, 0, 0]
    assert 1e5 <= last < 1.5e5 < first


def test_a_pool_is_idle_until_it_carries_more_than_probes():
    grant = step(slicer(), 0, 0).result
    judge, probes_bps = WindowJudge(NETWORK, grant), 5 * 178 * 8
    demands_bps = probes_bps, 2 * probes_bps, 1e5, 0
    rows = [judged(grant, seen(at, bps), judge)[0][0] for at, bps in enumerate(demands_bps)]
    assert [row.idle for row in rows] == [1, 1, 0, 0]


def test_learned_state_resumes_and_starts_another_run_warm(tmp_path):
    first, path = slicer(), tmp_path / "allocators.npz"
    for window in range(30):
        step(first, window, 2e5, checkpoint=path)
    # A checkpoint holds no window that is under way, so the next one has no outcome to learn.
    last = {"window": 30, "demand_bps": 2e5, "peak_bps": np.nan}
    expected = meters(first, **last, checkpoint=path)
    assert (meters(slicer(), **last, checkpoint=path) == expected).all()
    assert (meters(slicer(f"slicing.warm_start='{path}'"), **last) == expected).all()
    assert (meters(slicer(), **last) != expected).any()


def test_a_damaged_checkpoint_is_set_aside_and_a_damaged_warm_start_refused(tmp_path):
    (path := tmp_path / "allocators.npz").write_bytes(b"PK\x03\x04 half a file")
    with pytest.raises(InputError, match="damaged"):
        slicer(f"slicing.warm_start='{path}'")
    (event,) = step(slicer(), 0, 0, checkpoint=path).events
    assert isinstance(event, EventRow)
    assert (event.subject, "allocators.unused-1" in event.detail) == ("set aside", True)
    assert (tmp_path / "allocators.unused-1").read_bytes() == b"PK\x03\x04 half a file"


def test_a_checkpoint_that_cannot_be_written_does_not_stop_slicing(tmp_path):
    (tmp_path / "file").touch()
    answer = step(slicer(), 9, 0, checkpoint=tmp_path / "file" / "allocators.npz")
    assert [row.subject for row in answer.events] == ["not saved"]
    assert answer.result.meters_bps.shape == SHAPE


def test_forecast_is_told_the_loss_that_an_sla_allows():
    def blocks_after_a_burst(*overrides):
        job = slicer("slicing.allocator=forecast", "slicing.shadow=[]", *overrides)
        for window in range(300):
            step(job, window, 2e4, peak_bps=8e5 if window == 50 else 2e4)
        return meters(job, 300, 2e4)[0, 0, 0] / 1e4

    assert blocks_after_a_burst() < 40 < 80 <= blocks_after_a_burst("slices.video.sla={loss=0.001}")
