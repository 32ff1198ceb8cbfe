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
def grow(f: Flow, now: float, packets: int, rtt: float) -> None:
    """Open the window for packets acknowledged outside loss recovery."""
    f.round_min_rtt = min(f.round_min_rtt, rtt)
    if f.cwnd < f.ssthresh:
        f.cwnd += packets
    elif f.algorithm == CUBIC:
        if f.epoch_at == 0:
            f.epoch_at = now + (max(f.peak - f.cwnd, 0.0) / CUBIC_C) ** (1 / 3)
            f.peak = max(f.peak, f.cwnd)
            f.reno_cwnd = f.cwnd
        f.reno_cwnd += 3 * (1 - CUBIC_BETA) / (1 + CUBIC_BETA) * packets / f.cwnd
        target = max(f.peak + CUBIC_C * (now + f.min_rtt - f.epoch_at) ** 3, f.reno_cwnd)
        f.cwnd += packets * min(max((target - f.cwnd) / f.cwnd, 0.01 / f.cwnd), 0.5)
    else:
        f.cwnd += packets / (f.cwnd + f.dwnd)
    if f.resolved > f.round_end:
        _end_round(f)


@njit(cache=True)
def _end_round(f: Flow) -> None:
    window = f.cwnd + f.dwnd
    queueing = f.round_min_rtt - f.min_rtt
    if f.cwnd < f.ssthresh:
        if (
            f.algorithm == CUBIC
            and window >= 16
            and queueing > min(max(f.min_rtt / 8, 4e-3), 16e-3)
        ):
            f.ssthresh = f.cwnd
    elif f.algorithm == COMPOUND and window > COMPOUND_LOW_WINDOW:
        backlog = window * queueing / f.round_min_rtt
        if backlog < COMPOUND_GAMMA:
            f.dwnd += max(COMPOUND_ALPHA * window**COMPOUND_K - 1, 0.0)
        else:
            f.dwnd = max(f.dwnd - COMPOUND_ZETA * backlog, 0.0)
    f.round_end = f.sent
    f.round_min_rtt = 1e9


@njit(cache=True)
def shrink(f: Flow) -> None:
    """Answer the first loss of a window."""
    if f.algorithm == CUBIC:
        f.peak = f.cwnd * (1 + CUBIC_BETA) / 2 if f.cwnd < f.peak else f.cwnd
        f.epoch_at = 0.0
    f.dwnd /= 2
    f.cwnd = f.ssthresh = max(int(f.cwnd * (CUBIC_BETA if f.algorithm == CUBIC else 0.5)), 2)
