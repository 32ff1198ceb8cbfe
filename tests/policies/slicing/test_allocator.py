"""The checks and the pool sharing that surround every policy."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.slicing import REGISTRY, make_allocator
from skyslice.errors import InputError
from tests.scenarios import without_model


@pytest.fixture
def own(tmp_path, monkeypatch):
    """A user's allocator, with only the two required methods, that gives a set answer."""
    (tmp_path / "own_allocator.py").write_text(
        "class Fixed:\n"
        "    def __init__(self, answer): self.answer = answer\n"
        "    def allocate(self, requested, context): return self.answer\n"
        "    def learn(self, violated, peak): self.learned = violated, peak\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    return lambda answer, **settings: make_allocator(
        "own_allocator:Fixed", slices=3, budget=30, answer=answer, **settings
    )


def shared(wishes, budget, priority=None, **limits):
    allocator = make_allocator(
        "headroom", slices=len(wishes), budget=budget, priority=priority, margin=0
    )
    return allocator.allocate(wishes, **limits).tolist()


@pytest.mark.parametrize(
    ("wishes", "priority", "limits", "expected"),
    [
        ([10, 20.2, 0], None, {}, [10, 21, 0]),
        ([20, 40, 60], None, {}, [10, 20, 30]),
        ([50, 50, 50], [0, 2, 1], {}, [0, 50, 10]),
        ([50, 50, 50], [0, 2, 1], {"floor": [15, 0, 0]}, [15, 45, 0]),
        ([30, 20, 40], [1, 0, 0], {}, [30, 10, 20]),
        ([50, 50, 50], [0, 2, 1], {"ceiling": [np.inf, 4.5, 30]}, [25, 5, 30]),
        ([0, 0, 0], [0, 0, 1], {"floor": [20, 40, 30]}, [10, 20, 30]),
        ([0, 0, 0], None, {"floor": [0.1, 9, 0], "ceiling": [5, 5, 5]}, [1, 5, 0]),
    ],
)
def test_guarantees_come_first_then_priority_then_proportion(wishes, priority, limits, expected):
    assert shared(wishes, 60, priority, **limits) == expected


def test_rounding_does_not_starve_many_small_slices():
    assert sum(shared([1] * 1000, 999)) == 999


@given(
    st.lists(st.tuples(*[st.integers(0, 60)] * 3, st.integers(-1, 1)), min_size=1, max_size=8),
    st.integers(1, 200),
)
def test_sharing_wastes_nothing_and_respects_every_limit(slices, budget):
    wishes, floor, ceiling, priority = np.array(slices).T
    blocks = np.array(shared(wishes, budget, priority, floor=floor, ceiling=ceiling))
    floor = np.minimum(floor, ceiling)
    claim = np.clip(np.minimum(wishes, budget), floor, ceiling)
    assert blocks.sum() == min(budget, claim.sum())
    assert ((blocks >= 0) & (blocks <= claim)).all()
    assert (blocks >= floor).all() if floor.sum() <= budget else (blocks <= floor).all()
    for short in np.flatnonzero(blocks < claim):
        assert (blocks <= floor)[priority < priority[short]].all()


def test_a_users_allocator_gets_floors_ceilings_and_priorities(own):
    allocator = own([20, 9.5, 0], priority=[0, 1, 0])
    assert allocator.allocate(None, floor=[0, 0, 12], ceiling=[99, 8, 99]).tolist() == [10, 8, 12]
    allocator.learn([1, 0, 0])
    assert allocator.policy.learned[0].tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ([1, np.nan, 1], "nan for slice 1"),
        ([1, 1, -2], "-2.0 for slice 2"),
        ([1, 1], "shape"),
        (None, "shape"),
        ("many", "numbers"),
        ([11, 10, 10], "31 blocks, over the budget of 30"),
    ],
)
def test_a_users_bad_answer_is_an_error(own, answer, cause):
    with pytest.raises(InputError, match=f"own_allocator:Fixed.*{cause}"):
        own(answer).allocate([1, 1, 1])


@pytest.mark.parametrize("name", ["mbrl", "forecast", "quantile"])
def test_bad_input_is_refused_and_changes_nothing(name):
    allocator = make_allocator(name, slices=2, budget=50)
    good, context = [3, 4], [[0.1], [0.2]]
    allocator.allocate(good, context)
    before = allocator.state()
    calls = [
        lambda: allocator.allocate(good, [[np.nan], [1]]),
        lambda: allocator.allocate(good, [1, 2]),
        lambda: allocator.allocate(good, [[1, 2], [3, 4]]),
        lambda: allocator.learn([0.5, 1], good),
    ]
    for bad in ([np.nan, 1], [1, -1], [1], [[1, 1]], 3, ["a", "b"], [1, None], [1, [2]]):
        calls += [
            lambda bad=bad: allocator.allocate(bad, context),
            lambda bad=bad: allocator.allocate(good, context, floor=bad),
            lambda bad=bad: allocator.allocate(good, context, ceiling=bad),
            lambda bad=bad: allocator.learn(bad, good),
            lambda bad=bad: allocator.learn([False, True], bad),
        ]
    for call in [*calls, lambda: allocator.allocate([np.inf, 1])]:
        with pytest.raises(InputError):
            call()
    np.testing.assert_equal(allocator.state(), before)
    allocator.learn([False, False], good)
    with pytest.raises(InputError, match="call allocate"):
        allocator.learn([False, False], good)


@pytest.mark.parametrize(
    "bad",
    [
        {"slices": 0},
        {"slices": 10**9},
        {"budget": 2.5},
        {"delta": 0},
        {"delta": np.nan},
        {"delta": [0.1]},
        {"priority": [1, 0.5]},
        {"loss": [0.1, 1.5]},
        {"loss": -0.1},
        {"loss": [0.1, None]},
        {"loss": [0.1]},
    ],
)
def test_bad_settings_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        make_allocator("static", **{"slices": 2, "budget": 10} | bad)


def test_every_allocator_accepts_a_loss_objective(own):
    built_in = [
        make_allocator(n, slices=3, budget=30, loss=[0, 0.1, 1]) for n in without_model(REGISTRY)
    ]
    for allocator in [*built_in, own([1, 2, 3], loss=0.1)]:
        assert allocator.allocate([1, 2, 3]).sum() <= 30


def test_simple_allocators_need_no_compiler():
    program = (
        "import sys; from policies.slicing import make_allocator;"
        "print(make_allocator('static', slices=3, budget=10).allocate(None),"
        "{'numba', 'torch', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[4 3 3] set()\n"
