"""`qlcc-paper`: Li, Li and Ma's QLCC as published (2024, §3), learning online in the simulator.

The text lacks its table of bins, its feedback formula and its rates. Here the bins are even,
the reward is U itself with α = β = 1, and a decision lasts one round trip.
"""

import math
from typing import Any

import numpy as np
from numba import njit

from policies.congestion.chance import uniform
from skyslice.arrays import Floats

Flow = Any
Link = Any

BINS, ACTIONS = 10, 5
GREEDY, DISCOUNT, LEARNING_RATE = 0.9, 0.5, 0.1
#: Remy's weight for the newest gap between packets.
EWMA = 1 / 8


def empty_values() -> Floats:
    return np.zeros((BINS**3, ACTIONS))


@njit(cache=True)
def squash(gap_s: float) -> int:
    """Equation 1, of a gap in milliseconds, as a bin."""
    return min(int(BINS * 2 * (1 / (1 + math.exp(-gap_s * 1e3)) - 0.5)), BINS - 1)


@njit(cache=True)
def on_ack(f: Flow, link: Link, values: Floats, packets: int, rtt: float) -> None:
    """Apply the current action for each packet, and learn at the end of a round (§3.5)."""
    now = link.now
    if f.acked_at:
        f.ack_ewma += EWMA * ((now - f.acked_at) / packets - f.ack_ewma)
        f.send_ewma += EWMA * (max(now - rtt - f.acked_sent_at, 0.0) / packets - f.send_ewma)
    f.acked_at, f.acked_sent_at = now, now - rtt
    step = (0.0, -1.0, -1 / f.cwnd, 1.0, 1 / f.cwnd)[f.action]
    f.cwnd = max(f.cwnd + packets * step, 2.0)
    f.round_packets += packets
    f.round_rtt_sum += packets * rtt
    if f.resolved <= f.round_end or now <= f.decided_at:
        return
    ratio = min(int(BINS * (rtt / f.min_rtt - 1)), BINS - 1)
    state = (squash(f.ack_ewma) * BINS + squash(f.send_ewma)) * BINS + ratio
    best = 0
    for action in range(ACTIONS):
        if values[state, action] > values[state, best]:
            best = action
    f.round_end = f.sent
    if link.paper_learns:
        throughput = f.round_packets / (now - f.decided_at)
        utility = math.log(throughput) - math.log(f.round_rtt_sum / f.round_packets)
        error = utility + DISCOUNT * values[state, best] - values[f.state, f.action]
        values[f.state, f.action] += LEARNING_RATE * error
        if uniform(link) >= GREEDY:
            best = int(uniform(link) * ACTIONS)
    f.state, f.action, f.decided_at = state, best, now
    f.round_packets, f.round_rtt_sum = 0, 0.0
