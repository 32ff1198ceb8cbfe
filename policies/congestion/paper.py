"""`qlcc-paper`: Li, Li and Ma's QLCC as published (2024, §3), learning online in the simulator.

The text lacks its table of bins, its feedback formula and its rates. Here the bins are even,
the reward is U itself with α = β = 1, and a decision lasts one round trip.
"""

import math
from typing import Any

import numpy as np
from numba import njit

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
def on_ack(
    flow: Flow, link: Link, values: Floats, packets: int, rtt: float, rng: np.random.Generator
) -> None:
    """Apply the current action for each packet, and learn at the end of a round (§3.5)."""
    now = link.now
    if flow.acked_at:
        flow.ack_ewma += EWMA * ((now - flow.acked_at) / packets - flow.ack_ewma)
        flow.send_ewma += EWMA * (
            max(now - rtt - flow.acked_sent_at, 0.0) / packets - flow.send_ewma
        )
    flow.acked_at, flow.acked_sent_at = now, now - rtt
    step = (0.0, -1.0, -1 / flow.cwnd, 1.0, 1 / flow.cwnd)[flow.action]
    flow.cwnd = max(flow.cwnd + packets * step, 2.0)
    flow.round_packets += packets
    flow.round_rtt_sum += packets * rtt
    if flow.resolved <= flow.round_end or now <= flow.decided_at:
        return
    ratio = min(int(BINS * (rtt / flow.min_rtt - 1)), BINS - 1)
    state = (squash(flow.ack_ewma) * BINS + squash(flow.send_ewma)) * BINS + ratio
    best = 0
    for action in range(ACTIONS):
        if values[state, action] > values[state, best]:
            best = action
    flow.round_end = flow.sent
    if link.paper_learns:
        throughput = flow.round_packets / (now - flow.decided_at)
        utility = math.log(throughput) - math.log(flow.round_rtt_sum / flow.round_packets)
        error = utility + DISCOUNT * values[state, best] - values[flow.state, flow.action]
        values[flow.state, flow.action] += LEARNING_RATE * error
        if rng.random() >= GREEDY:
            best = int(rng.random() * ACTIONS)
    flow.state, flow.action, flow.decided_at = state, best, now
    flow.round_packets, flow.round_rtt_sum = 0, 0.0
