from pathlib import Path

import numpy as np
import pytest

from policies.slicing import REGISTRY, load_states, make_allocator, save_states
from skyslice.errors import InputError
from tests.scenarios import without_model

FORMAT_1_FILE = Path(__file__).parents[2] / "released" / "allocators.npz"


def drive(allocator, seed, windows=25):
    rng, given = np.random.default_rng(seed), []
    for _ in range(windows):
        requested = rng.uniform(0, 9, 2)
        given.append(allocator.allocate(requested, rng.random((2, 2))))
        peak = requested + rng.exponential(2, 2)
        allocator.learn(peak > given[-1], peak)
    return np.array(given)


def pools(up="mbrl", down="forecast", budget=60):
    return {
        "São Paulo/up": make_allocator(up, slices=2, budget=60),
        "St. John's.down": make_allocator(down, slices=2, budget=budget),
    }


@pytest.fixture
def saved(tmp_path):
    allocators = pools()
    for allocator in allocators.values():
        drive(allocator, 0)
    save_states(tmp_path / "state.npz", allocators)
    return tmp_path / "state.npz"


def refused(path, allocators, cause):
    before = [each.state() for each in allocators.values()]
    with pytest.raises(InputError, match=f"{path.name}.*{cause}"):
        load_states(path, allocators)
    np.testing.assert_equal([each.state() for each in allocators.values()], before)


@pytest.mark.parametrize("name", without_model(REGISTRY))
def test_a_restored_allocator_continues_identically_even_in_mid_window(name, tmp_path):
    first, second = (make_allocator(name, slices=2, budget=60, loss=[0.01, 1]) for _ in range(2))
    drive(first, 0)
    first.allocate([3, 4], np.ones((2, 2)))
    save_states(tmp_path / "warm", {"pool": first})
    load_states(tmp_path / "warm", {"pool": second})
    for each in (first, second):
        each.learn([True, False], [70, 4])
    np.testing.assert_equal(drive(second, 1), drive(first, 1))
    np.testing.assert_equal(second.state(), first.state())
    assert [path.name for path in tmp_path.iterdir()] == ["warm"]


def released_forecast():
    """The released file's arrays; the index and key of a `forecast` in it; and a blank one."""
    with np.load(FORMAT_1_FILE) as archive:
        arrays = dict(archive)
    index = next(n for n in range(len(arrays["keys"])) if arrays[f"{n}.name"] == "forecast")
    slices, budget = arrays[f"{index}.pool"]
    allocator = make_allocator("forecast", slices=slices, budget=budget, loss=0.05)
    return arrays, index, str(arrays["keys"][index]), allocator


def test_format_1_keeps_all_that_forecast_had_learned():
    arrays, index, key, allocator = released_forecast()
    load_states(FORMAT_1_FILE, {key: allocator})
    state = allocator.state()
    for name in (name for name in arrays if name.startswith(f"{index}.")):
        old, new = arrays[name], state[name.partition(".")[2]]
        for field in old.dtype.names or [...]:
            np.testing.assert_equal(new[field], old[field])
    assert 0 < allocator.allocate(state["policy.requested"]).sum() < allocator.budget


def test_a_damaged_file_of_format_1_changes_no_allocator(tmp_path):
    arrays, index, key, allocator = released_forecast()
    np.savez(tmp_path / "old.npz", **arrays | {f"{index}.policy.ledger": np.zeros(3)})
    refused(tmp_path / "old.npz", {key: allocator}, "damaged")


def test_a_mismatched_file_changes_no_allocator(saved):
    refused(saved, pools(budget=61), "60 blocks")
    refused(saved, pools(down="mbrl"), "of 'forecast'")
    refused(saved, pools() | {"Oslo": make_allocator("static", slices=2, budget=9)}, "Oslo")
    refused(saved.with_name("absent.npz"), pools(), "No such file")


def test_a_damaged_file_changes_no_allocator(saved):
    whole = saved.read_bytes()
    flipped = bytes(byte ^ (len(whole) // 2 < n < len(whole) * 0.6) for n, byte in enumerate(whole))
    for damaged in (b"", b"text", whole[:-40], flipped):
        saved.write_bytes(damaged)
        refused(saved, pools(), "damaged")


@pytest.mark.parametrize(
    ("key", "change", "cause"),
    [
        ("format", lambda _: np.array("skyslice allocators 0"), "format"),
        ("0.policy.counts", lambda counts: counts + 10_000, "out of range"),
        ("1.policy.tables", lambda tables: tables * np.nan, "not finite"),
        ("1.policy.tables", lambda tables: tables[:1], "tables"),
    ],
)
def test_impossible_contents_change_no_allocator(saved, key, change, cause):
    with np.load(saved) as archive:
        arrays = dict(archive)
    np.savez(saved, **arrays | {key: change(arrays[key])})
    refused(saved, pools(), cause)


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(InputError, match="No space"):
        save_states(saved, pools())
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
