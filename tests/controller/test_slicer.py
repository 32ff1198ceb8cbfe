import numpy as np
import pytest

from controller.core.slicer import Slicer, SlicingRequest
from skyslice.control import Observation
from skyslice.errors import InputError
from skyslice.network import Network
from skyslice.record.rows import EventRow, WindowRow
from skyslice.scenario import load_scenario

SHAPE = (6, 2, 3)


def slicer(*overrides):
    scenario = load_scenario("default", ["slicing.shadow=['headroom']", *overrides])
    return Slicer(Network(scenario), scenario.slicing.allocator), scenario.slices


def step(job, window, demand_bps, dropped_bps=0.0, checkpoint=None):
    job, slices = job
    demand = np.broadcast_to(demand_bps, SHAPE).astype(float)
    seen = Observation(window - 1, demand, demand, demand, np.full(SHAPE, dropped_bps))
    return job(SlicingRequest(window, slices, np.full((6, 2), 1e4), seen, "run", checkpoint))


def windows(answer):
    rows = (row for row in answer.rows if isinstance(row, WindowRow))
    return [row for row in rows if (row.station, row.direction) == ("London", "uplink")]


def test_guarantees_come_first_then_priority_and_maxima_hold():
    job = slicer("slicing.allocator=headroom", "slicing.resource_blocks=100")
    # Priorities are 1, 0 and 2; guarantees 0.1, 0.1 and 0.05 Mbit/s; maxima 1.2, 1 and 0.3.
    assert step(job, 0, 9e6).value[0, 0].tolist() == [0.6e6, 0.1e6, 0.3e6]
    assert (step(job, 1, 0).value >= [0.1e6, 0.1e6, 0.05e6]).all()


def test_a_shadow_sees_the_same_demand_and_does_not_act():
    with_shadow, without = slicer(), slicer("slicing.shadow=[]")
    for window in range(5):
        answer = step(with_shadow, window, 1e5 * window)
        assert (answer.value == step(without, window, 1e5 * window).value).all()
    acting, shadow = np.array_split(np.array(windows(answer), object), 2)
    assert [WindowRow(*row).peak_blocks for row in acting] == [40, 40, 30]
    assert [WindowRow(*row).peak_blocks for row in shadow] == [40, 40, 30]
    assert {WindowRow(*row).allocator for row in shadow} == {"headroom"}


def test_drops_are_a_violation_unless_the_slice_was_at_its_maximum():
    job = slicer("slicing.allocator=static", "slicing.shadow=[]")
    step(job, 0, 0)
    assert [row.violated for row in windows(step(job, 1, 1e3, dropped_bps=1))] == [
        True,
        True,
        False,
    ]


def test_a_window_without_counters_is_not_judged():
    job = slicer()
    step(job, 0, 1e5)
    answer = step(job, 1, np.nan)
    assert answer.rows == []
    assert np.isfinite(answer.value).all()


def test_learned_state_resumes_and_starts_another_run_warm(tmp_path):
    first, path = slicer(), tmp_path / "allocators.npz"
    for window in range(30):
        step(first, window, 2e5, checkpoint=path)
    expected = step(first, 31, 2e5, checkpoint=path).value
    assert (step(slicer(), 31, 2e5, checkpoint=path).value == expected).all()
    assert (step(slicer(f"slicing.warm_start='{path}'"), 31, 2e5).value == expected).all()
    assert (step(slicer(), 31, 2e5).value != expected).any()


def test_a_damaged_checkpoint_is_set_aside_and_a_damaged_warm_start_refused(tmp_path):
    (path := tmp_path / "allocators.npz").write_bytes(b"PK\x03\x04 half a file")
    with pytest.raises(InputError, match="damaged"):
        slicer(f"slicing.warm_start='{path}'")
    (event,) = step(slicer(), 0, 0, checkpoint=path).rows
    assert isinstance(event, EventRow)
    assert (event.subject, "allocators.unused-1" in event.detail) == ("set aside", True)
    assert (tmp_path / "allocators.unused-1").read_bytes() == b"PK\x03\x04 half a file"


def test_a_checkpoint_that_cannot_be_written_does_not_stop_slicing(tmp_path):
    (tmp_path / "file").touch()
    answer = step(slicer(), 9, 0, checkpoint=tmp_path / "file" / "allocators.npz")
    assert [row.subject for row in answer.rows] == ["not saved"]
    assert answer.value.shape == SHAPE
