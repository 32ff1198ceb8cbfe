import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.congestion.control import Control
from policies.congestion.simulator import ALGORITHMS, FRAME_BITS, Flow, Link, Simulation
from skyslice.errors import InputError
from skyslice.traces import Trace


def outcome(link, algorithm, duration_s=100, **options):
    return Simulation(link, [Flow(algorithm)], duration_s, **options).run().outcome(5)


@pytest.mark.parametrize("loss", [0.0003, 0.001])
def test_newreno_follows_the_square_root_law(loss):
    """Mathis, Semke, Mahdavi and Ott (1997) give C = 1.31, for rare losses and no timeouts."""
    link = Link(100e6, 0.025, 1000, loss)
    runs = [outcome(link, "newreno", 400, seed=seed) for seed in range(4)]
    packets_per_s = np.mean([each.utilisation for each in runs]) * link.rate_bps / FRAME_BITS
    assert packets_per_s == pytest.approx(1.31 / (0.05 * math.sqrt(loss)), rel=0.12)


@pytest.mark.parametrize(("algorithm", "delay_ms"), [("cubic", 215), ("newreno", 190)])
def test_full_queues_match_linux(algorithm, delay_ms):
    """The delays are the kernel's, from `scripts/bench congestion`."""
    result = outcome(Link(), algorithm)
    assert result.utilisation == pytest.approx(1, abs=0.002)
    assert result.delay_ms == pytest.approx(delay_ms, rel=0.05)


@pytest.mark.parametrize("algorithm", ["cubic", "compound"])
def test_high_speed_algorithms_beat_newreno_on_a_long_fat_link(algorithm):
    link = Link(200e6, 0.05, 200, 2e-5)
    assert outcome(link, algorithm).utilisation > 1.3 * outcome(link, "newreno").utilisation


@given(
    algorithms=st.lists(st.sampled_from(list(ALGORITHMS)), min_size=1, max_size=3),
    rate_bps=st.floats(2e5, 3e7),
    delay_s=st.floats(0, 0.2),
    queue=st.integers(1, 300),
    loss=st.floats(0, 0.4),
)
def test_nothing_beats_physics(algorithms, rate_bps, delay_s, queue, loss):
    link = Link(rate_bps, delay_s, queue, loss)
    result = Simulation(link, [Flow(name) for name in algorithms], 10).run().outcome()
    packet_s = FRAME_BITS / rate_bps
    assert 0 < result.utilisation <= 1
    assert packet_s - 1e-9 <= result.delay_ms / 1e3 - delay_s <= (queue + 1e-6) * packet_s


def test_a_trace_repeats_and_its_outages_carry_nothing():
    link = Link(trace=Trace(1.0, np.array([8e6, 0, 2e6]), None))
    assert link.capacity_packets(0, 6) * FRAME_BITS == pytest.approx(20e6)
    goodput = Simulation(link, [Flow("cubic")], 12).run().history[0, 0]
    assert goodput[71:80].sum() == 0
    assert goodput[91:100].sum() * FRAME_BITS / 0.9 == pytest.approx(8e6, rel=0.02)


def test_a_seed_fixes_the_run_however_it_is_stepped():
    def make(seed):
        return Simulation(Link(loss=0.05), [Flow(), Flow("qlcc-paper")], 10, seed=seed)

    assert np.array_equal(make(1).run().history, make(1).run(3.3).run(pause=True).run().history)
    assert not np.array_equal(make(1).run().history, make(2).run().history)


def test_the_papers_method_learns_unless_frozen():
    runs = [Simulation(Link(), [Flow("qlcc-paper")], 300, seed=seed).run() for seed in range(15)]
    highest = [each.paper_values[0].max() for each in runs]
    # U = log(packets/s) − log(RTT) is at most log(413 ÷ 0.0224) here, and γ = 0.5 doubles it.
    assert 17 < np.median(highest) <= max(highest) < 2.05 * math.log(413 / 0.0224)
    values = runs[0].paper_values[0]
    frozen = Simulation(Link(), [Flow("qlcc-paper")], 10, frozen_paper_values=values).run()
    assert np.array_equal(frozen.paper_values[0], values)


def test_bad_input():
    with pytest.raises(InputError, match="did you mean 'cubic'"):
        Simulation(Link(), [Flow("qubic")], 1)
    with pytest.raises(InputError, match="loss below 1"):
        Link(loss=25)
    with pytest.raises(InputError, match=r"table must be whole numbers .* from 0 to 11"):
        Control(np.full(3, 99))
