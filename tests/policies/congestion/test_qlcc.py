"""The shipped table and its sender, in the simulator."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.learning.congestion import fills_queue, slowest_second_bps
from policies.congestion.links import Links
from policies.congestion.sender.terms import RIVALRY
from policies.congestion.simulator import Flow, Link, Simulation
from policies.congestion.tables import load_control
from skyslice.traces import Trace

seeds = pytest.mark.parametrize("seed", range(3))


def run(link, flows=None, duration_s=30, seed=0):
    return Simulation(link, flows or [Flow()], duration_s, seed=seed).run()


def stepping(before_s, after_s, rate_bps=5e6):
    return Link(trace=Trace(10.0, np.full(4, rate_bps), np.array([before_s, *[after_s] * 3])))


@seeds
def test_fills_a_link_without_a_queue(seed):
    result = run(Link(), seed=seed).outcome(2)
    assert result.utilisation > 0.95
    assert result.delay_ms < 15


def test_latecomers_get_an_equal_share():
    flows = [Flow("qlcc", 2 * index) for index in range(4)]
    link = Link(10e6, queue_packets=1000)
    results = [run(link, flows, 60, seed).outcome(10) for seed in range(10)]
    assert np.mean([each.jain for each in results]) > 0.99
    assert np.median([each.delay_ms for each in results]) < 20


@pytest.mark.parametrize("loss", [0.02, 0.06, 0.12, 0.25])
def test_random_loss_is_not_taken_for_a_meter(loss):
    assert run(Link(loss=loss)).outcome(2).utilisation > 0.88


@pytest.mark.parametrize("meter_bps", [1e6, 5e6, 20e6])
def test_a_meter_is_not_taken_for_random_loss(meter_bps):
    result = run(Link(50e6, meter_bps=meter_bps)).outcome(2)
    assert result.utilisation > 0.9
    assert result.loss < 0.05


def test_no_meter_is_flooded_for_good():
    rng = np.random.default_rng(0)
    draws = zip(rng.uniform(1e6, 1e7, 200), rng.uniform(0.006, 0.05, 200), strict=True)
    links = [Link(10 * rate_bps, delay_s, meter_bps=rate_bps) for rate_bps, delay_s in draws]
    assert max(run(link, duration_s=20).outcome(10).loss for link in links) < 0.1


@pytest.mark.parametrize(("before_s", "after_s"), [(0.01, 0.025), (0.01, 0.014), (0.04, 0.01)])
def test_recovers_from_a_delay_step_unaided(before_s, after_s):
    results = [run(stepping(before_s, after_s), seed=seed).outcome(10) for seed in range(10)]
    assert np.mean([each.utilisation for each in results]) > 0.9
    assert np.mean([each.delay_ms for each in results]) < 1e3 * after_s + 10


def test_a_hint_finds_the_new_path_within_a_few_round_trips():
    def base_ms(hinted, seed):
        simulation = Simulation(stepping(0.01, 0.012, 20e6), [Flow()], 12, seed=seed).run(10.03)
        if hinted:
            simulation.hint()
        return simulation.run(10.13).flows["sender"]["base"][0] / 1e3

    assert np.median([base_ms(True, seed) for seed in range(5)]) == pytest.approx(25, abs=1)
    assert np.median([base_ms(False, seed) for seed in range(5)]) < 23


@pytest.mark.parametrize("seed", [84, 101, 645])
def test_flows_that_took_each_other_for_cubic_stop_competing(seed):
    starts = 2 * np.arange(4) + np.random.default_rng(seed).uniform(0, 1, 4)
    flows = [Flow("qlcc", start) for start in starts]
    assert run(Link(10e6, queue_packets=1000), flows, 40, seed).outcome(30).delay_ms < 20


def test_flows_on_slow_links_never_keep_a_deep_queue_filled():
    assert [seed for seed in range(100) if fills_queue(load_control("qlcc"), seed)] == []


def test_a_start_behind_victorias_jitter_does_not_stall(reference_data):
    pings = pd.read_csv(reference_data / "measured" / "victoria_seattle_2025-04.csv")
    delay_s = pings["rtt_ms"].ffill().to_numpy() / 2e3
    assert min(slowest_second_bps(load_control("qlcc"), delay_s, seed) for seed in range(40)) > 30e6


def test_a_handover_that_is_announced_is_acted_on_when_it_comes():
    simulation = Simulation(Link(20e6, handovers_s=(3, 5)), [Flow()], 10)
    hints = [simulation.run(t_s).flows["sender"]["hint"][0] for t_s in (1, 2.95, 3.1, 7.95, 8.1)]
    assert np.diff(hints) == pytest.approx([0, 5e6, 0, 5e6], abs=1)


def test_flows_with_large_windows_do_not_sag_away_from_their_shares():
    flows = [Flow("qlcc", 3 * index) for index in range(3)]
    runs = [run(Link(40e6, 0.02, 1000), flows, 40, seed) for seed in range(5)]
    assert np.mean([each.outcome(15).jain for each in runs]) > 0.8


def test_the_start_ends_as_soon_as_it_overruns_a_meter():
    assert run(Link(1e9, 0.08, meter_bps=1e6), duration_s=5).outcome().loss < 0.2


def test_holds_its_own_beside_cubic():
    runs = [run(Link(), [Flow(), Flow("cubic")], 60, seed) for seed in range(40)]
    assert 0.3 < np.mean([each.outcome(10).first_share for each in runs]) < 0.6


@seeds
def test_stops_competing_once_cubic_has_left(seed):
    flows = [Flow(), Flow(), Flow("cubic", stop_s=20)]
    simulation = Simulation(Link(), flows, 60, seed=seed).run(20)
    assert simulation.flows["sender"]["rivalry"].max() >= RIVALRY
    assert simulation.run().outcome(35).delay_ms < 20


def test_a_receiver_that_acknowledges_in_batches_does_not_starve_it():
    assert run(Link(30e6, gather_s=0.004), duration_s=10).outcome(2).utilisation > 0.93


@pytest.mark.parametrize(("rate_bps", "delay_s"), [(3e5, 0.03), (1e7, 0.3), (2e8, 0.001)])
def test_works_far_from_the_training_links(rate_bps, delay_s):
    assert run(Link(rate_bps, delay_s), duration_s=40).outcome(15).utilisation > 0.8


def test_beats_the_hand_written_rule_on_most_unseen_links():
    """Link by link: a few collapses under either table would decide a mean of this many."""
    learned, written = load_control("qlcc"), load_control("threshold")
    episodes = Links().draw_each(np.random.default_rng(2024), 20)
    assert np.mean([each.score(learned) > each.score(written) for each in episodes]) > 0.6
