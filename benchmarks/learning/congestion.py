"""QLCC against the tuned `threshold` in the simulator, and its two known ways to fail."""

from dataclasses import replace
from itertools import cycle, islice

import numpy as np

from benchmarks.access.measured import read_measured
from benchmarks.options import Figures, Options
from policies.congestion.control import Control
from policies.congestion.layout import SIGNALS
from policies.congestion.links import MIX, draw_episode, log_uniform
from policies.congestion.simulator import FRAME_BITS, Flow, Link, Simulation
from policies.congestion.tables import Threshold, load_control, tabulate
from skyslice.arrays import Floats
from skyslice.traces import Trace

#: A start has stalled if any of its seconds from the second to the eighth has under 30 Mbit/s.
START_BPS, STALLED_BPS, START_S = 150e6, 30e6, 8
PING_GAP_S = 0.012
#: What a flow keeps in flight, however slow the link.
LEAST_WINDOW = 4


def run(options: Options) -> Figures:
    # Training draws from the streams 1 and 2 of its seed, and from those of three words.
    rng = np.random.default_rng([options.seed, 3])
    links, starts, queues = (44, 20, 15) if options.quick else (200, 200, 150)
    learned = load_control("qlcc")
    blind = learned.weights.copy()
    blind[..., [SIGNALS.index("before_handover"), SIGNALS.index("after_handover")]] = 0
    rivals = {
        "threshold": load_control("threshold"),
        "untuned_threshold": Control(tabulate(Threshold())),
        "itself_without_handover_signals": replace(learned, weights=blind),
    }
    # Beside CUBIC, the queue is not QLCC's doing.
    kinds = cycle(kind for kind in MIX if kind != "rivalled")
    episodes = [draw_episode(rng, kind) for kind in islice(kinds, links)]
    use, queueing_s, *_ = np.array([each.result(learned) for each in episodes]).T
    figures = {"qlcc_utilisation": use.mean(), "qlcc_queueing_ms": 1e3 * queueing_s.mean()}
    for name, control in rivals.items():
        rival_use, rival_s, *_ = np.array([each.result(control) for each in episodes]).T
        figures[f"qlcc_queueing_vs_{name}"] = queueing_s.mean() / rival_s.mean()
        figures[f"qlcc_median_queueing_vs_{name}"] = np.median(queueing_s) / np.median(rival_s)
        figures[f"qlcc_utilisation_vs_{name}"] = use.mean() / rival_use.mean()
    pings_s = read_measured("victoria_seattle_2025-04.csv")["rtt_ms"].ffill().to_numpy() / 1e3
    seeds = rng.integers(2**31, size=starts + queues).tolist()
    for name, control in (("qlcc", learned), ("threshold", rivals["threshold"])):
        slowest_bps = [slowest_second_bps(control, pings_s / 2, seed) for seed in seeds[:starts]]
        figures[f"{name}_stalled_starts"] = sum(each < STALLED_BPS for each in slowest_bps)
        figures[f"{name}_slowest_second_mbps"] = min(slowest_bps) / 1e6
        figures[f"{name}_filled_queues"] = sum(
            fills_queue(control, seed) for seed in seeds[starts:]
        )
    return figures


def slowest_second_bps(control: Control, delay_s: Floats, seed: int) -> float:
    """Of one flow that starts at a random moment of some one-way delays."""
    delay_s = np.roll(delay_s, np.random.default_rng(seed).integers(len(delay_s)))
    trace = Trace(PING_GAP_S, np.full(len(delay_s), START_BPS), delay_s)
    link = Link(queue_packets=2000, trace=trace)
    done = Simulation(link, [Flow()], START_S, seed=seed, control=control).run()
    return START_BPS * min(done.outcome(t_s, t_s + 1).utilisation for t_s in range(1, START_S))


def fills_queue(control: Control, seed: int) -> bool:
    """Whether two to six flows, in their last 20 s of 60, queue half a round trip needlessly."""
    rng = np.random.default_rng(seed)
    rate_bps, delay_s = log_uniform(rng, 2e6, 100e6), log_uniform(rng, 0.006, 0.05)
    per_s = rate_bps / FRAME_BITS
    link = Link(rate_bps, delay_s, int(max(200, 2 * delay_s * per_s * rng.uniform(4, 20))))
    flows = [Flow("qlcc", start) for start in (0, *rng.uniform(0, 10, rng.integers(1, 6)))]
    outcome = Simulation(link, flows, 60, seed=seed, control=control).run().outcome(40)
    queueing_s = outcome.delay_ms / 1e3 - delay_s
    return queueing_s - LEAST_WINDOW * len(flows) / per_s > delay_s
