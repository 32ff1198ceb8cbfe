import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.slicing import logs
from benchmarks.slicing.traces import TRACES, Trace, cold_start
from policies.slicing import make_allocator
from policies.slicing.env import play
from policies.slicing.forecast.regression import truncated_moments
from policies.slicing.labels_env import LabelsEnv
from policies.slicing.paper_env import PaperEnv


def run(trace, name="forecast", **settings):
    slices, budget, delta = trace.peak.shape[1], trace.budget, trace.delta
    return trace.play(make_allocator(name, slices=slices, budget=budget, delta=delta, **settings))


@pytest.mark.parametrize(("low", "high"), [(-np.inf, 0.3), (1.0, np.inf), (-0.5, 2.0), (2.0, 2.1)])
def test_truncated_moments_match_scipy(low, high):
    expected = [stats.truncnorm(low, high).moment(order) for order in (1, 2, 4)]
    assert truncated_moments(low, high) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(("name", "copies"), [("forecast", 16), ("quantile", 4)])
def test_each_slice_finds_its_own_known_quantile(name, copies):
    """One slice sees only 30 violations at a δ of 2%, so each δ is given to several."""
    rng, delta = np.random.default_rng(0), np.array([0.02, 0.2])
    requested = rng.uniform(100, 200, (1500, 2 * copies))
    peak = requested + rng.exponential(20, requested.shape)
    episode = run(Trace(requested, peak, 2000 * copies, np.tile(delta, copies)), name)
    margin = (episode.blocks - requested)[500:].reshape(-1, 2).mean(axis=0)
    assert margin == pytest.approx(-20 * np.log(delta), rel=0.15)
    assert episode.violated.reshape(-1, 2).mean(axis=0) == pytest.approx(delta, rel=0.3)


@pytest.mark.parametrize(("load", "most"), [("steady", 38), ("flash", 42), ("censored", 38)])
def test_it_holds_delta_with_under_half_of_mbrls_blocks(load, most):
    episode = play(make_allocator("forecast", slices=5, budget=200), PaperEnv(load), 1)
    assert 31 < episode.mean_blocks < most
    assert episode.violation_rates.max() <= 0.01


@pytest.mark.parametrize("name", TRACES)
def test_it_holds_delta_on_other_traffic(name):
    trace = TRACES[name](np.random.default_rng(1), 1500)
    episode = run(trace)
    assert episode.violated.mean() <= trace.delta
    assert episode.mean_blocks < 1.3 * trace.hindsight_blocks()


def test_labels_alone_are_enough():
    ours, theirs = (
        play(make_allocator(name, slices=5, budget=200), LabelsEnv(), 1)
        for name in ("forecast", "mbrl")
    )
    assert ours.violated.mean() <= 0.01
    assert ours.mean_blocks < 0.85 * theirs.mean_blocks


def test_steady_demand_is_soon_met_exactly_even_with_windows_missing():
    allocator, demand = make_allocator("forecast", slices=3, budget=200), np.array([0, 0.3, 47.5])
    for window in range(40):
        blocks = allocator.allocate(demand, ceiling=[99, 99, 47.5])
        assert (blocks >= demand).all()
        if window % 4:
            allocator.learn(demand > blocks, demand)
    assert blocks.tolist() == [0, 1, 48]


def test_traffic_that_starts_a_little_late_is_not_violated():
    demand = np.repeat([[0.0, 0.0], [30.0, 45.0]], [4, 20], axis=0)
    assert not run(Trace(demand[:-1], demand[1:], 100)).violated.any()


def test_it_recovers_when_an_idle_slice_wakes():
    rng = np.random.default_rng(0)
    awake = np.arange(600)[:, None] >= 500
    requested = awake * rng.gamma(10, 3, (600, 2))
    episode = run(Trace(requested, requested + awake * rng.gamma(2, 3, (600, 2)), 400))
    assert episode.blocks[100:500].max() <= 1
    assert episode.violation_rates.max() <= 0.01


def test_a_short_pool_cuts_a_bursty_margin_before_certain_demand():
    rng = np.random.default_rng(0)
    requested = np.tile([50.0, 10.0], (400, 1))
    episode = run(Trace(requested, requested + rng.exponential([0, 10], (400, 2)), 90))
    assert episode.blocks[100:].tolist() == [[50, 40]] * 300


def test_an_overload_leaves_no_lasting_greed():
    rng = np.random.default_rng(0)
    requested = rng.poisson(10, (900, 4)).astype(float)
    requested[300:400] *= 8
    totals = run(Trace(requested, requested + rng.poisson(2, (900, 4)), 150)).blocks.sum(axis=1)
    assert totals[600:].mean() < 1.25 * totals[100:300].mean()


def test_a_cold_start_with_arriving_users_stays_well_under_delta():
    episodes = [run(cold_start(np.random.default_rng(seed))) for seed in range(60)]
    assert np.mean([each.violated.mean() for each in episodes]) < 0.007
    assert np.mean([each.mean_blocks for each in episodes]) < 0.45 * 200


def test_jumps_between_calm_and_wild_spells_do_not_make_it_overpay():
    rng = np.random.default_rng(0)
    wild = np.arange(3001)[:, None] % 600 >= 500
    demand = np.where(wild, rng.lognormal(4.5, 0.6, (3001, 2)), rng.normal(8, 0.5, (3001, 2)))
    trace = Trace(demand[:-1], demand[1:], 6000)
    episode = run(trace)
    assert episode.violation_rates.max() <= 0.01
    assert episode.mean_blocks < 0.6 * trace.hindsight_blocks()


def test_a_loss_objective_covers_bursts_that_delta_would_let_through():
    rng = np.random.default_rng(0)
    requested = np.tile(rng.poisson(10, (3000, 1)).astype(float), 3)
    burst = (rng.random((3000, 1)) < 0.02) * rng.uniform(200, 300, (3000, 1))
    trace = Trace(requested, requested + burst, 1500, 0.05)
    episode = run(trace, loss=[0.03, 0.15, 1])
    strict, lax, without = trace.lost_shares(episode.blocks)
    assert strict <= 0.03 < lax <= 0.15 < without
    assert (np.diff(episode.blocks.mean(axis=0)) < 0).all()


def test_a_loss_objective_that_is_easily_met_costs_little():
    trace = TRACES["smooth"](np.random.default_rng(0), 1000)
    plain = run(trace)
    np.testing.assert_equal(run(trace, loss=1).blocks, plain.blocks)
    assert run(trace, loss=0.02).mean_blocks < 1.02 * plain.mean_blocks


def test_it_holds_delta_on_the_lte_log_with_few_blocks(reference_data):
    trace = logs.lte(reference_data / "demand")["lte_both"]
    episode = run(trace)
    assert episode.violation_rates.max() <= trace.delta
    assert episode.mean_blocks < 0.8 * trace.hindsight_blocks()


@pytest.mark.parametrize("loss", logs.LOSS_OBJECTIVES)
def test_it_holds_a_loss_objective_on_the_aws_log(reference_data, loss):
    trace = logs.aws(reference_data / "demand")
    episode = run(trace, loss=loss)
    assert trace.lost_shares(episode.blocks).item() <= loss
    assert episode.violation_rates.item() <= trace.delta
    assert episode.mean_blocks < 1.05 * logs.least_constant(trace, loss)


def test_the_benchmark_says_so_when_the_logs_are_missing(tmp_path, capsys):
    assert logs.real_demand(quick=True, folder=tmp_path / "demand") == {}
    assert "not at" in capsys.readouterr().out


amounts = st.none() | st.lists(
    st.sampled_from([0, 1e-300, 0.5, 3, 40, 1e6, 1e15]), min_size=2, max_size=2
)


@pytest.mark.parametrize("name", ["forecast", "mbrl"])
@given(
    st.lists(st.tuples(amounts, amounts, amounts, st.booleans()), min_size=1, max_size=30),
    st.sampled_from([1, 100, 10**9]),
    st.sampled_from([None, [0, 0.05]]),
)
def test_any_valid_input_gives_valid_blocks_and_a_state_that_restores(name, windows, budget, loss):
    allocator = make_allocator(name, slices=2, budget=budget, loss=loss)
    for requested, context, peak, violated in windows * 5:
        blocks = allocator.allocate(requested, context and np.c_[context] * [1, -1])
        assert blocks.min() >= 0
        assert blocks.sum() <= budget
        allocator.learn([violated, not violated], peak)
    allocator.restore(allocator.state())
