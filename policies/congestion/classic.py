"""NewReno (RFC 5681), CUBIC (RFC 9438, with Linux's HyStart) and Compound TCP, simulated."""

from typing import Any

from numba import njit

from policies.congestion.records import COMPOUND, CUBIC

Flow = Any

CUBIC_C, CUBIC_BETA = 0.4, 0.7
# Tan, Song, Zhang and Sridharan's α, k, γ and ζ.
COMPOUND_ALPHA, COMPOUND_K, COMPOUND_GAMMA, COMPOUND_ZETA = 0.125, 0.75, 30.0, 1.0
#: Below this window Compound TCP is NewReno.
COMPOUND_LOW_WINDOW = 38


@njit(cache=True)
def grow(flow: Flow, now: float, packets: int, rtt: float) -> None:
    """Open the window for packets acknowledged outside loss recovery."""
    flow.round_min_rtt = min(flow.round_min_rtt, rtt)
    if flow.cwnd < flow.ssthresh:
        flow.cwnd += packets
    elif flow.algorithm == CUBIC:
        if flow.epoch_at == 0:
            flow.epoch_at = now + (max(flow.peak - flow.cwnd, 0.0) / CUBIC_C) ** (1 / 3)
            flow.peak = max(flow.peak, flow.cwnd)
            flow.reno_cwnd = flow.cwnd
        flow.reno_cwnd += 3 * (1 - CUBIC_BETA) / (1 + CUBIC_BETA) * packets / flow.cwnd
        target = max(
            flow.peak + CUBIC_C * (now + flow.min_rtt - flow.epoch_at) ** 3, flow.reno_cwnd
        )
        flow.cwnd += packets * min(max((target - flow.cwnd) / flow.cwnd, 0.01 / flow.cwnd), 0.5)
    else:
        flow.cwnd += packets / (flow.cwnd + flow.dwnd)
    if flow.resolved > flow.round_end:
        _end_round(flow)


@njit(cache=True)
def _end_round(flow: Flow) -> None:
    window = flow.cwnd + flow.dwnd
    queueing = flow.round_min_rtt - flow.min_rtt
    if flow.cwnd < flow.ssthresh:
        if (
            flow.algorithm == CUBIC
            and window >= 16
            and queueing > min(max(flow.min_rtt / 8, 4e-3), 16e-3)
        ):
            flow.ssthresh = flow.cwnd
    elif flow.algorithm == COMPOUND and window > COMPOUND_LOW_WINDOW:
        backlog = window * queueing / flow.round_min_rtt
        if backlog < COMPOUND_GAMMA:
            flow.dwnd += max(COMPOUND_ALPHA * window**COMPOUND_K - 1, 0.0)
        else:
            flow.dwnd = max(flow.dwnd - COMPOUND_ZETA * backlog, 0.0)
    flow.round_end = flow.sent
    flow.round_min_rtt = 1e9


@njit(cache=True)
def shrink(flow: Flow) -> None:
    """Answer the first loss of a window."""
    if flow.algorithm == CUBIC:
        flow.peak = flow.cwnd * (1 + CUBIC_BETA) / 2 if flow.cwnd < flow.peak else flow.cwnd
        flow.epoch_at = 0.0
    flow.dwnd /= 2
    flow.cwnd = flow.ssthresh = max(
        int(flow.cwnd * (CUBIC_BETA if flow.algorithm == CUBIC else 0.5)), 2
    )
